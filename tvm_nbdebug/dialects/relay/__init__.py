"""Relay, the graph IR of TVM 0.19 and older."""
