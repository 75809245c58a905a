"""What the user asked of TVM, as values, and changes to that."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from numbers import Integral
from typing import Any, Literal, NamedTuple

Stage = Literal["import", "build", "run"]


@dataclass(frozen=True, eq=False)
class Context:
    """What surrounded a pass or a build: the PassContext's settings, `with target:`, and tuning records."""

    opt_level: int = 2
    required_pass: tuple[str, ...] = ()
    disabled_pass: tuple[str, ...] = ()
    config: Mapping[str, Any] = field(default_factory=dict)
    target: Any = None
    #: Context managers, such as AutoTVM's `apply_history_best`, which have read their files already.
    records: tuple[Any, ...] = ()
    #: Ours, for one trial. The user's are not replayed.
    instruments: tuple[Any, ...] = ()


@dataclass(frozen=True, eq=False)
class Import:
    """A call to an importer. `function` is its full name, and `options` its arguments but for the model."""

    function: str
    model: Any
    options: Mapping[str, Any] = field(default_factory=dict)
    site: Any = None
    #: Those to make before the import, in a trial.
    repairs: Any = None

    @property
    def shapes(self) -> dict[str, tuple[int, ...]]:
        """Those of the inputs, where the importer was told them."""
        shapes = self.options.get("shape") or self.options.get("shape_dict")
        given = shapes.items() if isinstance(shapes, Mapping) else ()
        return {name: tuple(map(int, shape)) for name, shape in given if all(isinstance(n, Integral) for n in shape)}


@dataclass(frozen=True, eq=False)
class Step:
    """A pass that the user ran. `site` is where, for pointing at their line."""

    transform: Any
    context: Context = Context()
    site: Any = None
    #: Its place in the `Sequential` that held it. There, unlike alone, it obeys `opt_level` and runs what it requires.
    position: int | None = None

    @property
    def name(self) -> str:
        return str(self.transform.info.name)


@dataclass(frozen=True, eq=False)
class Build:
    """A call such as "relay.build", named as a script would. `options` are its other keyword arguments."""

    function: str
    target: Any = None
    params: Mapping[str, Any] = field(default_factory=dict)
    options: Mapping[str, Any] = field(default_factory=dict)
    context: Context = Context()
    site: Any = None
    #: Where it was given its module and its target, if not at `site`: an executor builds only when it is evaluated.
    given_at: Any = None


@dataclass(frozen=True, eq=False)
class Run:
    """A call to the built model. Inputs are keyed by name or by position; `outputs` are as TVM returned them."""

    entry: str = "main"
    inputs: Mapping[Any, Any] = field(default_factory=dict)
    outputs: Any = None
    site: Any = None
    #: The statement of the cell that led to `site`.
    statement: Any = None
    #: Its arrays were copied as it ran, so that later runs cannot have overwritten them.
    is_copied: bool = False
    #: A kernel was given one array for two of its parameters.
    is_aliased: bool = False
    #: The inputs that a graph executor was never given.
    unset: tuple[str, ...] = ()
    #: A kernel is not built, and its logic is run in NumPy as it is after this many of its passes; -1 is all of them.
    lowered_by: int | None = None


@dataclass(frozen=True, eq=False)
class Expectation:
    """What the user asserted of a run: by an output's number, flat positions in it and the values expected there."""

    outputs: Mapping[int, tuple[Any, Any]]
    rtol: float
    atol: float
    #: The job whose run gave those values, if a watched one did.
    source: "Job | None" = None


@dataclass(frozen=True, eq=False)
class Written:
    """A module as the lines that make it, for one that is cut from another or that cannot be made at all.

    The lines are ours, never the user's. They define `mod`, and may read the values of the user's arrays from `arrays`.
    """

    code: str
    arrays: tuple[Any, ...] = ()
    #: Code for the value of each input, by its name as a literal.
    feeds: Mapping[str, str] = field(default_factory=dict)
    #: Lines that assert that `outputs` are right, where the program's own framework can tell.
    check: tuple[str, ...] = ()


class Checkpoint(NamedTuple):
    """The module before and after a pass that may be the user's own."""

    name: str
    before: Any
    after: Any


@dataclass(frozen=True, eq=False)
class Scheduling:
    """What a kernel was before it was scheduled, and for TIR the primitives since, as lines of Python."""

    original: Any
    primitives: tuple[str, ...] = ()


@dataclass(frozen=True, eq=False)
class Job:
    """Source model → module → the user's passes → build → run. Any stage may be absent.

    Everything is held by reference. `module` is the one from before `steps`; if it is None, `source` is imported.
    """

    source: Import | None = None
    module: Any = None
    steps: tuple[Step, ...] = ()
    build: Build | None = None
    run: Run | None = None
    #: How `module` came about, if it is a scheduled kernel.
    schedule: Scheduling | None = None

    def until(self, stage: Stage) -> "Job":
        """The job without what comes after this stage."""
        job = self if stage == "run" else replace(self, run=None)
        return replace(job, steps=(), build=None) if stage == "import" else job

    def with_build(self, **changes: Any) -> "Job":
        assert self.build
        return replace(self, build=replace(self.build, **changes))

    def with_context(self, change: Callable[[Context], Context]) -> "Job":
        """The job with this change to the context of each of its passes and of its build."""
        job = replace(self, steps=tuple(replace(step, context=change(step.context)) for step in self.steps))
        return job.with_build(context=change(self.build.context)) if self.build else job

    @property
    def contexts(self) -> list[Context]:
        return [step.context for step in self.steps] + ([self.build.context] if self.build else [])


@dataclass(frozen=True, eq=False)
class Change:
    """One thing to try. `apply` runs in the trial's own process, so it may raise or crash."""

    #: As the table of experiments shows it: "`opt_level=0`".
    label: str
    apply: Callable[[Job], Job]
    #: What it shows if the job then works: a title, a sentence, whose fault that may be, and the layer if it tells one.
    #: "tvm" is for a change that should not matter, and stands only if the program is valid.
    title: str = ""
    finding: str = ""
    fault: Literal["user", "tvm", "environment", "unknown"] = "unknown"
    layer: str | None = None
    #: The operator's node that it changes, and the pass that it shows to be at fault, if there is one.
    operator: Any = None
    blamed_pass: str | None = None
    #: Gives the edits to the user's code that make this change. None if it only tells something.
    write: Callable[[], Any] | None = None
    #: False if the job is meant to give other results afterwards. `caveat` then says how.
    keeps_results: bool = True
    caveat: str | None = None
    #: TVM computes the very same operators, in the same dtypes, once it is made. That shows them to be valid.
    keeps_operators: bool = True
    #: In place of `write`, for a source model: its repairs, which a fix joins into one call.
    repairs: Any = None
    #: The key of the advice that it puts to the test, in a hint's `to_try`.
    tests: str | None = None

    @property
    def is_fix(self) -> bool:
        return bool(self.write or self.repairs)
