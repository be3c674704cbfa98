"""One answer from the results of the other commands. It imports no model library."""
