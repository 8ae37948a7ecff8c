"""Observers of other laboratories. Each family is one file, written as a user would write it."""

from observerzoo.models.field import causal, change, circular_search, confidence, estimation, unity

FAMILIES = (circular_search, change, estimation, confidence, causal, unity)
