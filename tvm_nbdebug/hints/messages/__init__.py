"""Rules that need only the text of a failure, grouped by subject.

Patterns stay linear on hostile text: each starts with a literal, and every gap before another literal is bounded.
"""

# Equally sure hints keep the order of registration. These two explain errors that wrap another, so they go first.
from tvm_nbdebug.hints.messages import rpc, tuning

__all__ = ["rpc", "tuning"]
