"""The user's program, and fixes made by editing it."""

import ast
import sys
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import accumulate
from types import ModuleType
from typing import Any

from tvm_nbdebug.report import Fix
from tvm_nbdebug.usercode.cell_edits import cell_edits
from tvm_nbdebug.usercode.definitions import definitions
from tvm_nbdebug.usercode.editing import ConflictError, diff
from tvm_nbdebug.usercode.effects import EffectReader, Effects
from tvm_nbdebug.usercode.imports import import_lines, importing, through_imports
from tvm_nbdebug.usercode.library_calls import Risk
from tvm_nbdebug.usercode.names import Names
from tvm_nbdebug.usercode.replay import Replay, downstream
from tvm_nbdebug.usercode.scope import Scope
from tvm_nbdebug.usercode.source import Edit, Located, Source, finished
from tvm_nbdebug.usercode.statements import Statement, split


@dataclass
class EditOnly:
    """An edit for which there is no cell to run, because one could lose something. `edit` has no code."""

    edit: Fix


Offer = Fix | EditOnly | None


@dataclass
class UserCode:
    """The cells that have run, oldest first, and last the one under the debugger. A script is a single cell."""

    sources: list[Source] = field(default_factory=list)
    namespace: dict[str, Any] = field(default_factory=dict)
    #: The line at which the last cell stopped; None if it ran to its end.
    stopped_at: int | None = None
    #: False when the last cell ran in another process, so that none of its variables exist here.
    kept_variables: bool = True
    #: False when the failure was not in top-level code, so that no cell could finish its work.
    can_fix: bool = False
    #: The last cell's tuning is what went wrong, so a fix does that again.
    tunes_again: bool = False
    #: The user's own modules that the cells import, by name.
    modules: dict[str, Source] = field(default_factory=dict)
    #: The line at which each function on the stack stopped, by the function's name.
    interrupted: dict[str, int] = field(default_factory=dict)

    def source_of(self, file: str | None, names: Sequence[str] = ()) -> Source | None:
        """All `%%time` cells have one file name, so of those it is the latest that has the `names` of the code."""
        alike = (source for source in reversed(self.all_sources) if source.file == file)
        written = [name for name in names if "__" not in name]
        return next((source for source in alike if not source.shift or all(n in source.text for n in written)), None)

    @property
    def all_sources(self) -> list[Source]:
        return [*self.modules.values(), *self.sources]

    def namespace_of(self, source: Source) -> dict[str, Any]:
        return next((vars(sys.modules[name]) for name, own in self.modules.items() if own is source), self.namespace)

    def fix(self, *edits: Edit, caveat: str | None = None, alters_results: bool = False) -> Fix | None:
        """The rest of the cell with these edits, after whatever must run again for them to take effect.

        None unless running that again is shown to lose nothing.
        """
        offer = self.offer(edits, edits, caveat, alters_results)
        return offer if isinstance(offer, Fix) else None

    def offer(self, edits: Sequence[Edit], shown: Sequence[Edit], caveat: str | None, alters_results: bool) -> Offer:
        """A fix that makes `edits` and displays `shown`, or where it could lose something, `shown` alone."""
        if not self.can_fix or not edits:
            return None
        try:
            shown = [*importing(shown, self._first_scopes), *shown]
            if not (changes := diff(shown)):
                return None
            in_modules = importing([edit for edit in edits if edit.source not in self.sources], {})
            replay = self._replay(through_imports([*in_modules, *edits], self.modules, self.sources))
            code, edit = replay.code, Fix("", caveat=caveat, alters_results=alters_results, diff=changes)
            edit.cell_edits = cell_edits(shown)
        except ConflictError:
            return None
        edit.rerun = self._cells_to_rerun(shown) if edit.cell_edits else []
        if obstacle := replay.obstacle:
            advice = "Make this edit in your own code, and run that again. There is no fix to insert"
            return EditOnly(replace(edit, outcome=f"{advice}, because it would {obstacle}."))
        defined = self.namespace.keys() if self.kept_variables else self._scopes[self.sources[-1]].names
        bound = {name for statement in replay.chosen for name in statement.effects.binds}
        rebinds = sorted(name for name in bound & defined if type(self.namespace.get(name)) is not ModuleType)
        code = "\n".join([*import_lines(Names(ast.parse(code)).reads - defined), code])
        return replace(edit, code=code, rebinds=rebinds)

    def _cells_to_rerun(self, edits: Sequence[Edit]) -> list[int]:
        """The edited cells, the last one, and those between them through which the edits reach it."""
        cells = {self.sources[-1], *(edit.source for edit in edits)}
        statements = self._since(min(cells, key=self.sources.index))
        affected, needed = downstream(statements, {s for s in statements if s.is_edited_by(edits)}), set[str]()
        for statement in reversed(statements):
            if statement in affected and statement.effects.writes & needed:
                cells.add(statement.source)
            if statement.source in cells:
                needed = needed - statement.effects.binds | statement.effects.reads
        while maker := self._maker_of_what_is_spent(cells):
            cells.add(maker)
        latest = {cell.cell_id or cell.text: cell.cell or 0 for cell in self.sources if cell in cells}
        return sorted(latest.values())

    def _maker_of_what_is_spent(self, cells: set[Source]) -> Source | None:
        """Another cell that must run first, since these read a variable that has changed since, as in `x = f(x)`."""
        statements, fresh = self._since(min(cells, key=self.sources.index)), set[str]()
        last_bound = {name: index for index, statement in enumerate(statements) for name in statement.past.binds}
        for index, statement in enumerate(statements):
            if statement.source not in cells:
                continue
            for name in sorted(name for name in statement.effects.reads - fresh if last_bound.get(name, -1) >= index):
                earlier = (c for c in reversed(self.sources[: self.sources.index(statement.source)]) if name in c.text)
                makers = (c for c in earlier if any(s.source is c and name in s.past.binds for s in self._since(c)))
                if (maker := next(makers, None)) and maker not in cells:
                    return maker
            fresh |= statement.effects.binds
        return None

    def definitions(self, names: Iterable[str], public: str | None = "") -> str:
        """The source of the user's own imports, functions and classes that these global names need, in their order.

        A variable comes with the statements that make and change it, if they do nothing but compute. Text and arrays
        that may be private are taken out, but for text in `public`, which is shared anyway. With None, all stays.
        """
        done = [s for s in self.statements if s.state == "done"]
        return definitions(set(names), done, self.namespace, self.modules, public)

    def failing_statement(self, public: str) -> str:
        """The last cell's statement that failed, below the definitions that it needs."""
        text = self.failed.text().strip() if self.failed else ""
        return f"{self.definitions(Names(ast.parse(text)).reads, public)}\n{text}".strip()

    def leads_here(self, source: Source, node: Located) -> bool:
        """Whether a piece of code is in the last cell, or made something that the last cell uses."""
        if source is self.sources[-1] or source in self.modules.values():
            return True
        position = source.span(node)[0]
        statements = self._since(source)
        holder = next((s for s in statements if s.source is source and s.start <= position < s.end), None)
        return holder is not None and any(s.source is self.sources[-1] for s in downstream(statements, {holder}))

    @property
    def failed(self) -> Statement | None:
        """The last cell's statement that failed."""
        return next((s for s in self._since(self.sources[-1]) if s.state == "failed"), None) if self.sources else None

    @property
    def statements(self) -> list[Statement]:
        """Every statement that has run, and the rest of the last cell."""
        return self._since(self.sources[0]) if self.sources else []

    def _since(self, first: Source) -> list[Statement]:
        """Those of a cell and of the cells after it. Reading effects is slow, so the cells before it are not read."""
        cells = self.sources[self.sources.index(first) :]
        for cell in cells:
            if cell not in self._statements:
                self._statements[cell] = list(self._read(cell))
        return [statement for cell in cells for statement in self._statements[cell]]

    @cached_property
    def _statements(self) -> dict[Source, list[Statement]]:
        return {}

    @cached_property
    def _scopes(self) -> dict[Source | None, Scope]:
        """As each cell found it, and for None as the last one left it."""
        self.sources[-1].stopped_at = self.stopped_at
        return dict(
            zip([*self.sources, None], accumulate(self.sources, Scope.after_cell, initial=Scope()), strict=True)
        )

    @property
    def _first_scopes(self) -> dict[Source | None, Scope]:
        """As each cell found it when it first ran. What came since may be from a fix that has been deleted."""
        first = {cell.cell_id or cell: cell for cell in reversed(self.sources)}
        return {cell: self._scopes[first[cell.cell_id or cell]] for cell in self.sources}

    def _reader_at(self, cell: Source | None) -> EffectReader:
        modules = {name: source.tree for name, source in self.modules.items()}
        return EffectReader(self.namespace, self._scopes[cell], modules, self.interrupted)

    def _read(self, source: Source, edits: Sequence[Edit] = ()) -> Iterator[Statement]:
        is_last = source is self.sources[-1]
        source.stopped_at = self.stopped_at if is_last else source.stopped_at
        reader = self._reader_at(source)
        for statement in split(source, edits):
            tree = ast.parse(statement.text()) if statement.is_cut else ast.Module(statement.nodes, [])
            past = Effects()
            if statement.state == "failed":
                past = reader.begun(finished(statement.nodes, source.stopped_at or 0), tree.body)
            statement.effects = reader.read(tree) if is_last or statement.state == "done" else past
            if self.kept_variables or not is_last:
                statement.past = statement.effects if statement.state == "done" else past
            if is_last and self.tunes_again:
                statement.past = replace(statement.past, risks=statement.past.risks - {Risk.TUNES})
            yield statement

    def _replay(self, edits: Sequence[Edit]) -> Replay:
        """A loop that failed starts again if that loses nothing. If not, it goes on from the turn that failed."""
        first, last = min((edit.source for edit in edits), key=self.sources.index), self.sources[-1]
        statements = self._since(first)
        if any(statement.is_cut for statement in statements):  # an edit may lie across the cut
            statements = [*(s for s in statements if s.source is not last), *self._read(last, edits)]
        reader = self._reader_at(None)
        required = set()
        for index, statement in enumerate(statements):
            is_left = statement.state != "done" or not self.kept_variables
            is_left |= self.tunes_again and Risk.TUNES in statement.effects.risks
            if statement.is_edited_by(edits):
                effects = reader.copy().read(ast.parse(statement.text(edits)))
                effects.include(statement.effects)
                statements[index] = replace(statement, effects=effects)
            if statement.is_edited_by(edits) or (is_left and statement.source is last):
                required.add(statements[index])
        restart = Replay(statements, required, edits, self.namespace)
        return (restart.obstacle and restart.resumed(reader)) or restart
