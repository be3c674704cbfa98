"""Compare the logged reward with our grade: what it accepted, and why the two disagree."""
