"""Tensor expressions, and schedules of TE and TIR."""
