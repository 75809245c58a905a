"""The passes that ran and the IR that entered the failing one, within sizes that suit a notebook."""

import difflib
import re
import zlib
from typing import Any

from tvm_nbdebug import dialects
from tvm_nbdebug.dialects.plain import shape_text
from tvm_nbdebug.highlight import highlight
from tvm_nbdebug.live.scene import Scene
from tvm_nbdebug.probe.recording import PassRun
from tvm_nbdebug.report import Code, Pass, Report

MOST_PASSES, MOST_PASSES_WITH_DIFFS = 600, 2000
#: In characters.
LONGEST_IR, MOST_DIFF_TEXT = 24_000, 1_000_000
_NO_BRACKETS = r"[^()]*"
_BRACKETS = rf"{_NO_BRACKETS}(?:\({_NO_BRACKETS}(?:\({_NO_BRACKETS}\){_NO_BRACKETS})*\){_NO_BRACKETS})*"
_DEVICE = re.compile(rf"VirtualDevice\([^()]*target=Target\(id=\w+, kind='(\w+)'{_BRACKETS}\)[^()]*\)")


def add_passes(report: Report, scene: Scene) -> None:
    """The failing call's passes. Under `--passes`, the whole cell's, with what each changed."""
    runs, failed = scene.recording.passes, scene.recording.failed_passes if scene.call else []
    with_diffs = any(run.before is not None for run in runs[:1])
    if not with_diffs:
        runs = [run for run in runs if scene.call and run.started >= scene.call.started]
    limit = MOST_PASSES_WITH_DIFFS if with_diffs else MOST_PASSES
    kept = [run for run in runs[:-limit] if run in failed] + runs[-limit:]
    if len(kept) < len(runs):
        report.notices.append(f"The first {len(runs) - len(kept):,} of {len(runs):,} passes are left out.")
    for run in kept:
        milliseconds = round(((run.ended or run.started) - run.started) * 1000, 2)
        report.passes.append(Pass(run.name, depth=run.depth, ms=milliseconds, failed=run in failed))
    if with_diffs:
        _add_diffs(report, kept)
    elif broken := scene.broken_pass:
        if not (shown := next((run for run in report.passes if run.name == broken.name), None)):
            report.passes.insert(0, shown := Pass(broken.name))
        shown.changed, shown.diff = True, broken.diff or None


def _add_diffs(report: Report, runs: list[PassRun]) -> None:
    texts: dict[int, str] = {}

    def lines(functions: dict[str, Any], names: list[str]) -> list[str]:
        for name in names:
            if name in functions and hash(functions[name]) not in texts:
                texts[hash(functions[name])] = _printed(functions[name])
        return [line for n in names if n in functions for line in [f"# {n}", *texts[hash(functions[n])].split("\n")]]

    room, left_out = MOST_DIFF_TEXT, 0
    for shown, run in zip(reversed(report.passes), reversed(runs), strict=True):
        before, after = run.before, run.after
        if before is None or after is None or run.name == "sequential":
            continue
        names = sorted(name for name in before | after if hash(before.get(name)) != hash(after.get(name)))
        old, new = lines(before, names), lines(after, names)
        if old == new:  # TVM prints a constant by its number
            old, new = _constants(before, after, names)
        shown.changed = old != new
        if shown.changed and room > 0:
            diff = "\n".join(list(difflib.unified_diff(old, new, lineterm=""))[2:])
            room -= len(diff)
            shown.diff = diff if room > 0 else None
        left_out += shown.changed and shown.diff is None
    if left_out:
        report.notices.append(f"The diffs of the first {left_out:,} passes that changed the IR are left out.")


def _constants(before: dict[str, Any], after: dict[str, Any], names: list[str]) -> tuple[list[str], list[str]]:
    """A line for each constant that a pass has changed, as it was and as it is."""
    dialect, old, new = dialects.current(), list[str](), list[str]()
    for name in (n for n in names if n in before and n in after and dialect.is_model(before[n])):
        if not dialect.equal(before[name], after[name]):
            sides = ([node.value for node in _nodes(side[name]) if node.kind == "constant"] for side in (before, after))
            for number, pair in enumerate(zip(*sides, strict=False)):
                if pair[0].tobytes() != pair[1].tobytes():
                    old.append(f"# {name}, constant {number}: {_summary(pair[0])}")
                    new.append(f"# {name}, constant {number}: {_summary(pair[1])}")
    return old, new


def _nodes(function: Any) -> list[Any]:
    graph = dialects.current().graph()
    graph.read(function)
    return graph.nodes


def _summary(array: Any) -> str:
    values = f"from {array.min():.6g} to {array.max():.6g}, checksum {zlib.crc32(array.tobytes()):08x}"
    return f"{shape_text(array.shape)} {array.dtype}, {values}"


def failing_ir(scene: Scene) -> Code | None:
    """The module that entered the failing pass; outside any pass, the one that was given to the build."""
    failed = scene.recording.failed_passes if scene.call else []
    module = failed[-1].module if failed else scene.module
    if not scene.tvm or not isinstance(module, scene.tvm.IRModule):
        return None
    if any(function is None for _, function in module.functions.items()):  # printing that crashes
        return None
    lines = _printed(module).rstrip().split("\n")
    marked = _line_of_culprit(scene, lines)
    first = last = marked or 0
    room = LONGEST_IR - len(lines[first])
    while room > 0 and (first > 0 or last < len(lines) - 1):
        room -= len(lines[first - 1]) + 1 if first > 0 else 0
        room -= len(lines[last + 1]) + 1 if last < len(lines) - 1 else 0
        first, last = max(first - 1, 0), min(last + 1, len(lines) - 1)
    text = "\n".join(lines[first : last + 1])[: 2 * LONGEST_IR]
    language = "python" if re.search(r"^@I\.ir_module", "\n".join(lines[:12]), re.MULTILINE) else "relay"
    code = highlight(text, language, first_line=first + 1, marked=[] if marked is None else [marked + 1])
    code.total_lines = len(lines) if last - first + 1 < len(lines) else None
    return code


def _printed(ir: Any) -> str:
    """Relay prints a whole Target, with its address, wherever a value has a device. The target's kind says as much."""
    return _DEVICE.sub(lambda match: f"VirtualDevice({match[1]})", str(ir))


def _line_of_culprit(scene: Scene, lines: list[str]) -> int | None:
    if not (node := scene.culprit):
        return None
    call = re.compile(rf"(?:^|\s|R\.){re.escape(node.label)}\(")
    found = [index for index, line in enumerate(lines) if call.search(line)]
    peers = scene.graph.operators(node.label)
    if node.shape and (same := [index for index in found if shape_text(node.shape) in lines[index]]):
        found, peers = same, [peer for peer in peers if peer.shape == node.shape]
    if len(found) == len(peers) and node in peers:
        return found[peers.index(node)]
    return found[0] if found and (len(found) == 1 or node.shape) else None
