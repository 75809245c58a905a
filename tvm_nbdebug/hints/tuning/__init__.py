"""Tuners, their records, and the configs that stand in for those."""
