"""Code, packages, libraries and compiled models of different ages."""
