"""Reads, cuts, rewrites, prints, builds and runs each kind of program, behind one interface."""
