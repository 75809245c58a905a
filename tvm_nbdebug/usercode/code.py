"""The user's program, and fixes made by editing it."""

import ast
import sys
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from types import ModuleType
from typing import Any

from tvm_nbdebug.dialects.writing.imports import USUAL_IMPORTS
from tvm_nbdebug.report import Fix
from tvm_nbdebug.usercode.definitions import definitions
from tvm_nbdebug.usercode.editing import ConflictError, diff
from tvm_nbdebug.usercode.effects import EffectReader
from tvm_nbdebug.usercode.imported import through_imports
from tvm_nbdebug.usercode.library_calls import Risk
from tvm_nbdebug.usercode.names import Names
from tvm_nbdebug.usercode.replay import Replay, downstream
from tvm_nbdebug.usercode.source import Edit, Located, Source
from tvm_nbdebug.usercode.statements import Statement, split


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

    def source_of(self, file: str | None) -> Source | None:
        return next((source for source in reversed(self.all_sources) if source.file == file), None)

    @property
    def all_sources(self) -> list[Source]:
        return [*self.modules.values(), *self.sources]

    def namespace_of(self, source: Source) -> dict[str, Any]:
        return next((vars(sys.modules[name]) for name, own in self.modules.items() if own is source), self.namespace)

    def fix(
        self, *edits: Edit, caveat: str | None = None, alters_results: bool = False, shown: Sequence[Edit] = ()
    ) -> Fix | None:
        """The rest of the cell with these edits, after whatever must run again for them to take effect.

        None unless running that again is shown to lose nothing. The diff is of `shown`, if those are given.
        """
        if not self.can_fix or not edits:
            return None
        try:
            in_cells = through_imports(edits, self.modules, self.sources)
            replay = self._replay(in_cells)
            code, changes = replay.code(in_cells), diff(shown or edits)
        except ConflictError:
            return None
        if not changes or not replay.loses_nothing():
            return None
        defined = self._defined_names()
        undefined = Names(ast.parse(code)).reads - defined
        imports = [line for name, line in USUAL_IMPORTS.items() if name in undefined]
        rebinds = sorted(name for name in replay.writes & defined if type(self.namespace.get(name)) is not ModuleType)
        code = "\n".join([*imports, code])
        return Fix(code, caveat=caveat, alters_results=alters_results, diff=changes, rebinds=rebinds)

    def definitions(self, names: Iterable[str], told: str = "") -> str:
        """The source of the user's own imports, functions and classes that these global names need, in their order.

        Of other variables, only plain assignments that do nothing but compute come along. Text that a variable holds
        is left blank, since it may be a secret or a path, unless it is in `told`, which is shared anyway. A name that
        cannot be defined so is left out.
        """
        done = [s for s in self.statements if s.state == "done"]
        return definitions(set(names), done, self.namespace, self.modules, told)

    def failing_statement(self, told: str) -> str:
        """The last cell's statement that failed, below the definitions that it needs."""
        text = "".join(
            s.text() for s in self.statements if s.source is self.sources[-1] and s.state == "failed"
        ).strip()
        return f"{self.definitions(Names(ast.parse(text)).reads, told)}\n{text}".strip()

    def leads_here(self, source: Source, node: Located) -> bool:
        """Whether a piece of code is in the last cell, or made something that the last cell uses."""
        if source is self.sources[-1] or source in self.modules.values():
            return True
        position = source.span(node)[0]
        holder = next((s for s in self.statements if s.source is source and s.start <= position < s.end), None)
        return holder is not None and any(s.source is self.sources[-1] for s in downstream(self.statements, {holder}))

    @cached_property
    def statements(self) -> list[Statement]:
        """All that have run, and the rest of the last cell."""
        reader = EffectReader(self.namespace, {name: source.tree for name, source in self.modules.items()})
        statements: list[Statement] = []
        for source in self.sources:
            self._readers[source] = reader.copy()
            statements += self._read(source, reader, ())
        return statements

    @cached_property
    def _readers(self) -> dict[Source, EffectReader]:
        """As each cell found it, so that a fix reads again only from the first cell that it edits."""
        return {}

    def _read(self, source: Source, reader: EffectReader, edits: Sequence[Edit]) -> Iterator[Statement]:
        is_last = source is self.sources[-1]
        source.stopped_at = self.stopped_at if is_last else source.stopped_at
        for statement in split(source, edits):
            is_edited = statement.is_edited_by(edits)
            if not (is_last or is_edited or statement.has_run):
                continue
            tree = (
                ast.parse(statement.text(edits)) if is_edited or statement.is_cut else ast.Module(statement.nodes, [])
            )
            so_far = reader.copy().read(statement.finished_part) if statement.state == "failed" else None
            statement.effects = effects = reader.read(tree)
            effects.risks = so_far.risks if so_far else effects.risks  # the rest of it has not happened yet
            if is_edited:  # what it changed in place must be made afresh, even if the edit leaves that alone
                before = next((s for s in self.statements if s.source is source and s.end == statement.end), None)
                effects.changes |= before.effects.changes if before else set()
                effects.reads |= effects.changes
            yield statement

    def _replay(self, edits: Sequence[Edit]) -> Replay:
        last = self.sources[-1]
        again = self.sources[min(self.sources.index(edit.source) for edit in edits) :]
        statements = [statement for statement in self.statements if statement.source not in again]
        reader = self._readers[again[0]].copy()
        statements += [statement for source in again for statement in self._read(source, reader, edits)]
        has_run = {s for s in statements if s.has_run and (s.source is not last or self.kept_variables)}
        rest = {s for s in statements if s.source is last and (s not in has_run or s.state == "failed")}
        for statement in (s for s in statements if self.tunes_again and s.source is last):
            rest |= {statement} if Risk.TUNES in statement.effects.risks else set()
            statement.effects.risks.discard(Risk.TUNES)
        return Replay(statements, has_run, rest | {s for s in statements if s.is_edited_by(edits)})

    def _defined_names(self) -> set[str]:
        if self.kept_variables:
            return set(self.namespace)
        return {name for s in self.statements if s.source is not self.sources[-1] for name in s.effects.binds}
