"""Writes a fix from a change to a scene: to a call, an operator, an array or a declaration."""
