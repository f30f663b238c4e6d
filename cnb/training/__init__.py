"""Training: chooses from a sample what counting cannot, and counts an input in pieces."""
