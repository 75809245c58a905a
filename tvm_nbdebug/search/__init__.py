"""Experiments on a job: verify, reduce, investigate and compare (docs/trials.md)."""
