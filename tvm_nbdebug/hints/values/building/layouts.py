"""Layouts that a pass or a target does not take."""

import ast
import re

from tvm_nbdebug.hints import Evidence, fixes
from tvm_nbdebug.live.edits import fix, with_passes, written_anywhere
from tvm_nbdebug.live.scene import Scene
from tvm_nbdebug.live.source import literal
from tvm_nbdebug.live.user_call import look_up
from tvm_nbdebug.report import Fix

_RELAX_KERNEL_LAYOUTS = {"NHWC": "OHWI", "NCHW": "OIHW", "NWC": "OWI", "NCW": "OIW", "NDHWC": "ODHWI", "NCDHW": "OIDHW"}


@fixes("layout-list-too-short", "argument-type")
def add_kernel_layout(_: Evidence, scene: Scene) -> Fix | None:
    edits = []
    for source, table in written_anywhere(scene, lambda node: isinstance(node, ast.Dict)):
        for key, value in zip(table.keys, table.values, strict=True):
            name, given = look_up(key, {}), look_up(value, {})
            layouts = [given] if isinstance(given, str) else given
            if "conv" in str(name) and isinstance(layouts, list | tuple) and len(layouts) == 1:
                scene.blame(next(iter(scene.graph.operators(name.removeprefix("relax."))), None))
                kernel = _RELAX_KERNEL_LAYOUTS.get(layouts[0])
                pair = [layouts[0], "default" if scene.has_relay else kernel]
                edits.append(source.replace(value, literal(pair)) if kernel else None)
    return fix(scene, *edits)


@fixes("layout-not-implemented")
def convert_layout(evidence: Evidence, scene: Scene) -> Fix | None:
    node, live = scene.culprit, scene.stack[-1]
    if not node or not scene.has_relay or "kernel_layout" not in node.attributes:
        return None
    data, kernel = node.attributes["data_layout"], node.attributes["kernel_layout"]
    statement = live.statement()
    needed = re.match(r"assert kernel_layout == '(\w+)'", ast.unparse(statement)) if statement else None
    for call in scene.calls_named("ConvertLayout"):  # the user asked for this layout: ask for the other
        asked = [n for n in ast.walk(call.node) if isinstance(n, ast.Constant) and n.value == kernel]
        if needed and asked:
            return fix(scene, *(call.source.replace(written, literal(needed[1])) for written in asked))
    channels_first = {3: "NCW", 4: "NCHW", 5: "NCDHW"}.get(len(data))
    layouts = [data, needed[1]] if needed else [channels_first, "default"]
    convert = f"relay.transform.ConvertLayout({literal({node.label: layouts})})"
    return fix(scene, with_passes(scene, "relay.transform.InferType()", convert)) if layouts[0] else None
