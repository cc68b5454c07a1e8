"""Training data from graded answers."""
