"""One printed exception: its frames, and the errors nested in it."""

import re
import textwrap
from dataclasses import dataclass, field, replace

from tvm_nbdebug.report import Cause, Code, Error, Frame
from tvm_nbdebug.trace.excerpt import Ends, join_ends, shorten
from tvm_nbdebug.trace.tokens import Chain, ErrorLine, FrameLine

MAX_FRAMES = 10_000
MAX_LINES = 2000
MAX_TEXT = 100_000
MAX_OUTPUT = 20_000

#: How a message ends when the real error follows it.
_INTRODUCTION = re.compile(r"(?:\bError|RPC call|raised|MeasureResult\(.*\)|on worker \d+|\(-1 vs\. 0\) ?):$")
_BANNER = re.compile(
    r"(?m)^(?: *-{20,}\n)?(?: *An (?:internal invariant was violated|error occurred) during the execution of TVM\.\n"
    r"(?: *(?:Please read TVM's error|More details can be found|For more information, please see).*\n)*)(?: *-{20,}\n)?"
)


@dataclass
class Level:
    """An error with the frames printed before it and after it."""

    leading: Ends[FrameLine] = field(default_factory=lambda: Ends(MAX_FRAMES // 2))
    raised: ErrorLine | None = None
    lines: Ends[str] = field(default_factory=lambda: Ends(MAX_LINES // 2))
    trailing: Ends[FrameLine] | None = None
    #: How many trailing frames the log promised.
    entries: int = 0
    site: str | None = None
    #: Indented lines that follow the message's first. TVM mistakes them for frames and prints them, reversed, above it.
    strays: list[str] = field(default_factory=list)

    @property
    def introduces(self) -> bool:
        """Whether the message so far only leads up to another error."""
        if not self.raised or self.trailing is not None:
            return False
        return not self.lines or (len(self.lines) < 20 and bool(_INTRODUCTION.search(self.lines.last[-200:].rstrip())))

    @property
    def message(self) -> str:
        first, _, rest = join_ends(self.lines).partition("\n")
        text = _BANNER.sub("", "\n".join([first, *self.strays, rest, ""]))
        # IPython draws this rule above its next traceback.
        return shorten(textwrap.dedent(text).strip().removesuffix("\n" + "-" * 75).rstrip(), MAX_TEXT)


@dataclass
class Trace:
    """`levels` go inward: an error that crossed the FFI or an RPC holds the traceback of the error behind it."""

    #: The last lines before it that belong to no other trace.
    preamble: list[str]
    #: How it follows from the trace before it.
    chain: Chain | None
    levels: list[Level] = field(default_factory=lambda: [Level()])
    text: Ends[str] = field(default_factory=lambda: Ends(MAX_LINES // 2))
    has_heading: bool = False
    has_gap: bool = False
    announced_type: str | None = None

    def stacks(self) -> tuple[list[FrameLine], list[FrameLine]]:
        """The calls, outermost first, and those that were printed once more."""
        calls: list[FrameLine] = []
        repeats: list[FrameLine] = []
        for level in self.levels:
            inner = _in_call_order(list(level.leading), False) + _in_call_order(list(level.trailing or ()), True)
            repeats += _take_repeats(calls, inner)
            calls += inner
        return calls, repeats

    def errors(self) -> list[Error]:
        """The root cause, then each wrapper that adds words of its own."""
        errors, type_name = [], self.announced_type
        for level in self.levels:
            # C++ throws a plain `dmlc::Error` or `tvm::ffi::Error`, whatever class it stands for.
            if level.raised and level.raised.type and not (type_name and level.raised.type == "Error"):
                type_name = level.raised.type
            errors.append(Error(type_name, level.message, raised_at=level.site))
        if len(errors) > 1 and not self.levels[-1].raised and errors[-2].message:
            errors[-1].message, errors[-2].message = errors[-2].message, ""
        wrappers = {error.message: error for error in reversed(errors[:-1]) if error.message}
        return [errors[-1], *wrappers.values()]

    def causes(self) -> list[Cause]:
        """The root cause with the whole stack, then its wrappers, and any second print of its frames."""
        root, *wrappers = self.errors()
        frames, repeats = ([_with_source(call) for call in calls] for calls in self.stacks())
        _locate_throw(frames, root)
        return [Cause(root, frames), *map(Cause, wrappers), *([Cause(replace(root), repeats)] if repeats else [])]


def _take_repeats(outer: list[FrameLine], inner: list[FrameLine]) -> list[FrameLine]:
    """A debug build adds its C++ frames to Python's traceback, with their source, and lists them in the message too."""
    listed = {_position(call): call for call in inner if call.rank is not None and call.frame.file}
    repeats = []
    while outer and outer[-1].rank is None and (twin := listed.get(_position(outer[-1]))):
        twin.source = outer[-1].source
        repeats.append(outer.pop())
    return repeats[::-1]


def _position(call: FrameLine) -> tuple[str | None, int | None]:
    return call.frame.file, call.frame.line


def _in_call_order(calls: list[FrameLine], trailing: bool) -> list[FrameLine]:
    """Frames' own numbers say which way they run. Without numbers, those printed after the error run outward."""
    if trailing and all(call.rank is None for call in calls):
        return calls[::-1]
    ordered: list[FrameLine] = []
    start, falling = 0, False
    for previous, call in zip([None, *calls], calls, strict=False):
        step = None if not previous or previous.rank is None or call.rank is None else call.rank - previous.rank
        rising = step is not None and (step == 1 or (step > 0 and trailing)) and not falling
        if not rising:
            ordered[start:] = ordered[start:][::-1]
            start, falling = len(ordered), step is not None and step < 0 and len(ordered) - start == 1
        ordered.append(call)
    ordered[start:] = ordered[start:][::-1]
    return ordered


def _with_source(call: FrameLine) -> Frame:
    frame = call.frame
    if call.source:
        marked = [line.number for line in call.source if line.marked]
        frame.line = frame.line or next(iter(marked), None)
        # IPython skips the middle of long statements, and `Code` numbers its lines consecutively.
        anchor = next((i for i, line in enumerate(call.source) if line.marked), 0)
        run = [line for i, line in enumerate(call.source) if line.number - i == call.source[anchor].number - anchor]
        text = textwrap.dedent("\n".join(line.text for line in run))
        language = "python" if frame.language == "python" else "cpp"
        frame.source = Code(text, language, first_line=run[0].number, marked=marked)
    return frame


def _locate_throw(frames: list[Frame], error: Error) -> None:
    """Without debug information, the throw site is the only file and line that the innermost C++ frame gets."""
    file, _, line = (error.raised_at or "").rpartition(":")
    for frame in reversed(frames[-3:]):
        if frame.language == "python" or frame.file or not line.isdigit():
            return
        if not re.search(r"LogMessage|LogFatal|Backtrace|StackTrace|…|<unknown>", frame.function):
            frame.file, frame.line = file, int(line[:9])
            return
