"""Record a NumPy function of one trial, and run it fast."""
