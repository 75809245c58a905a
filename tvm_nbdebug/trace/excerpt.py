"""Bounded memory: keep the two ends of something long."""

from collections import deque
from collections.abc import Iterator
from typing import Generic, TypeVar

Item = TypeVar("Item")


class Ends(Generic[Item]):
    """A list that keeps its first and last `each` items, and counts those between."""

    def __init__(self, each: int) -> None:
        self._each = each
        self._head: list[Item] = []
        self._tail: deque[Item] = deque(maxlen=each)
        self.dropped = 0

    def append(self, item: Item) -> None:
        self.dropped += len(self._tail) == self._each
        (self._head if len(self._head) < self._each else self._tail).append(item)

    @property
    def last(self) -> Item:
        return (self._tail or self._head)[-1]

    def __len__(self) -> int:
        return len(self._head) + len(self._tail)

    def __iter__(self) -> Iterator[Item]:
        yield from self._head
        yield from self._tail


def join_ends(lines: Ends[str]) -> str:
    """The lines as text, with a mark where some were dropped."""
    kept = list(lines)
    if lines.dropped:
        kept.insert(len(kept) // 2, f"[… {lines.dropped} lines left out …]")
    return "\n".join(kept)


def shorten(text: str, limit: int) -> str:
    """At most about `limit` characters of the text, with a mark where its middle was dropped."""
    return text if len(text) <= limit else f"{text[: limit // 2]} […] {text[-limit // 2 :]}"
