"""Rules that read the values of a running program, grouped by subject."""
