"""Which statements must run for some edits to take effect, and whether that is shown to lose nothing."""

import ast
from collections.abc import Iterator, Sequence

from tvm_nbdebug.usercode.effects import SHARED_GENERATOR, Effects
from tvm_nbdebug.usercode.library_calls import Risk
from tvm_nbdebug.usercode.source import Edit
from tvm_nbdebug.usercode.statements import Statement


class Replay:
    """The edited statements, the rest of the last cell, and what those need made afresh.

    `has_run` are the statements whose results exist in this process. `rest` must run in any case.
    """

    def __init__(self, statements: list[Statement], has_run: set[Statement], rest: set[Statement]) -> None:
        self._statements, self._has_run = statements, has_run
        self._last_source = statements[-1].source
        ran = (s for s in statements if s in has_run and not isinstance(s.nodes[0], ast.Import | ast.ImportFrom))
        self._last_writer = {name: s for s in ran for name in s.effects.writes}
        self._order = {statement: index for index, statement in enumerate(statements)}
        self.chosen = set(rest)
        #: Variables that now hold something unrelated, which is put aside and given back where it was made.
        self._kept: dict[str, Statement] = {}
        self._has_lost_origin = False
        while needed := set(self._needed()) - self.chosen:
            self.chosen |= needed

    def code(self, edits: Sequence[Edit]) -> str:
        parts = [f"_kept_{name} = {name}\n" for name in sorted(self._kept)]
        for statement in self._statements:
            if statement in self.chosen:
                parts.append(statement.text(edits, opened=statement.first_part in self.chosen))
            parts += [f"{name} = _kept_{name}\n" for name in sorted(self._kept) if self._kept[name] is statement]
        return "".join(parts).strip("\n")

    @property
    def writes(self) -> set[str]:
        written = {name for statement in self.chosen for name in statement.effects.binds}
        later = {
            n for n, at in self._kept.items() for s in self._after(at) if s in self.chosen and n in s.effects.binds
        }
        return written - (self._kept.keys() - later)

    def loses_nothing(self) -> bool:
        repeated = [s for s in self._statements if s in self.chosen and s in self._has_run]
        return not self._has_lost_origin and all(map(self._can_repeat, repeated))

    def _can_repeat(self, statement: Statement) -> bool:
        effects, later = statement.effects, Effects()
        for other in self._after(statement):
            if other in self._has_run:
                later.include(other.effects)
        is_import = isinstance(statement.nodes[0], ast.Import | ast.ImportFrom)
        # The last cell was going to write its files from the corrected model anyway.
        harmless = {Risk.SAVES} if statement.source is self._last_source else set()
        harmless |= {Risk.DRAWS} if statement.state == "failed" else set()
        is_overtaken = Risk.HIDES in later.risks or effects.loads & later.alters
        return is_import or (effects.risks <= harmless and not is_overtaken)

    def _after(self, statement: Statement) -> list[Statement]:
        return self._statements[self._order[statement] + 1 :]

    def _needed(self) -> Iterator[Statement]:
        """What gives the chosen statements the values that they first saw, and leaves each name with its latest."""
        # Running a statement again makes new objects, so what was made from the old ones must follow.
        affected = downstream(self._statements, self.chosen)
        yield from (s for s in affected if s.source is self._last_source)
        writer: dict[str, Statement] = {}
        rewritten: set[str] = set()
        self._kept, self._has_lost_origin = {}, False
        for statement in self._statements:
            effects = statement.effects
            if SHARED_GENERATOR in writer and writer[SHARED_GENERATOR].source is not statement.source:
                del writer[SHARED_GENERATOR]  # between cells, anything may have drawn from it
            if statement in self.chosen:
                for name in effects.reads - (set() if self._is_repeated(statement) else effects.generators):
                    last = self._last_writer.get(name)
                    is_stale = last is not None and self._order[last] >= self._order[statement]
                    if name not in writer:
                        self._has_lost_origin |= is_stale
                    elif is_stale or writer[name] in affected:
                        yield writer[name]
                rewritten |= effects.writes
            elif statement in self._has_run:
                for name in effects.writes & rewritten - {SHARED_GENERATOR}:
                    if self._last_writer.get(name) is statement and statement not in affected:
                        self._kept[name] = statement
                    elif self._last_writer.get(name) is statement:
                        yield statement
            if statement in self.chosen or statement in self._has_run:
                writer |= dict.fromkeys(effects.writes, statement)

    def _is_repeated(self, statement: Statement) -> bool:
        return statement.state == "done" and statement in self._has_run


def downstream(statements: list[Statement], chosen: set[Statement]) -> set[Statement]:
    """The chosen statements, and those whose result depends on one."""
    affected, changed = set(), set[str]()
    for statement in statements:
        effects = statement.effects
        if statement in chosen or (effects.reads - effects.generators) & changed:
            affected.add(statement)
            changed |= effects.writes
        else:
            changed -= effects.binds
    return affected
