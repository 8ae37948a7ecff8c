"""Designs, schedules and stimuli, and the experiment that shows them."""
