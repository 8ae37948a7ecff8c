"""What an observer of a named task achieves, over all the trials that the task can make."""
