"""What a fit gives back, when it can be trusted, and how it is stored."""
