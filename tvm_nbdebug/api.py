"""The Python API."""

import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from types import TracebackType
from typing import Any

from tvm_nbdebug import dialects
from tvm_nbdebug.debugger import searches
from tvm_nbdebug.debugger.host import Host
from tvm_nbdebug.debugger.report_store import Live, report_store
from tvm_nbdebug.debugger.reports import conclude, diagnose, run_report
from tvm_nbdebug.dialects.jobs import job_for
from tvm_nbdebug.dialects.replacement import Replacement
from tvm_nbdebug.dialects.stopgaps import enable_stopgaps as enable_stopgaps
from tvm_nbdebug.fixes.repairs import repair as repair
from tvm_nbdebug.hints import add_hints
from tvm_nbdebug.notebook.display import show as show
from tvm_nbdebug.notebook.history import program_of, running_shell
from tvm_nbdebug.notebook.kernel import Kernel
from tvm_nbdebug.probe import Watch
from tvm_nbdebug.probe.recording import Recording
from tvm_nbdebug.report import Report
from tvm_nbdebug.trace.exception import raw_traceback
from tvm_nbdebug.trace.log import read_log
from tvm_nbdebug.trial.job import Expectation
from tvm_nbdebug.usercode.code import UserCode


def explain(failure: BaseException | str) -> Report:
    """The report of an exception, or of the last failure in a log. Raises ValueError if the text holds none."""
    if isinstance(failure, BaseException):
        found = diagnose(failure, Recording(), program_of(failure))
        return found[0] if found else explain(raw_traceback(failure))
    if not (reports := read_log(failure)):
        raise ValueError("this text holds no failure")
    return add_hints(reports[-1])


class watch:  # noqa: N801 (named as a function, like contextlib's context managers)
    """Watch TVM inside a `with` block, as `%%tvmdebug` does for a cell. The exception still propagates.

    Afterwards `report` holds the report, or None if there is nothing to say. Unless `quiet`, it is also shown.
    """

    def __init__(self, *, passes: bool = False, locals: bool = False, quiet: bool = False) -> None:
        self.report: Report | None = None
        self._passes, self._locals, self._quiet = passes, locals, quiet

    def __enter__(self) -> "watch":
        self._watch: Watch | None = Watch(keep_ir=self._passes)
        return self

    def __exit__(self, kind: type | None, error: BaseException | None, _: TracebackType | None) -> None:
        stopped, self._watch = self._watch, None
        assert stopped
        if found := conclude(stopped, error, program_of, self._locals):
            self.report, scene = found
            report_store.add(self.report, Live(_host(scene.program.namespace), scene) if error else None)
            if not self._quiet:
                show(self.report)


def investigate(report: Report, *, timeout: float | None = None) -> Report:
    """Find the cause of a watched failure and a fix, by experiment. It updates the report, and returns it."""
    return searches.investigate(report, timeout)


def verify(report: Report, *, timeout: float | None = None) -> Report:
    """Try each fix of a watched failure. It updates the report, and returns it."""
    return searches.verify(report, timeout)


def reduce(report: Report, *, timeout: float | None = None) -> Report:
    """Shrink a watched failure to a short script. It updates the report, and returns it."""
    return searches.reduce(report, timeout)


def compare(
    model: Any = None,
    inputs: Mapping[str, Any] | Sequence[Any] = (),
    *,
    reference: Callable[..., Any] | Any = None,
    target: Any = "llvm",
    params: Mapping[str, Any] | None = None,
    rtol: float = 0.0,
    atol: float = 0.0,
    timeout: float | None = None,
) -> Report:
    """Build and run a model in the current PassContext, and find where its numbers go wrong.

    `model` is an IRModule, an ONNX model or a `torch.export` program; without one, the latest watched run is meant.
    `reference` is your own expected output or outputs, or a function that gives them from the inputs.
    """
    host = _host(sys._getframe(1).f_globals)
    if model is None:
        return searches.compare(searches.latest_run(host), timeout)
    report, scene = run_report(job_for(model, inputs, target, params or {}), UserCode())
    if reference is not None:
        from tvm_nbdebug.trial.arrays import arrays_in

        if callable(reference):
            reference = reference(**inputs) if isinstance(inputs, Mapping) else reference(*inputs)
        scene.expectation = Expectation({n: (None, array) for n, array in enumerate(arrays_in(reference))}, rtol, atol)
    report_store.add(report, Live(host, scene))
    return searches.compare(report, timeout)


def profile(
    model: Any = None,
    inputs: Mapping[str, Any] | Sequence[Any] = (),
    *,
    target: Any = "llvm",
    params: Mapping[str, Any] | None = None,
    timeout: float | None = None,
) -> Report:
    """Build a model in the current PassContext, time it by kernel, and search for a faster build.

    `model` is an IRModule, an ONNX model or a `torch.export` program; without one, the latest watched run is meant.
    """
    host = _host(sys._getframe(1).f_globals)
    if model is None:
        return searches.profile(searches.to_profile(host), timeout)
    job = job_for(model, inputs, target, params or {})
    return searches.profile(searches.new_profile(host, job, UserCode()), timeout)


def schedule(
    module: Any,
    *,
    vector_bits: int = 128,
    tiles: Mapping[str, Sequence[int]] | None = None,
    fast_math: bool = False,
    gpu: Any = None,
) -> Any:
    """A new Relax module or TIR function, fused, with a general schedule for each kernel that has none.

    `vector_bits` is the width of the target's vectors, and `tiles` gives some kernels, by name, other rows and columns
    than the default. `fast_math` computes `exp`, `sigmoid`, `erf` and `tanh` by polynomials and sums rows in vectors,
    which rounds differently. For a `gpu` target it applies DLight's schedules instead.
    """
    import tvm  # noqa: F401 (to ask which one it is)

    if dialects.has_relay():
        raise ValueError("these schedules are for TVM 0.20 and newer: Relay has schedules of its own")
    from tvm_nbdebug.dialects.relax import schedule as schedules

    return schedules.schedule(module, vector_bits, tiles or {}, fast_math, gpu)


def replace_operator(module: Any, label: str, replacement: Replacement, at: Iterable[int] | None = None) -> Any:
    """A new module in which calls to an operator, such as "nn.conv2d", are replaced. The given one stays as it was.

    `at` numbers them from 0, producers first; without it all are replaced. `replacement` is given a call's operands.
    If it has a parameter `original`, that is a function which makes the same call on the operands that it is given,
    with any attributes changed by keyword.
    """
    return dialects.of(module).replace_operator(module, label, replacement, at)


def fix_shapes(module: Any, shapes: Mapping[str, Sequence[int | str]]) -> Any:
    """A new module whose inputs of these names have these shapes. The given one stays as it was.

    In Relax a size may also be the name of a symbolic one, and a symbol that is replaced is replaced everywhere.
    """
    return dialects.of(module).fix_shapes(module, shapes)


def name_sizes(module: Any) -> Any:
    """A new Relax module with symbolic sizes for each tensor that has only a rank. The given one stays as it was."""
    from tvm_nbdebug.dialects.relax import rewrite

    return rewrite.name_sizes(module)


def truncating_division(kernel: Any) -> Any:
    """A new TIR function or module that gives the same results, with `//` and `%` of data spelt by `truncdiv`."""
    from tvm_nbdebug.dialects.tir.rewriting import with_truncating_division

    return with_truncating_division(kernel)


def _host(namespace: dict[str, Any]) -> Host:
    shell = running_shell()
    return Kernel(shell, program_of) if shell and namespace is shell.user_ns else Host(namespace, program_of)
