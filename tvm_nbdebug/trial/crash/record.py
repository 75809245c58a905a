"""The layout of the file that a watched process keeps up to date."""

import json
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

#: Each part is one line of JSON at its own offset, so that an event costs one small write. The stack dump comes last.
PARTS = {"stage": 0, "passes": 32, "operator": 4_096, "environment": 8_192, "call": 16_384, "cell": 65_536}
#: Of native stderr. The end of the output is what explains a failure.
KEPT_CHARACTERS = 20_000


class Cell(NamedTuple):
    """A cell as the user wrote it, with its execution count and the frontend's id for it."""

    text: str
    number: int | None = None
    id: str | None = None


def read_cell(record: Path) -> Cell:
    """One with no text if none was running."""
    with suppress(OSError, ValueError), record.open("rb") as file:
        file.seek(PARTS["cell"])
        return Cell(*json.loads(file.readline()))
    return Cell("")


def stderr_path(record: Path) -> Path:
    return record.with_suffix(".stderr")


def innermost_pass(running: Sequence[str]) -> str | None:
    """The pass to blame among those that were running. A `Sequential` only holds others."""
    return next((name for name in reversed(running) if name != "sequential"), None)
