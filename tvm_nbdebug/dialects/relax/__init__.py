"""Relax, the graph IR of current TVM."""
