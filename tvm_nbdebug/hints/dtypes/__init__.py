"""Dtypes that disagree, or that an operator or a target does not take."""
