"""The PyMC model of a group of subjects, and how it is sampled."""
