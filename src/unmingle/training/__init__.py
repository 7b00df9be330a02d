"""Training data, and the loop that fits a network to it."""
