"""Hierarchical Bayesian fits and model comparison for simulated observer models."""
