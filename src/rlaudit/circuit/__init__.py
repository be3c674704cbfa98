"""Where in a model a memorised answer is kept, and the score that is left without it."""
