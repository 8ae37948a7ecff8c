"""From a Python function to a record of its arithmetic."""
