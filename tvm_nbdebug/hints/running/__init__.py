"""Calling a compiled model or kernel."""
