"""Psychometric curves: the data beside what a fitted model predicts for the same trials."""

from observerzoo.reports.curves.points import Curves, psychometric_curves

__all__ = ["Curves", "psychometric_curves"]
