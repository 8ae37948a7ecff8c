"""Tables of models and factors, by every criterion that their fits allow."""
