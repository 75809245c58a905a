"""What was seen while TVM was watched. It holds references only: nothing is printed or copied before it is needed."""

import inspect
import sys
from collections import deque
from collections.abc import Callable
from copy import copy
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from time import perf_counter
from types import CodeType, FrameType, TracebackType
from typing import Any, NamedTuple

from tvm_nbdebug.trace.libraries import is_library
from tvm_nbdebug.trace.timed import is_timed_line
from tvm_nbdebug.trace.tuning.trials import Trials
from tvm_nbdebug.trial.job import Job

#: Errors that TVM raises and catches itself are recorded too, so only the latest are kept.
_RECENT_ERRORS = 16
#: What builds and passes call the thing that they work on.
MODULE_PARAMETERS = ("mod", "ir_mod", "inputs", "inp")
#: Stands beside the names of a module's functions, for its attributes.
ATTRIBUTES = "(attributes of the module)"


class Site(NamedTuple):
    """The instruction that a frame was running. The names are a frame's, so that `executing` can read it."""

    f_code: CodeType
    f_lasti: int
    f_lineno: int
    f_globals: dict[str, Any]


def user_site() -> Site | None:
    """Where the user's own code is, on the current stack."""
    frame: FrameType | None = sys._getframe(1)
    while frame and (is_library(frame.f_code.co_filename) or is_timed_line(frame)):
        frame = frame.f_back
    return Site(frame.f_code, frame.f_lasti, frame.f_lineno, frame.f_globals) if frame else None


def top_site() -> Site | None:
    """The statement of the cell or script that is running. `user_site` may be inside a function from another."""
    frame: FrameType | None = sys._getframe(1)
    while frame and (
        frame.f_code.co_name[:5] not in ("<modu", "<cell")
        or frame.f_globals.get("__name__") != "__main__"
        or is_timed_line(frame)
    ):
        frame = frame.f_back
    return Site(frame.f_code, frame.f_lasti, frame.f_lineno, frame.f_globals) if frame else None


@dataclass
class Call:
    """A call from the user's code to a watched function, such as "relay.build"."""

    name: str
    function: Callable[..., Any]
    args: tuple[Any, ...]
    kwargs: dict[str, Any]
    site: Site | None
    #: The PassContext, for a call that runs passes.
    context: Any = None
    error: BaseException | None = None
    result: Any = None
    started: float = field(default_factory=perf_counter)

    @cached_property
    def arguments(self) -> dict[str, Any]:
        """The arguments that were given, by parameter name; none if they do not fit the function."""
        try:
            return dict(inspect.signature(self.function).bind(*self.args, **self.kwargs).arguments)
        except TypeError:
            return {}

    @property
    def module(self) -> Any:
        """What a build or a pass was given to work on."""
        return next((self.arguments[name] for name in MODULE_PARAMETERS if name in self.arguments), None)


@dataclass(eq=False)
class PassRun:
    """One run of a pass. `module` is its input, held only while it runs or after it failed."""

    name: str
    depth: int
    started: float
    module: Any
    opt_level: int = 0
    ended: float | None = None
    #: Its functions by name, before and after; kept only on request.
    before: dict[str, Any] | None = None
    after: dict[str, Any] | None = None


class Lowering(NamedTuple):
    """A Relay call, and the TE tensors that the chosen implementation computes for it."""

    call: Any
    outputs: Any
    target: Any

    @property
    def complexity(self) -> int:
        """TVM's fusion pattern. A fused function is scheduled by its most complex operator."""
        return int(self.call.op.get_attr("TOpPattern") or 0)


class NativeStack(NamedTuple):
    """The C++ frames under one call through the FFI, as TVM prints them."""

    caller: FrameType
    instruction: int
    text: str


class Stall(NamedTuple):
    """An import, pass, build or run that was stopped after a long time."""

    #: Its number, as `Observer.stage_changed` counts.
    stage: int
    started: float
    seconds: float
    #: The names of its kernels, once it has got as far as generating their code.
    kernels: tuple[str, ...]
    #: The whole Python stack then, unless the interrupt's own traceback has it.
    stack: TracebackType | None


class Lookup(NamedTuple):
    """A build looked for a workload in the records from these logs."""

    task: str
    target: str
    logs: list[Path]
    is_found: bool


@dataclass
class Recording:
    """Everything that one cell showed."""

    #: The latest call from each place, oldest first, so that a loop costs no memory.
    calls: dict[object, Call] = field(default_factory=dict)
    #: Only in a trial: the first few builds that ended, each with its job.
    builds: list[tuple[Call, Job]] = field(default_factory=list)
    passes: list[PassRun] = field(default_factory=list)
    #: The passes that are running, outermost first.
    running: list[PassRun] = field(default_factory=list)
    #: The latest call that raised, and the passes that were running inside it.
    failed_call: Call | None = None
    failed_passes: list[PassRun] = field(default_factory=list)
    #: The job as of the latest import, pass, build or run, and what that stage raised.
    job: Job | None = None
    job_error: BaseException | None = None
    stall: Stall | None = None
    #: Operator calls that the user's code made, with where.
    made: list[tuple[Any, Site]] = field(default_factory=list)
    #: Relay's lowered calls, one list for each fused function.
    lowered: list[list[Lowering]] = field(default_factory=list)
    #: AutoTVM's fallback configs, by workload.
    fallbacks: dict[Any, Any] = field(default_factory=dict)
    tuning: Trials | None = None
    lookups: dict[str, Lookup] = field(default_factory=dict)
    #: The latest `MetaScheduleApplyDatabase`: the database in scope, if any, and the functions that it gave.
    applied_database: tuple[Any, dict[str, Any]] | None = None
    #: The built functions by name, once GPU kernels have been split from their host code.
    kernels: dict[str, Any] = field(default_factory=dict)
    native_stacks: deque[NativeStack] = field(default_factory=lambda: deque(maxlen=_RECENT_ERRORS))
    #: The real tracebacks of Python callbacks, which tvm-ffi replaces by frames without variables.
    callback_tracebacks: deque[TracebackType] = field(default_factory=lambda: deque(maxlen=_RECENT_ERRORS))

    def calls_to(self, *names: str) -> list[Call]:
        """The calls to these functions, oldest first, without the builds and passes that failed."""
        return [call for call in self.calls.values() if call.name in names and not call.error]

    def absorb(self, inner: "Recording") -> None:
        """Add what a watch inside this one saw."""
        for name, seen in vars(inner).items():
            if name in ("builds", "passes", "made", "lowered", "native_stacks", "callback_tracebacks"):
                getattr(self, name).extend(seen)
            elif isinstance(seen, dict):
                getattr(self, name).update({key: copy(item) for key, item in seen.items()})
            elif seen:
                setattr(self, name, copy(seen) if isinstance(seen, Call) else seen)

    def clear(self) -> None:
        """Let go of every model and frame now, without waiting for the cycle collector."""
        for call in (*self.calls.values(), *filter(None, [self.failed_call])):
            vars(call).clear()
        vars(self).update(vars(Recording()))
