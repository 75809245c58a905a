"""The layer of each frame, and of the failure (docs/layers.md)."""

import re

from tvm_nbdebug.plugins import load_plugins
from tvm_nbdebug.report import Error, Frame, Report
from tvm_nbdebug.trace import layer_tables
from tvm_nbdebug.trace.formats.crashes import is_signal
from tvm_nbdebug.trace.libraries import is_library
from tvm_nbdebug.trace.places import is_tvm_frame, place_of, register_layer

__all__ = ["assign_layers", "concerns_tvm", "is_tvm_frame", "register_layer", "runs_passes"]

#: Layers that say that TVM was called, but not which of its stages was at work.
_VAGUE = {"user", "other", "driver", "ir"}
#: For a layer, the callers that use it as a library and so answer for its failures.
_CLIENTS = {
    "ir": {"frontend", "script", "type-inference", "graph-pass", "te-compiler", "topi-compute", "topi-schedule", "tir"}
    | {"tuning", "codegen", "target"},
    "tir": {"topi-compute", "topi-schedule", "type-inference"},
    "graph-pass": {"type-inference"},
    "tuning": {"topi-compute", "topi-schedule"},
    "topi-compute": {"topi-schedule", "type-inference"},
}
#: The stages after parsing.
_COMPILING = {"graph-pass", "tir", "codegen"}
_SCRIPT_LINE = re.compile(r"(?m)^ *--> .*(\.py|<\w[^>]*>):\d+")
_PASS_MANAGER = re.compile(r"\bir[/\\]transform\.(py|cc)$")
_TVM_CLASSES = {"TVMError", "InternalError", "DiagnosticError", "ScheduleError"}
_TVM_WORDS = re.compile(
    r"""(?:module|from|named|class|object) ['"](?:tvm|nnvm|topi|tvm_ffi)\b|\btvm(?:\.(?:[a-z_]+\.)+[A-Z]|::)"""
    r"|\b(?:TVM|NNVM|RPC|Schedule|Diagnostic)Error\b|libtvm|MeasureResult\(|InternalError: Check failed"
)


def assign_layers(report: Report) -> None:
    """Set each frame's `layer` and `plumbing`, and the report's `layer` and `failing_frame`."""
    load_plugins()
    for frames in (report.frames, *(cause.frames for cause in report.causes)):
        _label(report, frames)
    if report.error:
        report.failing_frame = _failing_frame(report.frames)
        report.layer = _failing_layer(report, report.error)


def concerns_tvm(report: Report) -> bool:
    """Whether the failure passed through TVM's code or names TVM's API."""
    parts: list[tuple[Error | None, list[Frame]]] = [(report.error, report.frames)]
    parts += [(cause.error, cause.frames) for cause in report.causes]
    return any(any(map(is_tvm_frame, frames)) or (error and _names_tvm(error)) for error, frames in parts)


def _names_tvm(error: Error) -> bool:
    return bool(_TVM_WORDS.search(f"{error.type}: {error.message[:5000]}")) or _throw_site(error) is not None


def _place(report: Report, frame: Frame) -> str:
    """A live report's files are on this machine, so a library is known as one wherever it is installed."""
    place = place_of(frame)
    is_local = report.origin == "live" and frame.language == "python"
    return "other" if place == "user" and is_local and frame.file and is_library(frame.file) else place


def _label(report: Report, frames: list[Frame]) -> None:
    caller = called = "other"
    for frame in frames:
        place = _place(report, frame)
        frame.plumbing = place in (layer_tables.BRIDGE, layer_tables.HELPER)
        frame.layer = "ffi" if place == layer_tables.BRIDGE else _working_for(caller, place)
        # TVM's pass manager, or a visitor or container, called directly.
        called = "ir" if not frame.plumbing else "graph-pass" if runs_passes(frame) else called
        if frame.plumbing and frame.layer == "user":
            frame.layer = called if frame.language == "native" or is_tvm_frame(frame) else "other"
        if not frame.plumbing:
            caller = frame.layer


def runs_passes(frame: Frame) -> bool:
    return bool(_PASS_MANAGER.search(frame.file or ""))


def _working_for(caller: str, place: str) -> str:
    return caller if place == layer_tables.HELPER or caller in _CLIENTS.get(place, ()) else place


def _failing_frame(frames: list[Frame]) -> int | None:
    """The innermost frame that says something. Another library fails on behalf of whoever called it."""
    inward = range(len(frames))
    return max(inward, key=lambda i: (not frames[i].plumbing, frames[i].layer != "other", i), default=None)


def _throw_site(error: Error) -> str | None:
    """The place of the C++ file that raised the error, if that file is TVM's."""
    site = Frame("native", "", (error.raised_at or "").rpartition(":")[0])
    return place_of(site) if is_tvm_frame(site) else None


def _failing_layer(report: Report, error: Error) -> str:
    """A few messages decide alone. Otherwise the frames do; where they are vague, the pass, and then any message."""
    if _is_parser_diagnostic(report, error):
        return "script"
    if decided := layer_tables.look_up(layer_tables.DECISIVE_MESSAGES, error.message[:2000]):
        return decided
    layer = _layer_from_frames(report, error)
    if layer not in _VAGUE or _raised_by_user(report, error):
        return layer
    if report.failed_pass and (by_pass := layer_tables.look_up(layer_tables.PASSES, report.failed_pass)):
        return by_pass
    errors = [error, *(cause.error for cause in report.causes)]
    texts = [*(f"{each.type}: {each.message[:5000]}" for each in errors), report.output[-5000:]]
    by_message = next(filter(None, (layer_tables.look_up(layer_tables.MESSAGES, text) for text in texts)), None)
    if by_message and (layer != "ir" or by_message in ("type-inference", "script")):
        return by_message
    return _layer_called(report, error, layer) or layer


def _is_parser_diagnostic(report: Report, error: Error) -> bool:
    """The parser reports whatever stopped it at a line of the script. TileLang adds such a line to a pass's error."""
    layers = {frame.layer for frame in report.frames}
    is_later = report.failed_pass or _COMPILING & {*layers, _throw_site(error)}
    return bool(_SCRIPT_LINE.search(error.message[:2000])) and ("script" in layers or not is_later)


def _raised_by_user(report: Report, error: Error) -> bool:
    from_below = error.raised_at or error.type in _TVM_CLASSES or _is_crash(report, error)
    return bool(report.frames) and _place(report, report.frames[-1]) == "user" and not from_below


def _is_crash(report: Report, error: Error) -> bool:
    return report.origin == "crash" or is_signal(error)


def _layer_called(report: Report, error: Error, layer: str) -> str | None:
    """What the failing frame was calling, when all that follows it is plumbing."""
    if report.failing_frame is None:
        return None
    failing, *below = report.frames[report.failing_frame :]
    called = next((frame for frame in below if frame.language == "python"), None)
    if called and runs_passes(called):
        return "tir" if re.search(r"[/\\]tirx?[/\\]", failing.file or "") else "graph-pass"
    # The compiler is reached through its Python wrappers. What a program calls directly is a built function.
    directly = (
        called.layer == "ffi" and called.function.strip("_").endswith("call") if called else _is_crash(report, error)
    )
    if not (directly and layer in ("user", "other") and error.message):
        return None
    return "graph-pass" if any(map(runs_passes, report.frames)) else "runtime"


def _layer_from_frames(report: Report, error: Error) -> str:
    failing = None if report.failing_frame is None else report.frames[report.failing_frame]
    layer = failing.layer if failing and not failing.plumbing else "other"
    site = _throw_site(error)
    if site == layer_tables.BRIDGE:
        return "ffi" if "packed_func.h" in (error.raised_at or "") else layer
    # A name says more than a file: one source file holds an operator's constructor, type rule and compute.
    named = failing and failing.language == "native" and layer not in _VAGUE
    return layer if site is None or (named and site == "type-inference") else _working_for(layer, site)
