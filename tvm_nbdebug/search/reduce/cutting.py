"""Cuts a job down to a smaller one with the same failure."""

import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

from tvm_nbdebug import dialects
from tvm_nbdebug.dialects.graph import Node
from tvm_nbdebug.dialects.literal import UnwritableError
from tvm_nbdebug.dialects.perform import evaluate
from tvm_nbdebug.dialects.writing.printed import write_printed
from tvm_nbdebug.dialects.writing.selection import Model, Selection, twin_operand
from tvm_nbdebug.dialects.writing.writer import MOST_VALUES
from tvm_nbdebug.trial.job import Context, Job, Run, Written
from tvm_nbdebug.trial.shrink import ddmin

#: How far from the culprit to look before trying the whole model, which takes as long as the failed build.
_RADII = (0, 1, 3)
#: A smaller job should not be slower, so one that takes this many times as long as the first, plus a margin, hangs.
_PATIENCE, _MARGIN_SECONDS = 5, 20


@dataclass
class Cut:
    """A job whose module is `Written`. `feeds` is code for its run's inputs, by their names as literals."""

    job: Job
    operators: int
    selection: Selection = field(default_factory=Selection)
    feeds: dict[str, str] = field(default_factory=dict)


def cut_of(model: Model, selection: Selection, job: Job, taken: frozenset[str] = frozenset()) -> Cut:
    """The job on a part of its model. Raises `UnwritableError`."""
    if selection.functions:
        lines, operators = write_printed(model, selection)
        if job.run:
            raise UnwritableError
        return Cut(replace(job, source=None, module=Written("\n".join(lines))), operators, selection)
    writer = dialects.current().writer(model, selection, taken)
    lines, operators = writer.write()
    job = replace(job, source=None, module=Written("\n".join(lines), tuple(writer.arrays)))
    if job.build:
        job = job.with_build(params={})
    if job.run:
        pairs = ", ".join(f"{name}: {text}" for name, text in writer.feeds.items())
        job = replace(job, run=Run("main", evaluate("", f"{{{pairs}}}", arrays=writer.arrays)))
    return Cut(job, operators, selection, writer.feeds)


class Cutter:
    """One predicate, one best cut so far, and small steps. `best` changes only to a smaller cut that still fails.

    `fails` is also given the seconds that its trial may take.
    """

    def __init__(
        self,
        model: Model,
        job: Job,
        fails: Callable[[Cut, float], bool],
        improved: Callable[[Cut], None],
        taken: frozenset[str],
    ) -> None:
        self.best: Cut | None = None
        self.patience = float("inf")
        self._model, self._job, self._selection = model, job, Selection()
        self._fails, self._improved, self._taken = fails, improved, taken
        self._verdicts: dict[object, bool] = {}
        #: Operators that stay although the failure does not need them, and the calls that lead from them.
        self._pinned: set[Node] = set()
        self._path: set[Node] = set()

    def start(self, culprit: Node | None, origin: Node | None = None) -> bool:
        """Find a first cut that fails. `origin` is where the culprit's bad shape or dtype arose."""
        path = _path(origin, culprit) if origin and culprit else set()
        for selection in _first_selections(self._model, culprit, path):
            started = time.monotonic()
            if self._consider(selection):
                self.patience = _PATIENCE * (time.monotonic() - started) + _MARGIN_SECONDS
                self._pinned = {origin} if origin and origin in selection.calls and culprit else set()
                self._path = path if self._pinned else set()
                return True
        return False

    def shrink(self, *, thoroughly: bool) -> None:
        """Drop operators and passes. Done `thoroughly`, also all else, and again until nothing more goes."""
        before = None
        while before != (self._selection, self._job):
            before = self._selection, self._job
            self._drop("calls")
            self._drop("functions")
            ddmin(self._job.steps, lambda steps: self._consider(job=replace(self._job, steps=steps)))
            self._bypass()
            self._keep_values_in_use()
            if not thoroughly:
                return
            self._drop_settings()
            self._drop("constants")
            self._drop("values")

    def _consider(self, selection: Selection | None = None, job: Job | None = None) -> bool:
        selection, job = selection or self._selection, job or self._job
        try:
            cut = cut_of(self._model, selection, job, self._taken)
        except UnwritableError:
            return False
        key = cut.job.module.code, tuple(cut.feeds.values()), job
        if key not in self._verdicts:
            self._verdicts[key] = self._fails(cut, self.patience)
        if self._verdicts[key]:
            self.best, self._selection, self._job = cut, selection, job
            self._improved(cut)
        return self._verdicts[key]

    def _drop(self, part: str) -> None:
        def holds(fewer: tuple[Any, ...]) -> bool:
            is_whole = part != "calls" or self._path <= set(fewer)
            return is_whole and self._consider(replace(self._selection, **{part: fewer}))

        ddmin(getattr(self._selection, part), holds)

    def _drop_settings(self) -> None:
        if self._job.run:
            self._consider(job=replace(self._job, run=None))
        for name in self._job.build.options if self._job.build else ():
            assert self._job.build
            self._consider(
                job=self._job.with_build(options={k: v for k, v in self._job.build.options.items() if k != name})
            )
        for name, default in vars(Context()).items():
            if any(getattr(context, name) not in (default, None) for context in self._job.contexts):
                self._consider(job=self._job.with_context(partial(replace, **{name: default})))

    def _bypass(self) -> None:
        inner = [node for call in self._selection.calls for node in _inside(call)]
        for node in (*self._selection.calls, *inner):
            if node not in {*self._selection.bypassed, *self._pinned} and twin_operand(node):
                self._consider(replace(self._selection, bypassed=(*self._selection.bypassed, node)))

    def _keep_values_in_use(self) -> None:
        """This leaves the code as it is, and spares `_drop` the weights of calls that are gone."""
        users = [user for call in self._selection.calls for user in (call, *_inside(call))]
        near = {node for user in users for source in user.inputs for node in (source, *source.inputs)}
        parts = (self._selection.constants, self._selection.values)
        constants, values = (tuple(node for node in part if node in near) for part in parts)
        self._consider(replace(self._selection, constants=constants, values=values))


def selection_of(model: Model, calls: list[Node], keeps: Callable[[Any], bool] = lambda _: True) -> Selection:
    """These calls, with the values that `keeps` accepts."""
    weights = {node: array for node in model.graph.nodes if (array := model.array(node)) is not None}
    values = tuple(node for node, array in (weights | (model.flowing or {})).items() if keeps(array))
    return Selection(tuple(calls), constants=tuple(weights), values=values)


def around(culprit: Node, calls: list[Node], radius: int, also: set[Node] | None = None) -> list[Node]:
    near = {culprit}
    for _ in range(radius):
        users = [call for call in calls if not near.isdisjoint(call.inputs)]
        near |= {*users, *(source for node in near for source in node.inputs)}
    return [call for call in calls if call in near or call in (also or ())] if culprit in calls else [culprit]


def _first_selections(model: Model, culprit: Node | None, path: set[Node]) -> Iterator[Selection]:
    """Likely and cheap ones first; and each without the user's weights before it is tried with them."""
    calls = model.calls
    choices = [around(culprit, calls, radius, path) for radius in _RADII] if culprit else []
    for chosen in (*choices, calls):
        for keeps in (_is_setting, lambda array: array.size <= MOST_VALUES, lambda _: True):
            yield selection_of(model, chosen, keeps)
    yield Selection(functions=tuple(model.function_names))


def _is_setting(array: Any) -> bool:
    """A scale, an axis or a shape, as opposed to a weight."""
    return bool(array.ndim == 0 or (array.size <= 8 and str(array.dtype) in ("int32", "int64")))


def _path(origin: Node, culprit: Node) -> set[Node]:
    """The operators on one shortest way from the first to the second."""
    user = {culprit: culprit}
    for node in (culprit, *culprit.ancestors()):
        user |= {source: node for source in node.inputs if source not in user}
    path = [origin] if origin in user and origin.kind == "operator" else []
    while path and path[-1] is not culprit:
        path.append(user[path[-1]])
    return {node for node in path if node.kind == "operator"}


def _inside(call: Node) -> list[Node]:
    """The nodes of the function that a call holds."""
    return [node for source in call.inputs if source.label == "function" for node in source.ancestors()]
