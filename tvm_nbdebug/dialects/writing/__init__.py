"""Writes a model, or a part of one, as the Python that a person would write."""
