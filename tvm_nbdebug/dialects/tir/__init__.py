"""TIR functions."""
