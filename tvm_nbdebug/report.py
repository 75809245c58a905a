"""The report: one plain-data value that holds everything a view shows.

It is saved inside users' notebooks, so it is a stored format (docs/report-format.md). Fields declared after `KW_ONLY`
are details: the JSON leaves them out while they hold their default, and a reader must not need them.
"""

import dataclasses
import secrets
import types
from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass, field
from functools import cache
from typing import Any, Literal, Union, get_args, get_origin, get_type_hints

VERSION = 1
MIME_TYPE = "application/vnd.tvm-nbdebug.report+json"

LAYER_TITLES = {
    "user": "Your code",
    "driver": "Build driver",
    "frontend": "Model importer",
    "script": "TVMScript",
    "ir": "IR construction",
    "type-inference": "Type inference",
    "graph-pass": "Graph pass",
    "te-compiler": "TE compiler",
    "topi-compute": "TOPI compute",
    "topi-schedule": "TOPI schedule",
    "tuning": "Tuning",
    "tir": "TIR",
    "target": "Target",
    "codegen": "Code generation",
    "runtime": "Runtime",
    "rpc": "RPC",
    "ffi": "FFI",
    "other": "Other",
}

Confidence = Literal["high", "medium", "low"]
Fault = Literal["user", "tvm", "environment", "unknown"]
FaultKind = Literal["out-of-bounds", "race", "uninitialised"]
FixStatus = Literal["suggested", "runs", "matches", "failed"]
Result = Literal["works", "agrees", "differs", "fails", "other-error", "timed-out", "invalid"]
Verdict = Literal["agrees", "differs", "unchecked"]


class ReportError(ValueError):
    """JSON that is not a report which this release can open."""


@dataclass
class Code:
    """Lines of source or IR, with their highlighting."""

    text: str
    language: str
    _: KW_ONLY
    first_line: int = 1
    #: Numbers of the lines to emphasise, counted as `first_line` is.
    marked: list[int] = field(default_factory=list)
    #: Space-separated runs that cover `text`: a length in code points, then a Pygments class or none ("3k 1 4nf").
    tokens: str = ""
    #: Lines of the whole, when `text` is only a part of it and a reader would not expect that.
    total_lines: int | None = None


@dataclass
class Error:
    """A class name (None if a paste lost it) and TVM's message without its frames."""

    type: str | None
    message: str
    _: KW_ONLY
    #: "file:line" of the C++ check that failed. TVM prints it apart from the frames, and also when it has none.
    raised_at: str | None = None


@dataclass
class Frame:
    """One call. A native frame's `function` is its short name and `signature` the name as printed."""

    language: Literal["python", "native"]
    function: str
    file: str | None = None
    line: int | None = None
    layer: str = "other"
    _: KW_ONLY
    signature: str | None = None
    library: str | None = None
    #: Says nothing about the failure (PackedFunc, VisitExpr, vtables), so views fold it.
    plumbing: bool = False
    source: Code | None = None
    locals: dict[str, str] | None = None
    #: For a frame in a notebook cell: its execution count, and the frontend's id for it.
    cell: int | None = None
    cell_id: str | None = None
    #: How many lines of that cell read as this one does, and which of them it is, counted from 1.
    copies: int = 1
    nth: int = 1


@dataclass
class Cause:
    """Another error, chained to the report's own or printed with it."""

    error: Error
    frames: list[Frame] = field(default_factory=list)


@dataclass
class Tensor:
    """An operator's input. `role` is the parameter ("data"), and `name` what the user called the value."""

    role: str
    _: KW_ONLY
    name: str | None = None
    #: A symbolic size is a string. None when the shape is unknown.
    shape: list[int | str] | None = None
    dtype: str | None = None
    layout: str | None = None


@dataclass
class GraphNode:
    """An operator or input near the failure. `type` labels its outgoing edges."""

    label: str
    _: KW_ONLY
    name: str | None = None
    type: str | None = None
    #: Indices of earlier nodes.
    inputs: list[int] = field(default_factory=list)
    #: "failing" is the report's operator; "origin" is where its bad value came from.
    mark: Literal["failing", "origin"] | None = None


@dataclass
class Operator:
    """The operator instance that failed."""

    name: str
    _: KW_ONLY
    inputs: list[Tensor] = field(default_factory=list)
    attributes: dict[str, str] = field(default_factory=dict)
    #: Its name in the user's terms: an ONNX node, a weight or an nn.Module path.
    model_name: str | None = None
    #: The user's line that made it.
    made_at: Frame | None = None
    #: The few operators around it, producers first.
    graph: list[GraphNode] = field(default_factory=list)


@dataclass
class CellEdit:
    """Whole lines of a notebook cell, as its editor shows them, and the lines to put in their place."""

    cell: int
    old: list[str]
    new: list[str]
    _: KW_ONLY
    cell_id: str | None = None
    #: How often the cell holds the old lines, and which of those places is meant, counted from 1.
    copies: int = 1
    nth: int = 1


@dataclass
class Fix:
    """A cell that, run next in the same kernel, finishes what the failed cell meant to do."""

    code: str
    status: FixStatus = "suggested"
    _: KW_ONLY
    #: How the fix changes the work (another target, no offload), when it does.
    caveat: str | None = None
    #: What verification saw: the comparison made, or the new error and what is left to do.
    outcome: str | None = None
    #: The edit to make at the user's lines, as a unified diff. Hunk headers end in the place ("@@ -5 +5 @@ Cell [3]").
    diff: str | None = None
    #: The variables that exist now and that running it gives new values.
    rebinds: list[str] = field(default_factory=list)
    #: It is meant to give other results than the failed program asked for. `caveat` says how.
    alters_results: bool = False
    #: It runs part of the model outside TVM.
    stopgap: bool = False
    #: The measured time of a run before, over the time after.
    speedup: float | None = None
    #: The edit of `diff`, for a frontend to make. Empty if any of it is outside the notebook's cells.
    cell_edits: list[CellEdit] = field(default_factory=list)
    #: The execution counts of the cells to run again once that edit is made, in order.
    rerun: list[int] = field(default_factory=list)


@dataclass
class Hint:
    """One cause. `explanation` is plain text in which `backticks` mark code."""

    id: str
    family: str
    title: str
    explanation: str
    confidence: Confidence
    fix: Fix | None = None
    _: KW_ONLY
    fault: Fault = "unknown"
    #: Rows of cells; the first row is the header.
    table: list[list[str]] = field(default_factory=list)
    #: Index into the report's frames: views repeat the hint there.
    frame: int | None = None
    #: In place of a fix, where running one could lose something: its edit alone, with no `code`. `outcome` says why.
    edit: Fix | None = None
    #: The last sentences of `explanation`, by the trial that each advises. A trial that disproves one removes it.
    to_try: dict[str, str] = field(default_factory=dict)


@dataclass
class Pass:
    """One run of a pass. Passes are listed in starting order; `depth` gives the nesting."""

    name: str
    _: KW_ONLY
    depth: int = 0
    ms: float = 0.0
    #: On the chain of passes that were still running at the failure.
    failed: bool = False
    #: Whether it changed the IR; None unless `--passes` recorded that.
    changed: bool | None = None
    #: A unified diff. None for a changed pass means that the size cap left it out.
    diff: str | None = None


@dataclass
class Reduced:
    """An operator count, and a script that fails the same way on its own."""

    operators: int
    code: str
    _: KW_ONLY
    original_operators: int | None = None


@dataclass
class Experiment:
    """One trial of a search: what was changed, in plain text with `backticks`, and how that ended.

    "fails" is the report's own failure or crash again. "agrees" and "differs" are said where outputs were compared.
    """

    change: str
    outcome: Result
    _: KW_ONLY
    #: The other error, the size of the difference, or why the candidate was invalid.
    detail: str | None = None
    seconds: float = 0.0


@dataclass
class OperatorGap:
    """How far one operator's output is from the reference's."""

    operator: str
    verdict: Verdict
    _: KW_ONLY
    model_name: str | None = None
    #: The largest difference, as a share of the reference's largest value. None where `detail` says why there is none.
    error: float | None = None
    detail: str | None = None
    made_at: Frame | None = None


@dataclass
class Element:
    """One element that differs. Its values are text, because JSON has no NaN."""

    index: list[int]
    expected: str
    actual: str


@dataclass
class MemoryFault:
    """A kernel's wrong access to a buffer. `line` is in the user's cell or file, and None where it is not known."""

    kind: FaultKind
    buffer: str
    line: int | None = None
    _: KW_ONLY
    kernel: str = ""
    #: One sentence, with `backticks`: the element, and the iteration or the threads that touch it.
    detail: str = ""
    index: list[int] = field(default_factory=list)
    shape: list[int] = field(default_factory=list)
    #: That line with its source, and for a race that of the other access, if it is another.
    frames: list[Frame] = field(default_factory=list)


@dataclass
class Comparison:
    """A run's numbers against a reference. It holds summaries, never tensors."""

    verdict: Verdict
    #: Such as "ONNX Runtime 1.23".
    reference: str
    _: KW_ONLY
    #: One sentence: what agrees, what differs first and by how much, or why nothing could be checked.
    summary: str = ""
    #: In the model's order.
    operators: list[OperatorGap] = field(default_factory=list)
    #: Of the first operator that differs, or else of the outputs.
    worst: list[Element] = field(default_factory=list)
    #: None where no kernel was checked. A kernel that has one has no right result, so the verdict is "differs".
    faults: list[MemoryFault] | None = None


@dataclass
class KernelTime:
    """A kernel's part of one run. `operators` are in the model's own terms, such as "MatMul /layer.0/dense"."""

    name: str
    operators: list[str]
    #: Of all its calls.
    seconds: float
    calls: int
    _: KW_ONLY
    #: The multiplications and additions of its products and convolutions, in all its calls.
    operations: float | None = None
    #: The source framework's time for the same nodes.
    reference_seconds: float | None = None
    #: What the build shows of why it is slow, in a few words each.
    reasons: list[str] = field(default_factory=list)
    made_at: Frame | None = None
    #: Its TIR, for the slowest kernels.
    ir: Code | None = None


@dataclass
class Profile:
    """The time of one run, beside that of the source framework, such as "ONNX Runtime 1.23", with the same threads."""

    seconds: float
    reference: str | None
    reference_seconds: float | None
    #: Slowest first.
    kernels: list[KernelTime]
    _: KW_ONLY
    #: None on a device.
    threads: int | None = None


@dataclass
class Report:
    """A failure. The report of a cell that worked (`--passes`, warnings, a comparison) has no `error`."""

    error: Error | None
    layer: str | None = None
    #: Outermost first.
    frames: list[Frame] = field(default_factory=list)
    causes: list[Cause] = field(default_factory=list)
    failed_pass: str | None = None
    operator: Operator | None = None
    hints: list[Hint] = field(default_factory=list)
    reduced: Reduced | None = None
    id: str = field(default_factory=lambda: secrets.token_hex(4))
    version: int = VERSION
    _: KW_ONLY
    #: "live" and "crash" reports come from a running program, and "log" reports from text.
    origin: Literal["live", "crash", "log"] = "log"
    #: The kernel that made the report kept what Verify and Reduce need.
    replayable: bool = False
    #: Index into `frames` of the frame where the failure arose.
    failing_frame: int | None = None
    target: str | None = None
    passes: list[Pass] = field(default_factory=list)
    #: The IR that entered the failing pass, with the failing operator's line marked.
    ir: Code | None = None
    #: What TVM wrote to its native stderr.
    output: str = ""
    #: The traceback as Python, or the log, gave it.
    traceback: str = ""
    #: Versions under "tvm", "python", "platform" and package names, and TVM's `USE_*` build flags.
    environment: dict[str, str] = field(default_factory=dict)
    #: What the reader should know about this report: that the log is cut, what a cap left out.
    notices: list[str] = field(default_factory=list)
    #: How often a log repeats this failure.
    occurrences: int = 1
    #: What Investigate and Compare tried, in order.
    experiments: list[Experiment] = field(default_factory=list)
    comparison: Comparison | None = None
    profile: Profile | None = None
    #: The error ended only some trials of a tuning run, and the program went on.
    in_tuning_trials: bool = False
    #: For a failure that is only too long a wait: the seconds for which its pass, build or run had gone on.
    stopped_after: float | None = None

    @property
    def failed(self) -> bool:
        """Whether it tells of an error, of wrong numbers, or of another fault that a comparison has found.

        Any other report is a note.
        """
        return self.is_wrong or bool(self.comparison and self.layer)

    @property
    def is_wrong(self) -> bool:
        """Whether it has an error, a difference or a memory fault, which a search can reproduce."""
        comparison = self.comparison
        return bool(self.error or (comparison and (comparison.verdict == "differs" or comparison.faults)))

    def to_json(self) -> dict[str, Any]:
        """The report as JSON-ready data."""
        data: dict[str, Any] = _encode(self)
        return data

    @classmethod
    def from_json(cls, data: object) -> "Report":
        """Open a stored report, or raise `ReportError` to say what is wrong with it."""
        version = data.get("version") if isinstance(data, dict) else None
        if not isinstance(version, int):
            raise ReportError("this is not a tvm_nbdebug report: it has no format version")
        if version > VERSION:
            raise ReportError(f"this report has format version {version}; upgrade tvm_nbdebug to open it")
        report: Report = _decode(cls, data, "report")
        return report


@cache
def _omitted_defaults(kind: Any) -> dict[str, object]:
    details = (f for f in dataclasses.fields(kind) if f.kw_only)
    return {f.name: f.default_factory() if callable(f.default_factory) else f.default for f in details}


def _encode(value: Any) -> Any:
    if isinstance(value, list):
        return [_encode(item) for item in value]
    if not dataclasses.is_dataclass(value):
        return value
    kind: Any = type(value)
    defaults = _omitted_defaults(kind)
    return {key: _encode(item) for key, item in vars(value).items() if key not in defaults or item != defaults[key]}


_field_types: Callable[..., dict[str, Any]] = cache(get_type_hints)


def _decode(kind: Any, value: Any, path: str) -> Any:
    origin, options = get_origin(kind), get_args(kind)
    if origin in (Union, types.UnionType):
        return value if type(value) in options else _decode(options[0], value, path)
    if origin is list and isinstance(value, list):
        return [_decode(options[0], item, f"{path}[{index}]") for index, item in enumerate(value)]
    if origin is dict and isinstance(value, dict):
        return {key: _decode(options[1], item, f"{path}.{key}") for key, item in value.items()}
    if isinstance(kind, type) and dataclasses.is_dataclass(kind) and isinstance(value, dict):
        return _decode_fields(kind, value, path)
    # JavaScript writes 2.0 as 2 when it saves a notebook.
    if type(value) is kind or (kind is float and type(value) is int) or (origin is Literal and value in options):
        return value
    raise ReportError(f"{path} holds an unexpected value: {value!r:.60}")


def _decode_fields(kind: type, value: dict[str, Any], path: str) -> Any:
    fields = dataclasses.fields(kind)
    for f in fields:
        if f.name not in value and f.default is f.default_factory is dataclasses.MISSING:
            raise ReportError(f"{path} has no {f.name}")
    hints = _field_types(kind)
    return kind(
        **{f.name: _decode(hints[f.name], value[f.name], f"{path}.{f.name}") for f in fields if f.name in value}
    )
