"""Searches over a list, each with one predicate."""

from collections.abc import Callable
from typing import TypeVar

Item = TypeVar("Item")


def ddmin(items: tuple[Item, ...], holds: Callable[[tuple[Item, ...]], bool]) -> tuple[Item, ...]:
    """Drop everything, else halves, else quarters, down to single items, while `holds`. The last go first."""
    size = len(items)
    while size:
        for end in range(len(items), 0, -size):
            fewer = items[: max(end - size, 0)] + items[end:]
            items = fewer if holds(fewer) else items
        size = (min(size, len(items)) + 1) // 2 if size > 1 else 0
    return items


def bisect(count: int, holds: Callable[[int], bool]) -> int:
    """The least number up to `count` for which `holds`, given that it does for `count` and not for 0."""
    low, high = 0, count
    while high - low > 1:
        middle = (low + high) // 2
        low, high = (low, middle) if holds(middle) else (middle, high)
    return high
