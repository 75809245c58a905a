"""The words that every view uses for a report's parts. labextension/src/model/wording.ts is its twin."""

import re

from tvm_nbdebug.render import timings
from tvm_nbdebug.render.diffs import changing_passes
from tvm_nbdebug.render.places import check_place
from tvm_nbdebug.report import (
    LAYER_TITLES,
    Error,
    Fix,
    Frame,
    GraphNode,
    Hint,
    MemoryFault,
    Pass,
    Reduced,
    Report,
    Tensor,
)

_FAULTS = {"user": "In your program", "tvm": "TVM defect", "environment": "In your setup"}
_FIX_STATUSES = {
    "suggested": "not verified",
    "runs": "verified: it runs",
    "matches": "verified: its output matches",
    "failed": "failed when tried",
}
NO_DIFF = "The fix is a cell of the author's own code, so it is left out here."
GRAPH_MARKS = {"failing": "fails here", "origin": "bad value starts here"}

#: Control codes, the marks that reorder text, and the lone surrogates that UTF-8 cannot hold.
_INVISIBLE = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_MEMORY_FAULTS = {
    "out-of-bounds": "Out-of-bounds access to",
    "race": "Race on",
    "uninitialised": "Uninitialised read of",
}


def visible(text: str) -> str:
    """Text with the characters that a terminal or a browser would act on spelled out."""
    if text.isprintable():
        return text
    return _INVISIBLE.sub(lambda match: ascii(match[0])[1:-1], text.replace("\r\n", "\n"))


def code_spans(text: str) -> list[tuple[str, bool]]:
    """A hint's text as (part, whether backticks marked it as code)."""
    return [(part, index % 2 == 1) for index, part in enumerate(re.split(r"`([^`\n]+)`", text)) if part]


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}" if number == 1 else f"{number:,} {noun}{'es' if noun.endswith('s') else 's'}"


def duration(ms: float) -> str:
    if ms >= 1000:
        return f"{ms / 1000:.1f} s"
    return f"{ms:.0f} ms" if ms >= 10 else f"{ms:.1f} ms"


def layer_title(layer: str) -> str:
    return LAYER_TITLES.get(layer, layer)


def error_name(error: Error) -> str:
    return error.type or "Error"


def has_diffs(passes: list[Pass]) -> bool:
    return any(run.changed is not None for run in passes)


def pass_totals(passes: list[Pass]) -> str:
    """Such as "214 passes, 31 changed the IR"."""
    return count(len(passes), "pass") + _changes(passes)


def passes_title(passes: list[Pass]) -> str:
    return f"Passes ({len(passes):,} in all{_changes(passes)})"


def _changes(passes: list[Pass]) -> str:
    return f", {len(changing_passes(passes)):,} changed the IR" if has_diffs(passes) else ""


def headline(report: Report) -> str:
    """Such as "ValueError in TOPI schedule", or for a cell that worked, what there is to say about it."""
    comparison = report.comparison
    layer = {"user": "your code", "other": ""}.get(report.layer or "", layer_title(report.layer or ""))
    if faults := memory_faults(report):
        more = f", and {count(len(faults) - 1, 'more fault')}" if faults[1:] else ""
        return fault_title(faults[0]) + (faults[0].kernel and f" in {faults[0].kernel}") + more
    if comparison and comparison.verdict == "differs":
        return "Wrong numbers" + (layer and f" from {layer}") + _first_difference(report)
    if report.error and report.in_tuning_trials:
        return "Tuning went on, but trials failed" + (f" with {report.error.type}" if report.error.type else "")
    if report.error:
        return error_name(report.error) + (layer and f" in {layer}")
    if report.failed and report.hints:
        return report.hints[0].title.replace("`", "")
    if comparison and comparison.verdict == "agrees":
        return f"The numbers agree with {comparison.reference}"
    if comparison and comparison.faults is not None:
        return "No memory fault was found, and the numbers were not checked"
    if comparison:
        return "The numbers were not checked" + (comparison.summary and f": {comparison.summary}")
    if report.profile:
        return timings.headline(report.profile)
    news = [hint.title for hint in report.hints] + [pass_totals(report.passes)] * has_diffs(report.passes)
    return " · ".join(news) or "The cell ran without an error"


def memory_faults(report: Report) -> list[MemoryFault]:
    return (report.comparison and report.comparison.faults) or []


def fault_title(fault: MemoryFault) -> str:
    return f"{_MEMORY_FAULTS[fault.kind]} {fault.buffer}"


def _first_difference(report: Report) -> str:
    operator = report.operator and report.operator.name
    if report.failed_pass:
        return f": {report.failed_pass} changes the result" + (f" of {operator}" if operator else "")
    return f": {operator} is the first to differ" if operator else ""


def notices(report: Report) -> list[str]:
    repeats = [f"The log holds this failure {report.occurrences:,} times."] if report.occurrences > 1 else []
    return [*report.notices, *repeats]


def facts(report: Report) -> list[tuple[str, str]]:
    """The labelled values that say where a failure happened."""
    operator = report.operator
    pairs = [
        ("Operator", operator and named(operator.name, operator.model_name)),
        ("Inputs", operator and "  ·  ".join(map(tensor_text, operator.inputs))),
        ("Target", report.target),
        ("Threads", str(report.profile.threads or "") if report.profile else None),
        ("Pass", report.failed_pass),
        ("Reference", report.comparison and report.comparison.reference),
        ("Raised at", check_place(report.error)),
    ]
    return [(label, value) for label, value in pairs if value]


def environment(report: Report) -> tuple[list[tuple[str, str]], list[tuple[str, str]]]:
    """The versions, TVM's first, and the build flags. They are sorted because a saved notebook forgets their order."""
    pairs = sorted(report.environment.items(), key=lambda pair: (pair[0] != "tvm", pair))
    flags = [pair for pair in pairs if pair[0].startswith("USE_")]
    return [pair for pair in pairs if not pair[0].startswith("USE_")], flags


def user_lines(report: Report) -> list[tuple[str, Frame]]:
    """The user's line that failed or whose run was compared, and the one that made the operator, if another."""
    failed = next((frame for frame in reversed(report.frames) if frame.layer == "user"), None)
    made = report.operator and report.operator.made_at
    if made and failed and (made.file, made.cell, made.line) == (failed.file, failed.cell, failed.line):
        made = None
    lines = [("Made at", made), ("Failed at" if report.error else "Ran at", failed)]
    return [(label, frame) for label, frame in lines if frame]


def tensor_text(tensor: Tensor) -> str:
    """Such as "data x (1, 32, 32, 16) float32 NHWC"."""
    sizes = tensor.shape
    shape = None if sizes is None else f"({', '.join(map(str, sizes))}{',' * (len(sizes) == 1)})"
    name = None if tensor.name in (None, tensor.role) else f"“{tensor.name}”"
    return " ".join(filter(None, [tensor.role, name, shape, tensor.dtype, tensor.layout]))


def named(what: str, name: str | None) -> str:
    return f"{what} “{name}”" if name else what


def node_text(node: GraphNode) -> str:
    return named(node.label, node.name)


def has_finding(report: Report) -> bool:
    """Whether the first hint is the conclusion of Investigate or Compare."""
    return any(hint.id == "finding" for hint in report.hints[:1])


def comparison_summary(report: Report) -> str:
    """Nothing where the finding says it again."""
    summary = report.comparison.summary if report.comparison else ""
    return "" if has_finding(report) and summary in report.hints[0].explanation else summary


def hint_kind(report: Report, index: int) -> str:
    number = index + 1 - has_finding(report)
    if number == 0:
        return "Finding"
    if not report.failed:
        return "Note"
    return f"Hint {number}" if number > 1 else "Hint"


def hint_tags(hint: Hint) -> list[str]:
    return [*([_FAULTS[hint.fault]] if hint.fault in _FAULTS else []), f"{hint.confidence} confidence"]


def hint_byline(hint: Hint) -> str:
    """Its tags, and a rule's id, which `tvm-nbdebug hints` takes."""
    return " · ".join([*hint_tags(hint), *[hint.id] * (hint.id != "finding")])


def fix_of(hint: Hint) -> Fix | None:
    return hint.fix or hint.edit


def fix_title(fix: Fix) -> str:
    return f"Fix ({_FIX_STATUSES[fix.status]})"


def fix_tags(fix: Fix) -> list[str]:
    """What to know before running it."""
    faster = [f"{timings.times(fix.speedup)} faster"] if fix.speedup else []
    return faster + ["changes the results"] * fix.alters_results + ["stopgap: runs partly outside TVM"] * fix.stopgap


def fix_remarks(fix: Fix) -> list[str]:
    rebinds = fix.rebinds and f"Running it rebinds {', '.join(f'`{name}`' for name in fix.rebinds)}."
    return [remark for remark in (fix.caveat, fix.outcome, rebinds) if remark]


def reduced_title(reduced: Reduced) -> str:
    if reduced.original_operators == reduced.operators:
        return f"Reproducer ({count(reduced.operators, 'operator')})"
    origin = "" if reduced.original_operators is None else f" from {reduced.original_operators:,}"
    return f"Reduced{origin} to {count(reduced.operators, 'operator')}"


def cause_title(error: Error) -> str:
    first_line = error.message.strip().partition("\n")[0]
    return f"{error_name(error)}: {first_line}" if first_line else error_name(error)
