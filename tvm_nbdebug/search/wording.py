"""Small pieces of a finding's sentences."""

from collections.abc import Sequence


def code(text: str) -> str:
    """A name from a model cannot end the code that it stands in."""
    return f"`{text.replace('`', chr(39))}`"


def listed(words: Sequence[str], conjunction: str = "and") -> str:
    return f"{', '.join(words[:-1])} {conjunction} {words[-1]}" if words[1:] else "".join(words)
