"""The reference for a Relay or Relax module: each operator built on its own, so that no pass or fusion is shared."""

from collections.abc import Collection, Iterable
from dataclasses import replace
from typing import Any

import numpy as np

from tvm_nbdebug import dialects
from tvm_nbdebug.dialects.graph import Node
from tvm_nbdebug.dialects.module_graph import ModuleGraph, calls_in
from tvm_nbdebug.dialects.perform import evaluate, outputs_of
from tvm_nbdebug.dialects.plain import dtype_of, shape_of
from tvm_nbdebug.dialects.program import Selection
from tvm_nbdebug.dialects.tir.emulation import interpretable, run_as_written
from tvm_nbdebug.dialects.whole_reference import plain_build
from tvm_nbdebug.dialects.writing.arrays import is_setting
from tvm_nbdebug.trace.exception import first_line
from tvm_nbdebug.trial.arrays import cast
from tvm_nbdebug.trial.job import Job, Run
from tvm_nbdebug.trial.reference import Part, Reference, StrayReadError, Type, UnsupportedError, Values

#: In bytes: what lies on each side of an operand, and the alignment that TVM asks for.
_MARGIN, _ALIGNMENT = 4096, 64


class ModuleReference(Reference):
    engines = ("a reference that runs each operator alone",)
    blind_spot = (
        "It uses TVM's own definition of each operator, so it cannot show a fault in one. Nor can it show one in what "
        "made the module: an importer, quantisation, or a pass that ran unwatched or before an edit by hand."
    )

    def __init__(self, model: ModuleGraph, entry: Node) -> None:
        self._model, self._built = model, dict[object, Any]()
        #: The module's own kernels that the interpreter runs, so that the reference does not share their lowering.
        self._kernels = interpretable(model.module)
        self._jobs: dict[object, tuple[Any, Job, dict[str, str]]] = {}
        self.parts = [model.part_of(call) for call in calls_in(entry)]
        self.outputs = model.names_of(entry.inputs[-1])
        given = (node for node in entry.inputs[:-1] if node in (model.flowing or {}))
        self.inputs = {model.names_of(node)[0]: Type(node.dtype or "", node.shape) for node in given}

    def constant(self, name: str) -> Any:
        return self._model.array(self._model.node_named(name))

    def declared(self, name: str) -> Type | None:
        typed = self._model.type_named(name)
        return Type(dtype, shape_of(typed)) if (dtype := dtype_of(typed)) else None

    def doubt(self, parts: Iterable[Part]) -> str | None:
        return own_code_in(self._model, self._kernels)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_built": {}, "_jobs": {}}

    def evaluate(self, part: Part, operands: Values, engine: str) -> Values:
        if part.kind == "if" or any(value is None for value in operands.values()):
            raise UnsupportedError("it has a branch, or an input that is no tensor")
        try:
            results = self._run(part, operands, np.nan)
            # With NaN around its operands, an operator that reads past them shows it.
            is_suspect = any(array.dtype.kind == "f" and np.isnan(array).any() for array in results)
            again = self._run(part, operands, 0) if is_suspect else results
        except Exception as error:
            raise UnsupportedError(first_line(error)) from error
        if any(one.tobytes() != other.tobytes() for one, other in zip(results, again, strict=True)):
            raise StrayReadError(part.kind)
        if len(results) != len(part.outputs):
            raise UnsupportedError(f"{part.kind} gives what is no tensor")
        return dict(zip(part.outputs, results, strict=True))

    def _run(self, part: Part, operands: Values, margin: float) -> list[Any]:
        key = part, *((array.dtype, array.shape) for array in operands.values())
        if key not in self._jobs:
            self._jobs[key] = self._build(part, operands)
        built, job, names = self._jobs[key]
        inputs = {given: _with_margins(operands[name], margin) for given, name in names.items()}
        if job.build and part.kind.startswith("call_tir") and self._kernels:
            return run_as_written(built, job.module, job.build, inputs, self._kernels)
        return outputs_of(built, replace(job, run=Run("main", inputs)))

    def _build(self, part: Part, operands: Values) -> tuple[Any, Job, dict[str, str]]:
        """What is built, its job, and the value that each of its inputs takes. Operators that are alike share it."""
        dialect, model, call = dialects.current(), self._model, self._model.node_of(part)
        types = {name: self.declared(name) for name in operands}
        narrow = {name: cast(array, kind.dtype) if (kind := types[name]) else array for name, array in operands.items()}
        model, is_wide = model.with_values(narrow), any(narrow[name].dtype != operands[name].dtype for name in narrow)
        settings = tuple(node for node in model.weights_of([call]) if _stays_constant(call, node, model.array(node)))
        values = (*(model.flowing or {}), *settings)
        selection = Selection(
            (call,),
            tuple(map(model.place_of, part.outputs)),
            pinned=True,
            wide=is_wide,
            constants=settings,
            values=values,
        )
        writer = dialect.writer(model, selection, ())
        module = evaluate("\n".join(writer.write()[0]), "mod", arrays=writer.arrays.needed)
        job = Job(module=module, build=dialect.plain_builds[-1])
        if (fingerprint := dialect.fingerprint(module)) not in self._built:
            self._built[fingerprint] = plain_build(job)
        return self._built[fingerprint], job, {name: model.names_of(node)[0] for name, node in writer.fed.items()}


def _stays_constant(call: Node, weight: Node, array: Any) -> bool:
    """Other weights become inputs. A quantised operator needs its scales as constants."""
    is_inside = all(weight is not operand for _, operand in call.operands)
    return is_inside or is_setting(array, is_constant=True) or (call.label.startswith("qnn.") and array.ndim < 2)


def own_code_in(model: ModuleGraph, but: Collection[str] = ()) -> str | None:
    """Words for a kernel or an outside function that the module calls, which any build of it runs as it is."""
    outside = (node for node in model.graph.operators() if node.label.startswith("call_"))
    call = next((node for node in outside if not node.inputs or node.inputs[0].name not in but), None)
    calls = (node for node in model.calls if node.label == "call" and type(node.expr.op).__name__ == "ExternFunc")
    if not call and not next(calls, None):
        return None
    name = f"`{call.inputs[0].name}`" if call and call.inputs and call.inputs[0].name else "an outside function"
    return f"The module calls {name}, and the reference runs that same code, so it cannot vouch for it."


def _with_margins(array: Any, margin: float) -> Any:
    tvm = dialects.current().tvm
    if array.dtype.name not in ("float32", "float64") or not array.size:
        return dialects.current().to_tensor(array, dialects.current().plain_builds[-1])
    memory = np.full(array.size + (2 * _MARGIN + _ALIGNMENT) // array.itemsize, margin, array.dtype)
    start = (_MARGIN + -memory.ctypes.data % _ALIGNMENT) // array.itemsize
    inside = memory[start : start + array.size].reshape(array.shape)
    inside[...] = array
    return (getattr(tvm.runtime, "from_dlpack", None) or tvm.nd.from_dlpack)(inside)
