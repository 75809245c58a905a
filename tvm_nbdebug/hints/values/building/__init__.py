"""Passes, targets and executors: from a valid model to a library."""
