"""Targets, and the backends that they need."""
