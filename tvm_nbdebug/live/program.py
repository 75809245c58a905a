"""The user's program, and fixes made by editing it."""

import ast
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from tvm_nbdebug.live.names import Names
from tvm_nbdebug.live.source import Edit, Located, Source, first_line, last_line
from tvm_nbdebug.report import Fix

_HEADER = re.compile(r"^#%%tvmdebug.*\n", re.MULTILINE)
_IMPORTS = {
    "np": "import numpy as np",
    "tvm": "import tvm",
    **{name: f"from tvm import {name}" for name in ("relay", "relax", "te", "autotvm")},
}


@dataclass(eq=False)
class _Statement:
    """A top-level statement, with the comments above it."""

    source: Source
    start: int
    end: int
    names: Names
    has_run: bool


@dataclass
class Program:
    """The cells that have run, oldest first, and last the one under the debugger. A script is a single cell."""

    sources: list[Source] = field(default_factory=list)
    namespace: dict[str, Any] = field(default_factory=dict)
    #: The line at which the last cell stopped; None if it ran to its end.
    stopped_at: int | None = None
    #: False when the last cell ran in another process, so that none of its variables exist here.
    kept_variables: bool = True
    #: False when the failure was not in top-level code, so that no cell could finish its work.
    can_fix: bool = False

    def source_of(self, file: str | None) -> Source | None:
        return next((source for source in reversed(self.sources) if source.file == file), None)

    def fix(self, *edits: Edit, caveat: str | None = None, alters_results: bool = False) -> Fix | None:
        """The rest of the cell with these edits, after whatever must run again for them to take effect."""
        if not self.can_fix or not edits:
            return None
        statements = [s for s in self._statements if s.source.completed or _edited(s, edits) != _edited(s, ())]
        texts = {s: _edited(s, edits) for s in statements}
        edited = {s for s in statements if texts[s] != _edited(s, ())}
        names = {s: Names(ast.parse(texts[s]), self.namespace) if s in edited else s.names for s in statements}
        for statement in edited:  # what it changed in place must be made afresh, even if the edit leaves that alone
            changed = statement.names.reads & statement.names.writes
            names[statement].reads |= changed
            names[statement].writes |= changed
        chosen = self._to_run_again(statements, edited, names)
        code = _HEADER.sub("", "".join(texts[s].rstrip("\n") + "\n" for s in statements if s in chosen)).strip("\n")
        undefined = Names(ast.parse(code), self.namespace).reads - self._defined_names()
        imports = [line for name, line in _IMPORTS.items() if name in undefined]
        return Fix("\n".join([*imports, code]), caveat=caveat, alters_results=alters_results)

    def leads_here(self, source: Source, node: Located) -> bool:
        """Whether a piece of code is in the last cell, or made something that the last cell uses."""
        if source is self.sources[-1]:
            return True
        position = source.span(node)[0]
        holder = {s for s in self._statements if s.source is source and s.start <= position < s.end}
        affected = _downstream(self._statements, holder, {s: s.names for s in self._statements})
        return any(statement.source is self.sources[-1] for statement in affected)

    def _defined_names(self) -> set[str]:
        if self.kept_variables:
            return set(self.namespace)
        return {name for s in self._statements if s.source is not self.sources[-1] for name in s.names.writes}

    @cached_property
    def _statements(self) -> list[_Statement]:
        return [statement for source in self.sources for statement in self._split(source)]

    def _split(self, source: Source) -> Iterator[_Statement]:
        is_last, start, body = source is self.sources[-1], 0, source.tree.body
        group: list[ast.stmt] = []
        for node, following in zip(body, [*body[1:], None], strict=False):
            group.append(node)
            if following and following.lineno == last_line(node):  # `a; b`
                continue
            end = source.offset(last_line(node) + 1)
            started = self.stopped_at is None or first_line(group[0]) <= self.stopped_at
            finished = self.stopped_at is None or last_line(node) < self.stopped_at
            # A block that failed may have changed things first; a single statement has not.
            is_block = isinstance(node, ast.With | ast.For | ast.While | ast.If | ast.Try)
            has_run = not is_last or (self.kept_variables and (finished or (started and is_block)))
            yield _Statement(source, start, end, Names(ast.Module(group, []), self.namespace), has_run)
            start, group = end, []

    def _to_run_again(
        self, statements: list[_Statement], edited: set[_Statement], names: dict[_Statement, Names]
    ) -> set[_Statement]:
        last_cell = [s for s in statements if s.source is self.sources[-1]]
        stop = self.sources[-1].offset(self.stopped_at) if self.stopped_at else len(self.sources[-1].data)
        first = next((i for i, s in enumerate(last_cell) if s in edited or not s.has_run or s.end > stop), None)
        chosen = edited | set(last_cell[first:] if first is not None else ())
        while True:
            # Running a statement again makes new objects, so what was made from the old ones must follow.
            affected = _downstream(statements, chosen, names)
            needed = set(_prerequisites(statements, chosen, affected, names)) | (affected & set(last_cell))
            if needed <= chosen:
                return chosen
            chosen |= needed


def _downstream(
    statements: list[_Statement], chosen: set[_Statement], names: dict[_Statement, Names]
) -> set[_Statement]:
    """The chosen statements, and those whose result depends on one."""
    affected, changed = set(), set[str]()
    for statement in statements:
        if statement in chosen or names[statement].reads & changed:
            affected.add(statement)
            changed |= names[statement].writes
        else:
            changed -= names[statement].writes
    return affected


def _prerequisites(
    statements: list[_Statement], chosen: set[_Statement], affected: set[_Statement], names: dict[_Statement, Names]
) -> Iterator[_Statement]:
    """What gives the chosen statements the values that they first saw, and leaves each name with its latest one."""
    last_run = {name: index for index, s in enumerate(statements) if s.has_run for name in names[s].writes}
    writer: dict[str, _Statement] = {}
    rewritten: set[str] = set()
    for index, statement in enumerate(statements):
        reads, writes = names[statement].reads, names[statement].writes
        if statement in chosen:
            sources = ((writer[name], last_run.get(name, -1) >= index) for name in reads & writer.keys())
            yield from (source for source, is_overwritten in sources if is_overwritten or source in affected)
            rewritten |= writes
        elif writes & rewritten:
            yield statement
        writer |= dict.fromkeys(writes, statement)


def _edited(statement: _Statement, edits: Iterable[Edit]) -> str:
    data, position, parts = statement.source.data, statement.start, []
    own = [e for e in edits if e.source is statement.source and statement.start <= e.start < statement.end]
    for edit in sorted(dict.fromkeys(own), key=lambda edit: (edit.start, edit.end)):
        parts += [data[position : edit.start].decode(), edit.text]
        position = edit.end
    return "".join([*parts, data[position : statement.end].decode()])
