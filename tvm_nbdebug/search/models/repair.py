"""`tvm_nbdebug.repair`, which fixes call."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from tvm_nbdebug import dialects
from tvm_nbdebug.dialects.model import Model, ModelError, Repairs, open_model
from tvm_nbdebug.probe.converters import admit_stopgaps


def repair(
    model: Any,
    *,
    shapes: Mapping[str, Sequence[int]] | None = None,
    fold: bool = False,
    expand: Iterable[str] = (),
    opset: int | None = None,
    spell_out: Iterable[str] = (),
    trim: Iterable[str] = (),
    unify: Iterable[str] = (),
    widen: Iterable[str] = (),
    outside: Iterable[str] = (),
) -> Any:
    """A copy of an ONNX model or an exported PyTorch program that computes the same in a way that TVM can take.

    Each list names nodes, or operators for all their nodes. docs/models.md says what each repair does.
    """
    lists = {"expand": expand, "spell_out": spell_out, "trim": trim, "unify": unify, "widen": widen, "outside": outside}
    chosen: dict[str, Any] = {key: (names,) if isinstance(names, str) else tuple(names) for key, names in lists.items()}
    opened, repairs = open_model(model), Repairs(shapes or {}, fold, opset=opset, **chosen)
    if unknown := sorted(repairs.shapes.keys() - opened.inputs.keys()):
        raise ModelError(f"the model has no input called {unknown[0]!r}")
    labels = {label for node in opened.nodes for label in (node.name, node.kind)}
    # Beside an expanded node, a name may be that of a node in its body.
    if labels.isdisjoint(repairs.expand) and (
        unknown := sorted({n for names in chosen.values() for n in names} - labels)
    ):
        raise ModelError(f"the model has no node or operator called {unknown[0]!r}")
    return repaired(opened, repairs).native


def repaired(model: Model, repairs: Repairs) -> Model:
    if repairs.outside:
        import tvm  # noqa: F401 (to ask which one it is)

        if not dialects.current().calls_python:
            raise ModelError("Relay cannot run a node outside TVM")
        admit_stopgaps(model.framework)
    return model.repaired(repairs) if repairs.given else model
