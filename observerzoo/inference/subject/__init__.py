"""One subject alone: where the likelihood is high, its maximum, and the evidence."""
