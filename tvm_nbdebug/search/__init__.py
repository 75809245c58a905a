"""Compare, Investigate, Reduce and Verify, each written once over `Program`.

A search runs in a process of its own, and yields `findings`. `conclude` alone writes those into the report.
"""
