"""Calls into TVM's Python API that are wrong whatever the model."""
