"""A build's TIR functions after each pass that lowers them, as far as the interpreter can run them."""

from contextlib import suppress
from typing import Any, NamedTuple

from tvm_nbdebug import dialects
from tvm_nbdebug.dialects.tir.reading import functions_in, tir
from tvm_nbdebug.trial.job import Build

#: After this pass a function is split between host and device, and takes its arguments packed.
_LAST_WHOLE = "VerifyMemory"


class Stage(NamedTuple):
    #: The pass that has just run, and the module that it gave.
    name: str
    module: Any


class Lowered(NamedTuple):
    """`built` is None if the build failed once its functions were lowered."""

    built: Any
    stages: list[Stage]
    #: The functions as they were when they were last whole, by name.
    kernels: dict[str, Any]


def lowered(module: Any, build: Build) -> Lowered:
    """Make the build, and keep what its passes give."""
    dialect, stages, kernels = dialects.current(), list[Stage](), dict[str, Any]()

    def run_before_pass(_: object, given: Any, info: Any) -> None:
        if info.name.endswith(_LAST_WHOLE) and not dialect.is_model(given):
            kernels.update(functions_in(given))

    def run_after_pass(_: object, made: Any, info: Any) -> None:
        if not kernels and info.name != "sequential":
            stages.append(Stage(str(info.name), dialect.copy(made)))

    methods = {"run_before_pass": run_before_pass, "run_after_pass": run_after_pass}
    with dialect.entered(build.context):
        instrument = type("Lowering", (dialect.tvm.ir.instrument.PassInstrument,), methods)()
        dialect.tvm.transform.PassContext.current().override_instruments([instrument])
        try:
            return Lowered(dialect.build(module, build), stages, kernels)
        except Exception:
            if not kernels:
                raise
    return Lowered(None, stages, kernels)


def changing_stages(module: Any, build: Build) -> list[Stage]:
    """Of a kernel's build, the passes that change its code. The last lowers its intrinsics, as TVM does later on."""
    dialect, stages = dialects.current(), lowered(module, build).stages
    with suppress(Exception):  # it needs a target, which not every version has bound by then
        late = tir().transform.LowerIntrin()
        stages.append(Stage(str(late.info.name), late(dialect.copy(stages[-1].module))))

    def bodies(stage: Stage) -> list[Any]:
        return [function.without_attr("target") for function in functions_in(stage.module).values()]

    pairs = zip(stages[1:], stages, strict=False)
    return stages[:1] + [stage for stage, before in pairs if not dialect.equal(bodies(stage), bodies(before))]
