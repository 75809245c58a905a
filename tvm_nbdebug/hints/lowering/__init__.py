"""From valid operators to code."""
