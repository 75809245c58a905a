"""Models that come from another framework."""
