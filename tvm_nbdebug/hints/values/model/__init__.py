"""Models that are wrong as they are written or imported."""
