"""Shapes, ranks and layouts that do not agree, or are not known."""
