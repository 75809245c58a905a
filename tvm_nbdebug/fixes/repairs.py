"""`tvm_nbdebug.repair`, and the fix that calls it."""

import ast
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from tvm_nbdebug.dialects.model import Repairs, SourceModel, open_model
from tvm_nbdebug.fixes.fixing import fix
from tvm_nbdebug.live.scene import Scene
from tvm_nbdebug.probe.converters import admit_stopgaps
from tvm_nbdebug.report import Fix
from tvm_nbdebug.trial.job import Import
from tvm_nbdebug.trial.reference import ModelError
from tvm_nbdebug.usercode.user_call import UserCall, call_at, calls_named

_LONGEST_LINE = 100


def repair(
    model: Any,
    *,
    shapes: Mapping[str, Sequence[int]] | None = None,
    fold: bool = False,
    keep_types: bool = False,
    align: bool = False,
    expand: Iterable[str] = (),
    opset: int | None = None,
    spell_out: Iterable[str] = (),
    trim: Iterable[str] = (),
    unify: Iterable[str] = (),
    widen: Iterable[str] = (),
    tabulate: Iterable[str] = (),
    outside: Iterable[str] = (),
) -> Any:
    """A copy of an ONNX model or an exported PyTorch program that computes the same in a way that TVM can take.

    Each list names nodes, or operators for all their nodes. docs/models.md says what each repair does.
    """
    lists = {"expand": expand, "spell_out": spell_out, "trim": trim, "unify": unify, "widen": widen}
    lists |= {"tabulate": tabulate, "outside": outside}
    chosen: dict[str, Any] = {key: (names,) if isinstance(names, str) else tuple(names) for key, names in lists.items()}
    opened, repairs = open_model(model), Repairs(shapes or {}, fold, keep_types, align, opset=opset, **chosen)
    if unknown := sorted(repairs.shapes.keys() - opened.inputs.keys()):
        raise ModelError(f"the model has no input called {unknown[0]!r}")
    labels = {label for node in opened.parts for label in (node.name, node.kind)}
    # Beside an expanded node, a name may be that of a node in its body.
    if labels.isdisjoint(repairs.expand) and (
        unknown := sorted({n for names in chosen.values() for n in names} - labels)
    ):
        raise ModelError(f"the model has no node or operator called {unknown[0]!r}")
    if repairs.outside:
        import tvm  # noqa: F401 (to ask which one it is)

        admit_stopgaps(opened.framework)
    return opened.repaired(repairs).native


def repair_fix(scene: Scene, source: Import, model: SourceModel, repairs: Repairs) -> Fix | None:
    """The user's own call to the importer, on a repaired copy."""
    call = call_at(scene.program, source.site)
    if not call or not (written := call.argument(0)) or isinstance(written, ast.Starred):
        return None
    call, written = _where_it_is_given(scene, call, written)
    # Folding needs the sizes that only the importer was told.
    whole = replace(repairs, shapes={**source.shapes, **repairs.shapes}) if repairs.fold else repairs
    arguments = [call.source.text_of(written), *whole.arguments]
    text = f"tvm_nbdebug.repair({', '.join(arguments)})"
    if len(text) > _LONGEST_LINE:
        margin = " " * call.source.statement_of(call.node).col_offset
        text = "".join(["tvm_nbdebug.repair(\n", *(f"{margin}    {item},\n" for item in arguments), f"{margin})"])
    made = fix(scene, call.source.replace(written, text), caveat=caveat(model, repairs))
    return made and replace(made, stopgap=bool(repairs.outside))


def _where_it_is_given(scene: Scene, call: UserCall, model: ast.expr) -> tuple[UserCall, ast.expr]:
    """The call of the user's helper that only hands this model to the importer, since it may be given others too."""
    helper = next((node for node in call.source.ancestors(call.node) if isinstance(node, ast.FunctionDef)), None)
    if not helper or not isinstance(model, ast.Name):
        return call, model
    uses = [node for node in ast.walk(helper) if isinstance(node, ast.Name) and node.id == model.id]
    callers = list(calls_named(scene.program, helper.name, everywhere=False))
    failed = scene.program.failed
    callers = [c for c in callers if failed and any(c.node in ast.walk(node) for node in failed.nodes)] or callers
    given = callers[0].argument(model.id) if len(uses) == len(callers) == 1 else None
    return (callers[0], given) if given else (call, model)


def caveat(model: SourceModel, repairs: Repairs) -> str | None:
    """What a model gives up by these repairs."""
    sentences = [f"Only the first call is right, since `{name}` is not updated." for name in model.state[:1]]
    if repairs.outside:
        names = ", ".join(f"`{name.replace('`', chr(39))}`" for name in repairs.outside[:3])
        sentences.append(
            f"{names}{' and others' * (len(repairs.outside) > 3)} will run in {model.runtime}, not in TVM. The "
            f"compiled model then needs Python and {model.runtime} at run time, and another process must call "
            "`tvm_nbdebug.enable_stopgaps()` before it loads the library."
        )
    widened = (part for part in model.parts if {part.name, part.kind} & set(repairs.widen))
    if any(kind and kind.dtype == "uint64" for part in widened for kind in map(model.declared, part.inputs)):
        sentences.append("Its uint64 values pass through int64, so they must stay below 2**63.")
    if repairs.shapes:
        sentences.append("The model then takes only inputs of these shapes.")
    return " ".join(sentences) or None
