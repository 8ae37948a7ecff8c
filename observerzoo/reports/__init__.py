"""Curves, figures and pages."""
