"""Edits to where an input, a weight or a layer is declared."""

import ast
from collections.abc import Iterator

from tvm_nbdebug.dialects.graph import Node
from tvm_nbdebug.dialects.literal import literal
from tvm_nbdebug.dialects.vocabulary import vocabulary
from tvm_nbdebug.live.scene import Scene
from tvm_nbdebug.usercode.names import look_up
from tvm_nbdebug.usercode.source import Edit, Source
from tvm_nbdebug.usercode.user_call import UserCall

_LAYERS = ("Linear", "Conv1D", "Conv2D", "Conv3D", "ConvTranspose1D", "LayerNorm", "RMSNorm")


def redeclare(scene: Scene, node: Node, field: str, value: object) -> Edit | None:
    """Change an input's "shape" or "dtype": in `relay.var`, `relax.Var`, TVMScript or an export spec."""
    if node.kind != "input":
        return None
    if vocabulary().dialect == "relay":
        call = scene.made_by(node)
        return call.set(field, literal(value)) if call and not call.argument("type_annotation") else None
    types = list(_written_types(scene, str(node.name)))
    latest = [call for call in types if call.source is types[0].source]
    if len(latest) != 1:
        return None
    written = latest[0].argument(field) or latest[0].argument(("shape", "dtype").index(field))
    return latest[0].source.replace(written, literal(value)) if written else None


def resize_weight(scene: Scene, weight: Node, axis: int, size: int) -> Edit | None:
    """Make a weight take `size` features: in its own declaration, or in that of the one `nn` layer of its old width."""
    if not weight.shape or not (leaf := weight.leaf):
        return None
    shape = list(weight.shape)
    old, shape[axis] = shape[axis], size
    if leaf is weight and (edit := redeclare(scene, weight, "shape", tuple(shape))):
        return edit
    kind = "Norm" if len(shape) == 1 else "Linear" if len(shape) == 2 else "Conv"
    calls = scene.calls_named(*(name for name in _LAYERS if kind in name))
    widths = [(call.source, written) for call in calls if (written := call.argument(0))]
    widths = [(source, written) for source, written in widths if look_up(written, {}) == old]
    return widths[0][0].replace(widths[0][1], str(size)) if len(widths) == 1 else None


def _written_types(scene: Scene, name: str) -> Iterator[UserCall]:
    """Each `Tensor(shape, dtype)` that is given to this name, the latest cell first."""
    for source in reversed(scene.program.sources):
        for written in _annotations(source, name) if name in source.text else ():
            is_type = isinstance(written, ast.Call) and "Tensor" in ast.unparse(written.func)
            if is_type and isinstance(written, ast.Call) and scene.program.leads_here(source, written):
                yield UserCall(source, written, None)


def _annotations(source: Source, name: str) -> Iterator[ast.expr | None]:
    for node in ast.walk(source.tree):
        match node:
            case ast.arg(given, annotation) | ast.Call(args=[ast.Constant(given), annotation]) if given == name:
                yield annotation
            case ast.Dict(keys, values):
                yield from (value for key, value in zip(keys, values, strict=True) if look_up(key, {}) == name)
