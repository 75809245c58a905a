"""Unified diffs: a fix's edits, and what passes changed. labextension/src/model/diffs.ts is its twin."""

import re
from collections import Counter
from dataclasses import dataclass

from tvm_nbdebug.report import Pass

_HUNK = re.compile(r"@@ -(\d{1,9})(,0)?\S* \S+ @@ ?(.*)")


@dataclass
class ChangedLines:
    """Neighbouring lines that start with + or -, and where they are, such as "Cell [3], line 5"."""

    place: str
    lines: list[str]


def diff_body(diff: str) -> list[str]:
    """A unified diff's lines without the two that name files."""
    lines = diff.removesuffix("\n").split("\n")
    return lines[2:] if diff.startswith("--- ") else lines


def diff_size(diff: str) -> str:
    signs = Counter(line[:1] for line in diff_body(diff))
    return f"+{signs['+']} −{signs['-']}"


def edits(diff: str | None) -> list[ChangedLines]:
    """The changed lines alone. Those around them are the user's, and no part of a fix."""
    found: list[ChangedLines] = []
    source, number, continues = "", 1, False
    for line in diff_body(diff or ""):
        changed = line.startswith(("+", "-"))
        if hunk := _HUNK.fullmatch(line):
            source, number = hunk[3], int(hunk[1]) + bool(hunk[2])  # an empty range names the line before it
        elif changed and continues:
            found[-1].lines.append(line)
        elif changed:
            line_number = f"{'before ' * line.startswith('+')}line {number}"
            found.append(ChangedLines(f"{source}, {line_number}" if source else line_number, [line]))
        number += line.startswith(("-", " ")) or not line
        continues = changed or (continues and not line.strip())  # a blank line does not part two edits
    return found


def edit_lines(diff: str | None) -> list[str]:
    return [line for edit in edits(diff) for line in [f"@@ {edit.place}", *edit.lines]]


def changing_passes(passes: list[Pass]) -> list[Pass]:
    """Those that changed the IR themselves, and not only through the passes that they ran."""
    own: list[Pass] = []
    #: For passes that ran later and whose caller is yet to come: their depth, and the lines that they changed.
    later: list[tuple[int, set[str]]] = []
    for run in reversed(passes):
        inside: set[str] = set()
        while later and later[-1][0] > run.depth:
            inside |= later.pop()[1]
        # The empty line stands for any change, also one whose diff was left out.
        lines = {"", *(line for edit in edits(run.diff) for line in edit.lines)} if run.changed else set()
        if not lines <= inside:
            own.append(run)
        later.append((run.depth, inside | lines))
    return own[::-1]
