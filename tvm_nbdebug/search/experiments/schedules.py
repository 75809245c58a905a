"""Experiments on a kernel's schedule."""

from collections.abc import Iterator

from tvm_nbdebug.search.inquiry import Inquiry
from tvm_nbdebug.search.wording import code
from tvm_nbdebug.trial.job import Change


def without_the_last_primitive(inquiry: Inquiry) -> Iterator[Change]:
    """Of the fewest first primitives that go wrong. A TE schedule keeps no trace of its own."""
    parts = inquiry.program.parts
    if not parts:
        words = "The same function gives other numbers with your schedule than without it."
        yield Change("", lambda job: job, "The schedule changes the result", words, layer="tir")
        return
    inquiry.narrow()
    (part,) = inquiry.culprits
    words = f"It is right until primitive {parts.index(part) + 1} of {len(parts)}, {code(part.attributes['line'])}."
    yield Change("", lambda job: job, f"The primitive {part.kind} changes the result", words, layer="tir")
