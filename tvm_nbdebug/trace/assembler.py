"""Lines to traces: decides which trace each token belongs to."""

import re
from collections import deque
from collections.abc import Iterable, Iterator

from tvm_nbdebug.trace.excerpt import Ends
from tvm_nbdebug.trace.formats import errors, tokenize
from tvm_nbdebug.trace.tokens import (
    Break,
    Chain,
    ErrorLine,
    FrameLine,
    Gap,
    Heading,
    Position,
    SourceLine,
    ThrowSite,
    Token,
)
from tvm_nbdebug.trace.traces import MAX_FRAMES, Level, Trace

#: A stack survives this many foreign lines in a row: other threads' output, local variables, the rest of a statement.
_PATIENCE = 30
_MAX_LEVELS = 50
_MAX_SOURCE_LINES = 40
_PREAMBLE_LINES = 40
_MORE_OF_MESSAGE = re.compile(r"^\s|[(){}=%`]|^[-#]|^Error|^The IR with diagnostic|^Traceback: ")


def assemble(lines: Iterable[str], first: ErrorLine | None = None) -> Iterator[Trace]:
    """The traces in a log. With `first`, the lines are the rest of that error's message and hold nothing else."""
    assembler = _Assembler(is_message=first is not None)
    if first:
        assembler.feed("", [first])
    for line in lines:
        assembler.feed(line, tokenize(line))
        while assembler.finished:
            yield assembler.finished.popleft()
    assembler.close()
    yield from assembler.finished


class _Assembler:
    def __init__(self, is_message: bool) -> None:
        self.finished: deque[Trace] = deque()
        self._is_message = is_message
        self._trace: Trace | None = None
        #: Where frames go now; None inside a message and after it.
        self._stack: Ends[FrameLine] | None = None
        self._in_message = False
        self._chain: Chain | None = None
        self._blanks = 0
        #: The lines since the last one that a trace took.
        self._loose: deque[str] = deque(maxlen=_PREAMBLE_LINES)

    def feed(self, line: str, tokens: list[Token]) -> None:
        if not tokens and not line.strip():
            self._blanks += 1
            return
        taken = [self._take(token) for token in tokens]
        if any(taken) or self._take_text(line):
            assert self._trace
            for text in (*self._loose, *[""] * min(self._blanks, 1), line):
                self._trace.text.append(text)
            self._loose.clear()
        elif line.strip():
            self._loose.append(line)
            if len(self._loose) > _PATIENCE:
                self.close()
        self._blanks = 0

    def close(self) -> None:
        if self._trace:
            self.finished.append(self._trace)
        self._trace, self._stack, self._in_message = None, None, False

    @property
    def _level(self) -> Level | None:
        return self._trace.levels[-1] if self._trace else None

    def _start(self) -> Level:
        self.close()
        self._trace = Trace(list(self._loose), self._chain)
        self._chain = None
        self._loose.clear()
        return self._trace.levels[0]

    def _open_level(self) -> Level:
        """The level that still lacks its error: the current one, one nested in it, or that of a new trace."""
        level = self._level
        if level and not level.raised and level.trailing is None:
            return level
        return self._nest() if level and level.introduces and self._in_message else self._start()

    def _nest(self) -> Level:
        assert self._trace
        if len(self._trace.levels) == _MAX_LEVELS:
            return self._start()
        self._trace.levels.append(Level())
        return self._trace.levels[-1]

    def _holds_traceback(self, heading: Heading) -> bool:
        """Whether the heading is part of the current message, and not the start of the next failure."""
        level = self._level
        if not level or not self._in_message:
            return False
        return heading.inline or (level.introduces and bool(level.lines or not level.leading))

    def _take(self, token: Token) -> bool:
        """Whether the token became part of the current trace. If not, its line is plain text."""
        match token:
            case Heading():
                return self._take_heading(token)
            case FrameLine():
                return self._take_call(token)
            case ErrorLine():
                return self._take_error(token)
            case ThrowSite():
                return self._take_site(token)
            case Chain():
                self.close()
                self._chain = token
            case Break() if not self._is_message:
                self._in_message &= bool(self._level and self._level.lines and self._level.introduces)
                self._stack = None if self._level and self._level.raised else self._stack
            case Position() | SourceLine() | Gap():
                return self._take_detail(token)
        return False

    def _take_heading(self, heading: Heading) -> bool:
        level = self._level
        if heading.trailing:
            # An error that crossed the FFI twice is followed by the inner stack, then the outer one.
            waiting = [lv for lv in self._trace.levels if lv.raised and not lv.trailing] if self._trace else []
            level = waiting[-1] if waiting else self._start()
            self._stack = level.trailing = Ends(MAX_FRAMES // 2)
            level.entries = heading.entries
        else:
            self._stack = (self._nest() if self._holds_traceback(heading) else self._start()).leading
        assert self._trace
        self._trace.has_heading |= not (heading.trailing or heading.inline or self._trace.levels[0].leading)
        self._trace.announced_type = heading.type or self._trace.announced_type
        self._in_message = False
        return True

    def _take_call(self, call: FrameLine) -> bool:
        level = self._level
        if call.doubtful and (self._stack is None or self._loose):
            return False
        if self._stack is None and level and level.raised and call.rank == 0 and level.lines and not level.introduces:
            self._take_heading(Heading(trailing=True))
        elif self._stack is None or (level and level.raised and self._loose and call.rank is None and self._blanks):
            self._stack = self._open_level().leading
        assert self._stack is not None
        self._stack.append(call)
        self._in_message = False
        return True

    def _take_site(self, site: ThrowSite) -> bool:
        level = self._level
        if not level or level.trailing is None or self._loose:
            level = self._open_level()
            self._stack, self._in_message = level.leading, False
            if level.leading and level.leading.last.rank == 0:
                level.strays = level.strays or list(reversed(self._loose))
        level.site = level.site or site.place
        return True

    def _take_error(self, raised: ErrorLine) -> bool:
        level = self._level
        if level and level.raised and self._in_message and not level.introduces:
            # What may be only a warning quotes no error.
            starts_anew = level.raised.doubtful and (raised.type or raised.doubtful)
            if self._is_message or (raised.quotable and not starts_anew):
                return False
        elif raised.doubtful and self._stack is not None and level and not level.raised and not level.site:
            return False
        level = self._open_level()
        level.raised, level.site = raised, raised.site or level.site
        if raised.message:
            level.lines.append(raised.message)
        self._stack, self._in_message = None, True
        return True

    def _take_detail(self, token: Position | SourceLine | Gap) -> bool:
        if self._stack is None or not self._trace:
            return False
        if isinstance(token, Gap):
            self._trace.has_gap = True
        elif not self._stack:
            return False
        elif isinstance(token, Position):
            self._stack.last.frame.file, self._stack.last.frame.line = token.file, token.line
        elif len(self._stack.last.source) < _MAX_SOURCE_LINES:
            self._stack.last.source.append(token)
        return True

    def _take_text(self, line: str) -> bool:
        level = self._level
        if not level or not line.strip():
            return False
        if self._in_message:
            self._in_message = self._is_message or self._continues(level, line)
            for text in [*[""] * min(self._blanks, 1, len(level.lines)), line] if self._in_message else []:
                level.lines.append(text)
            return self._in_message
        call = self._stack.last if self._stack and not level.raised else None
        if not call or self._loose or call.rank is not None:
            return False
        if call.frame.language == "native" and not line.startswith(" "):
            return False
        if (call.source or self._blanks) and (raised := errors.any_class(line)):
            return self._take_error(raised)
        if not call.source and call.frame.line:
            call.source.append(SourceLine(call.frame.line, line.strip(), marked=True))
            return True
        return not line.strip(" ^~")

    def _continues(self, level: Level, line: str) -> bool:
        """A one-line message is over at an empty line, unless it promises more or code or TVM's detail follows."""
        if not self._blanks or len(level.lines) != 1:
            return True
        return level.lines.last.rstrip().endswith((":", "--")) or bool(_MORE_OF_MESSAGE.search(line))
