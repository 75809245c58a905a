"""Tensor expressions, TVMScript and their schedules."""
