"""Rules that need only the text of a failure, grouped by subject."""
