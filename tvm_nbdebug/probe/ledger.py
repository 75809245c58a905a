"""Puts the user's imports, passes, builds and runs together as a job, also across cells. It holds references only."""

from collections import deque
from collections.abc import Mapping
from dataclasses import replace
from typing import Any
from weakref import WeakKeyDictionary, ref

from tvm_nbdebug import dialects
from tvm_nbdebug.probe.recording import MODULE_PARAMETERS, Call, Site
from tvm_nbdebug.probe.snapshots import elements_in
from tvm_nbdebug.trial.job import Build, Checkpoint, Import, Job, Run, Scheduling, Step

#: A loop of passes starts a new job after this many.
_MOST_STEPS = 200
#: A build's result keeps its job, and so its module, only while it is one of the last few.
_MOST_BUILDS = 4
_MOST_CHECKPOINTS = _MOST_MODULES = 16
#: Of earlier runs: how many are kept, and the elements in their arrays.
_MOST_RUNS, _MOST_KEPT = 256, 8_000_000
#: A built kernel holds its own job under this name, since tvm-ffi's modules take no weak reference.
KERNEL_JOB = "_tvm_nbdebug_job"
#: The public call for each inner one.
_PUBLIC = {"BuildModule.build": "relay.build", "VMCompiler.lower": "relay.vm.compile", "tirx.build": "tvm.tirx.build"}
_PUBLIC |= {"VMCompiler.optimize": "relay.vm.compile", "Interpreter": "relay.create_executor"}
_NEW_MODEL_PASSES = ("Gradient", "FirstOrderGradient", "QuantizeRealize")
_NOT_OPTIONS = ("self", "expr", "target", "params", *MODULE_PARAMETERS)


class Ledger:
    """A stage continues the job if its module has the very functions that an earlier one gave."""

    def __init__(self) -> None:
        #: The job of the latest run that ended. None once a later stage has failed, or has built another model.
        self.last_run: Job | None = None
        #: Those of the last few, oldest first, since an assertion may be about any of them.
        self.runs: deque[Job] = deque(maxlen=_MOST_RUNS)
        self._run_before_stage: Job | None = None
        #: The executor that was made last, until a later import, pass or build.
        self.executor: ref[Any] | None = None
        #: Where the operators of the latest model were made.
        self.made: list[tuple[Any, Site]] = []
        #: While one of Relay's executors is evaluated, where that was created.
        self.given_at: Site | None = None
        #: Of Relax's latest import: the torch program as it read it, and its expression for each value of the model.
        self.conversion: tuple[Any, Mapping[str, Any]] = None, {}
        #: Of the passes in the latest job's steps that are not TVM's own.
        self.checkpoints: deque[Checkpoint] = deque(maxlen=_MOST_CHECKPOINTS)
        #: The latest TIR schedules, each with the module that it started from.
        self.schedules: deque[tuple[Any, Any]] = deque(maxlen=_MOST_BUILDS)
        self._job: Job | None = None
        self._functions: list[Any] = []
        #: The same two for the earlier results of imports and passes, while the user holds those.
        self._earlier: WeakKeyDictionary[Any, tuple[Job, list[Any]]] = WeakKeyDictionary()
        self._owners: WeakKeyDictionary[Any, Job] = WeakKeyDictionary()
        self._builds: deque[ref[Any]] = deque()
        #: The latest library that was exported: its file's version and its job.
        self.exported: tuple[object, Job] | None = None
        #: The jobs of the libraries that were opened since the last executor was made. None is an unknown library.
        self.opened: set[Job | None] = set()

    def importing(self, function: str, call: Call) -> Job | None:
        """The job of an importer's call. None if the arguments do not fit it."""
        if not call.arguments:
            return None
        self._run_before_stage, self.last_run, self.executor = self.last_run, None, None
        (_, model), *options = call.arguments.items()
        return Job(Import(function, model, dict(options), call.site))

    def compiling(self, call: Call) -> Job | None:
        """The job of a pass or a build that is about to run."""
        given, dialect = call.arguments, dialects.current()
        module, target = call.module, given.get("target")
        if call.name == "Interpreter":
            module, target = given["self"].mod if given.get("expr") is None else given["expr"], given["self"].target
        if target is not None and type(target).__name__ == "Array" and len(target) == 1:  # as an executor passes it on
            target = target[0]
        if module is None:
            return None
        self._run_before_stage, self.last_run, self.executor = self.last_run, None, None
        job = self._continued(module) or Job(module=dialect.copy(module), schedule=self._scheduling(module))
        if not job.steps:
            self.checkpoints.clear()
        if call.name == "pass":
            return replace(job, steps=(*job.steps, Step(call.args[0], dialect.context(), call.site)))
        options = {name: value for name, value in given.items() if name not in _NOT_OPTIONS and value is not None}
        options |= {"kind": "debug"} if call.name == "Interpreter" else {}
        params = dict(given["params"]) if isinstance(given.get("params"), Mapping) else {}
        function = _PUBLIC.get(call.name, call.name)
        return replace(job, build=Build(function, target, params, options, dialect.context(), call.site, self.given_at))

    def ended(self, job: Job, result: Any, given: Any = None) -> None:
        """A stage has worked on the `given` module."""
        if _functions(given) and given in self._earlier and not _same(_functions(given), self._earlier[given][1]):
            # Relay's InferType also changes the module that it is given, and a pass in Python may change only that.
            is_result = _same(_functions(given), _functions(result))
            before = replace(job, build=None) if job.build else replace(job, steps=job.steps[:-1])
            self._earlier[given] = job if is_result else before, _functions(given)
        if not job.build or job.build.function in ("tvm.lower", "relay.optimize"):
            self.last_run = self._run_before_stage
        self._run_before_stage = None
        if job.build:
            self._keep_build(result, job)
            if job.build.function != "tvm.lower" and not dialects.current().is_model(job.module):
                self._keep_kernel(result, job)
            return
        module = result[0] if isinstance(result, tuple) else result
        job = Job() if job.steps and _makes_another_model(job.steps[-1].transform) else job
        self._job = job if job.steps else replace(job, module=dialects.current().copy(module))
        self._gave(module)

    def ran(self, job: Job) -> None:
        """A run has ended. Earlier ones stay while they are small, and are of its build or of the one before."""
        assert job.run
        self.last_run, runs = job, self.runs
        if runs and runs[-1].build is not job.build:
            before = runs[-1].build
            runs = self.runs = deque((earlier for earlier in runs if earlier.build is before), _MOST_RUNS)
        room = _MOST_KEPT // max(elements_in([job.run.outputs, *job.run.inputs.values()]), 1)
        while len(runs) > max(room, 1):
            runs.popleft()
        runs.append(job)

    def ran_again(self, job: Job) -> None:
        """A run that holds its arrays by reference has been repeated, so its job is the latest again."""
        if job in self.runs:
            self.runs.remove(job)
        self.runs.append(job)
        self.last_run = job

    def converted(self, module: Any, result: Any) -> None:
        """A helper has made another module that builds to the same thing."""
        if self._job and _same(_functions(module), self._functions):
            self._gave(result)

    def job_of(self, owner: Any) -> Job | None:
        """The recorded job behind a build's result or an executor."""
        return self._owners.get(owner) if type(owner).__weakrefoffset__ else None

    def latest_with(self, build: Build | None) -> Job | None:
        """The job of this build's latest run, or else of the build, while its result is in use."""
        return next((job for job in (*reversed(self.runs), *self._owners.values()) if job.build is build), None)

    def hand(self, owner: Any, job: Job | None) -> None:
        if job:
            self._owners[owner] = job

    def take_opened(self) -> Job | None:
        """The job of the library that a new executor is made from, where only one can be meant."""
        opened, self.opened = self.opened, set()
        return opened.pop() if len(opened) == 1 else None

    def original_of(self, schedule: Any) -> Any:
        return next((original for known, original in self.schedules if known.same_as(schedule)), None)

    def _scheduling(self, module: Any) -> Scheduling | None:
        if type(module).__module__ == "tvm.te.schedule":
            return Scheduling(dialects.current().tvm.te.create_schedule(list(module.outputs)))
        functions = _functions(module) or [module]
        for schedule, original in reversed(self.schedules) if not dialects.current().is_model(module) else ():
            if _same(functions, _functions(schedule.mod)):
                from tvm_nbdebug.dialects.tir.schedules import primitives

                return Scheduling(original, primitives(schedule))
        return None

    def _gave(self, module: Any) -> None:
        self._functions = _functions(module)
        if self._job and self._functions and type(module).__weakrefoffset__:
            self._earlier[module] = self._job, self._functions
        if len(self._earlier) > _MOST_MODULES:
            del self._earlier[next(iter(self._earlier))]

    def _continued(self, module: Any) -> Job | None:
        job, functions = self._job, _functions(module)
        for known, its in [(job, self._functions), *reversed([*self._earlier.values()])]:
            if known and _same(functions, its) and len(known.steps) < _MOST_STEPS:
                return known
        return replace(job, steps=()) if job and _same(functions, _functions(job.module)) else None

    def _keep_kernel(self, result: Any, job: Job) -> None:
        """Until it is called, it stands for a run on no arrays."""
        self.last_run = replace(job, run=Run(site=job.build and job.build.site))
        for built in (result, result.mod) if type(result).__name__ == "Executable" else (result,):
            vars(built)[KERNEL_JOB] = job

    def _keep_build(self, result: Any, job: Job) -> None:
        if type(result).__weakrefoffset__:
            self._owners[result] = job
            self._builds.append(ref(result))
        if len(self._builds) > _MOST_BUILDS and (oldest := self._builds.popleft()()) is not None:
            self._owners.pop(oldest, None)


def _makes_another_model(transform: Any) -> bool:
    """Whether it is, or holds, a pass that differentiates or quantises. A new job starts at its result."""
    held = transform.passes if type(transform).__name__ == "Sequential" else ()
    return transform.info.name in _NEW_MODEL_PASSES or any(map(_makes_another_model, held))


def _functions(module: Any) -> list[Any]:
    return list(module.functions.values()) if type(module).__name__ == "IRModule" else []


def _same(ours: list[Any], theirs: list[Any]) -> bool:
    """An object's hash is its address."""
    return bool(ours) and set(map(hash, ours)) == set(map(hash, theirs))


ledger = Ledger()
