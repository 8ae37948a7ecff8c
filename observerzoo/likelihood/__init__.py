"""Response probabilities by simulation, and smooth tables of the log-likelihood."""
