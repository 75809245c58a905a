"""A failure's own values, made fit to stand in a hint's sentences."""

import re
from collections.abc import Iterable
from difflib import get_close_matches

_LONGEST_CODE = 160
_LONGEST_QUOTE = 320
_LONGEST_LIST = 12


def code(value: object) -> str:
    """A value as inline code, on one line."""
    return f"`{_clip(str(value).replace('`', ''), _LONGEST_CODE)}`"


def quoted(words: str) -> str:
    """TVM's or a tool's own words as one sentence, without the failed C++ condition before them."""
    words = re.sub(r"Check failed: .{0,300}?(?: is false:|vs\. [^)]{1,40}\) ?:) *(?=\S)", "", words[:2000])
    words = re.sub(r'ir\.Op\(.{0,80}?name="([\w.]+)".{0,1500}?support_level=\d+\)', r"\1", words)
    words = _clip(words, _LONGEST_QUOTE).rstrip(".:; ")
    return f"“{words.replace('`', '') if words.count('`') % 2 else words}”."


def listed(values: Iterable[str]) -> str:
    """Distinct values as inline code, cut off with a count when there are many."""
    distinct = list(dict.fromkeys(values))
    shown = ", ".join(map(code, distinct[:_LONGEST_LIST]))
    return shown if len(distinct) <= _LONGEST_LIST else f"{shown} and {len(distinct) - _LONGEST_LIST} more"


def choices(given: str, valid: Iterable[str]) -> str:
    """The valid value nearest to the given one, if any is near, and then the valid values."""
    valid = list(valid)
    longer = [value for value in valid if given and value.lower().startswith(given.lower())]
    nearest = longer or get_close_matches(given[:_LONGEST_CODE], valid, n=1)
    guess = f"Did you mean {code(nearest[0])}? " if nearest else ""
    return f"{guess}Valid here: {listed([*nearest[:1], *valid])}." if valid else ""


def names_in(text: str) -> list[str]:
    """The names in a list as TVM prints it, with whatever brackets, quotes and commas."""
    return [name.rstrip(".:") for name in re.findall(r"\w[\w.:/-]*", text)]


def _clip(text: str, length: int) -> str:
    text = " ".join(re.sub(r"T\.int(?:32|64)\((-?\d+)\)", r"\1", text).split())
    return text if len(text) <= length else f"{text[: length - 1]}…"
