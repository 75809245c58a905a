"""Cells that worked, but that are wrong or slow."""
