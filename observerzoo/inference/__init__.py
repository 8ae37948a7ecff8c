"""Fitting and comparing observers."""
