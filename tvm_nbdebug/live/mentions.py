"""The operator that an error only alludes to: C++ passes and code generators leave no variables to read."""

import re
from collections.abc import Iterator

from tvm_nbdebug.dialects.graph import Node
from tvm_nbdebug.live.scene import Scene
from tvm_nbdebug.report import Report

_NAMES = (
    r"Offending call:\s+R\.([\w.]+)\(",
    r"Op\((?:relax\.)?([\w.]+)\)",
    r"\brelax\.([a-z][\w.]*\w)",
    r"\b(?:tirx?|llvm)\.(\w+)",
    r"registered for ([\w.]*\w)",
    r"\b((?:q?nn|image|vision|dyn)\.\w+)",
    r"\b[Oo]perator:? (\w+)",
)
#: TIR's names for what the graph calls otherwise.
_INTRINSICS = {"pow": "power", "fabs": "abs", "nearbyint": "round", "fmod": "mod"}
_COMPILING = ("graph-pass", "te-compiler", "topi-compute", "topi-schedule", "tir", "codegen")
_INNERMOST_FRAMES = 6


def mentioned_operator(scene: Scene, report: Report) -> Node | None:
    """The operator that the error names. Of several instances, one whose shape is unknown; else the first."""
    found = next(filter(None, _candidates(scene.graph.operators(), report)), [])
    return next((node for node in found if node.shape is None), next(iter(found), None))


def operator_of_kernel(name: str, operators: list[Node]) -> Node | None:
    """TVM names a kernel after its operators. None if it has several, since any of them may be meant."""
    found = _spelt_in(name, operators)
    rest = name.replace(found[0].label.rpartition(".")[2], "", 1) if found else ""
    return found[0] if found and not _spelt_in(rest, operators) else None


def _candidates(operators: list[Node], report: Report) -> Iterator[list[Node]]:
    """The operators that each clue points to, the surest clue first."""
    message = report.error.message[:4000] if report.error else ""
    if "diagnostic render" in message:  # Relay printed the reason instead
        message = report.output[-4000:]
    if "negative" in message:
        yield [n for n in operators if any(isinstance(size, int) and size < 0 for size in n.shape or ())]
    names = {_INTRINSICS.get(name, name) for pattern in _NAMES for name in re.findall(pattern, message)}
    yield [node for node in operators if node.label in names]
    if report.layer not in _COMPILING or "is not enabled" in message:  # a missing backend is no operator's fault
        return
    if dtype := re.search(r"Cannot convert type ([a-z]+\d+)", message):
        yield [node for node in operators if dtype[1] in (node.dtype, *(source.dtype for source in node.inputs))]
    for kernel in re.findall(r"fused_(\w+)", message):
        yield _spelt_in(kernel, operators)
    for frame in reversed([frame for frame in report.frames if not frame.plumbing][-_INNERMOST_FRAMES:]):
        if frame.layer not in ("user", "tir", "codegen"):  # there, "Add" is any addition inside a kernel
            yield _spelt_in(frame.function.partition("(")[0], operators)
    if len(operators) == 1 and report.layer not in ("graph-pass", "te-compiler"):
        yield operators


def _spelt_in(identifier: str, operators: list[Node]) -> list[Node]:
    """The operators with the longest name that is whole words of an identifier such as "QnnConv2DCanonicalize"."""
    words = [word.lower() for word in re.findall(r"[A-Z]?[a-z]+|\d[dD]|[A-Z]+(?![a-z])", identifier)]
    runs = {"".join(words[start : start + length]) for start in range(len(words)) for length in range(1, 6)}
    spelling = {node: node.label.rpartition(".")[2].replace("_", "") for node in operators}
    longest = max((name for name in spelling.values() if name in runs), key=len, default=None)
    return [node for node in operators if spelling[node] == longest]
