"""Loading a compiled model, and calling it."""
