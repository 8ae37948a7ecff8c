"""The reproduction of Bhardwaj (2013): its figures, its published numbers and ours."""
