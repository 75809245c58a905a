"""Which statements must run for some edits to take effect, and whether that is shown to lose nothing.

The failed cell's own statements may run again if that is as good as having run them once. Of an earlier cell, only
the edited statement may, and what does nothing but construct a module or a target from it.
"""

import ast
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from tvm_nbdebug.usercode.effects import EffectReader
from tvm_nbdebug.usercode.library_calls import Risk
from tvm_nbdebug.usercode.loops import remaining
from tvm_nbdebug.usercode.names import names_in
from tvm_nbdebug.usercode.source import Edit, finished
from tvm_nbdebug.usercode.statements import Statement
from tvm_nbdebug.usercode.values import are_results, is_data

_NOT_CONSTRUCTION = "does more than construct a module or a target"


class Replay:
    """`required` statements must run in any case. `chosen` adds the rest of what the last cell needs."""

    def __init__(
        self, statements: list[Statement], required: set[Statement], edits: Sequence[Edit], namespace: Mapping[str, Any]
    ) -> None:
        self._statements, self._required, self._edits, self._namespace = statements, required, edits, namespace
        self._last_cell = statements[-1].source
        self._order = {statement: index for index, statement in enumerate(statements)}
        ran = [s for s in statements if not isinstance(s.nodes[0], ast.Import | ast.ImportFrom)]
        self._last_writer = {name: s for s in ran for name in s.past.writes - s.past.feeds}
        self._last_feeder = {name: s for s in ran for name in s.past.feeds}
        self._losses: list[str] = []
        self.chosen = set(required)
        while needed := set(self._needed()) - self.chosen:
            self.chosen |= needed

    @property
    def code(self) -> str:
        pairs = zip([None, *self._statements], self._statements, strict=False)
        texts = (s.text(self._edits, opened=above in self.chosen) for above, s in pairs if s in self.chosen)
        return "".join(texts).strip("\n")

    @property
    def obstacle(self) -> str | None:
        """What running the chosen statements would lose, as words that follow "it would". None if nothing."""
        faults = ((s, self._fault(s)) for s in self._statements if s in self.chosen)
        return next(iter([*self._losses, *(f"repeat {s.place}, which {fault}" for s, fault in faults if fault)]), None)

    def resumed(self, reader: EffectReader) -> "Replay | None":
        """The same, but the loop that failed goes on from its failing turn. None if that loses something too."""
        source = self._last_cell
        failed = next((s for s in self._statements if s.source is source and s.state == "failed"), None)
        if not failed or not (loop := failed.failed_loop):
            return None
        turn = reader.begun(finished(loop.body, source.stopped_at or 0), loop.body)
        rest = remaining(source, loop.iter, loop.target, self._namespace)
        if not rest or turn.writes & names_in(loop.target):
            return None
        is_first_turn, gathered = rest == source.text_of(loop.iter), failed.past.writes - failed.past.feeds
        resume = [source.insert_before(loop, "# From the turn that failed."), source.replace(loop.iter, rest)]
        edits = self._edits if is_first_turn else [*self._edits, *resume]
        statements = [replace(s, past=turn) if s is failed else s for s in self._statements]
        replay = Replay(statements, {statements[self._order[s]] for s in self._required}, edits, self._namespace)
        before = replay.chosen.intersection(statements[: self._order[failed]])
        undoes_turns = not is_first_turn and any(statement.effects.writes & gathered for statement in before)
        return None if undoes_turns or replay.obstacle else replay

    def _fault(self, statement: Statement) -> str | None:
        """Why it cannot run again."""
        if isinstance(statement.nodes[0], ast.Import | ast.ImportFrom):
            return None
        is_earlier, risks = statement.source is not self._last_cell, set(statement.past.risks)
        is_edited = statement.is_edited_by(self._edits)
        later = {risk for other in self._statements[self._order[statement] + 1 :] for risk in other.past.risks}
        if Risk.HIDES in later:
            return "ran before code that may have changed any variable"
        if (is_edited or not is_earlier) and not later & {Risk.SAVES, Risk.ACTS}:
            risks.discard(Risk.LOADS)
        if not is_earlier:  # it was going to write its files from the corrected model anyway
            risks -= {Risk.SAVES, Risk.DRAWS} if statement.state == "failed" else {Risk.SAVES}
        elif statement.past.generators:
            risks.add(Risk.DRAWS)
        if risks:
            return min(risk.value for risk in risks)
        return _NOT_CONSTRUCTION if is_earlier and not self._constructs(statement, is_edited) else None

    def _constructs(self, statement: Statement, is_edited: bool) -> bool:
        effects = statement.effects
        if effects.feeds or any(is_data(self._namespace.get(name)) for name in effects.changes - effects.binds):
            return False
        return is_edited or (statement.state == "done" and not are_results([*map(self._namespace.get, effects.writes)]))

    def _needed(self) -> Iterator[Statement]:
        """What gives the chosen statements the values that they first saw, and leaves each name with its latest."""
        # Running a statement again makes new objects, so what was made from the old ones must follow.
        affected = downstream(self._statements, self.chosen)
        yield from (s for s in affected if s.source is self._last_cell)
        writers: dict[str, Statement] = {}
        rewritten: set[str] = set()
        self._losses = []
        for statement in self._statements:
            if statement in self.chosen:
                yield from self._inputs(statement, writers, affected)
                rewritten |= statement.effects.writes
            elif overwritten := (statement.past.writes - statement.past.generators) & rewritten:
                if statement in affected or statement.source is self._last_cell:
                    yield statement
                else:
                    self._losses.append(f"overwrite what {statement.place} put in `{min(overwritten)}`")
            effects = statement.effects if statement in self.chosen else statement.past
            writers |= dict.fromkeys(effects.writes, statement)

    def _inputs(
        self, statement: Statement, writers: Mapping[str, Statement], affected: set[Statement]
    ) -> Iterator[Statement]:
        """The statements that must make what this one reads. An earlier cell's other variables stay as they are."""
        position, effects = self._order[statement], statement.effects
        for name in sorted(effects.reads - (set() if statement.state == "done" else effects.generators)):
            writer, last, feeder = writers.get(name), self._last_writer.get(name), self._last_feeder.get(name)
            is_stale = last is not None and self._order[last] >= position
            is_fed = feeder is not None and self._order[feeder] > position
            if writer and (writer in affected or (writer.source is statement.source and (is_stale or is_fed))):
                yield writer
            elif is_stale and name in effects.generators:
                self._losses.append(f"repeat {statement.place}, which {Risk.DRAWS.value}")
            elif is_stale:
                self._losses.append(f"need `{name}` as it was before {statement.place} ran")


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
