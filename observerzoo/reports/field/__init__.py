"""Six published studies, fitted again from their trials, and the gallery of their models."""
