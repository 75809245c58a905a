"""Reads the user's Python source, and edits it. No TVM."""
