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
    meant = nearest(given, valid)
    return f"{guess(meant)}Valid here: {listed([*filter(None, [meant]), *valid])}." if valid else ""


def guess(meant: str | None) -> str:
    """A question to put before another sentence, or nothing."""
    return f"Did you mean {code(meant)}? " if meant else ""


def nearest(given: str, valid: Iterable[str], *, cutoff: float = 0.6) -> str | None:
    """The valid name that was probably meant."""
    valid = [name for name in dict.fromkeys(valid) if name != given]
    respelt = (name for name in valid if name.lower().replace("_", "") == given.lower().replace("_", ""))
    longer = [name for name in valid if len(given) > 2 and name.lower().startswith(given.lower())]
    close = get_close_matches(given[:_LONGEST_CODE], longer or valid, n=1, cutoff=0 if longer else cutoff)
    return next(respelt, None) or next(iter(close), None)


def respelling(given: str, valid: Iterable[str]) -> tuple[str, str] | None:
    """For `Advice.respelling`: the nearest valid name, or the only one."""
    valid = list(dict.fromkeys(valid))
    meant = nearest(given, valid) or (valid[0] if len(valid) == 1 else None)
    return (given, meant) if meant else None


def names_in(text: str) -> list[str]:
    """The names in a list as TVM prints it, with whatever brackets, quotes and commas."""
    return [name.rstrip(".:") for name in re.findall(r"\w[\w.:/-]*", text)]


def _clip(text: str, length: int) -> str:
    text = " ".join(re.sub(r"T\.int(?:32|64)\((-?\d+)\)", r"\1", text).split())
    return text if len(text) <= length else f"{text[: length - 1]}…"
