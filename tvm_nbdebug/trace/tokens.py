"""What a line of a log can mean. The formats make these, and `assembler.py` puts them together."""

from dataclasses import dataclass, field

from tvm_nbdebug.report import Frame


@dataclass
class Heading:
    """Announces frames."""

    #: The frames belong to the error above them, and come innermost first.
    trailing: bool = False
    #: The error's class, which IPython names before the frames.
    type: str | None = None
    #: It stands on the line of an error, as the start or the rest of its message.
    inline: bool = False
    #: How many frames it promises.
    entries: int = 0


@dataclass
class SourceLine:
    """A numbered line of the frame above."""

    number: int
    text: str
    marked: bool


@dataclass
class FrameLine:
    """A frame. `rank` is its printed number, where 0 is the innermost."""

    frame: Frame
    rank: int | None = None
    #: Ordinary text looks like this too, so it counts only among other frames.
    doubtful: bool = False
    source: list[SourceLine] = field(default_factory=list)


@dataclass
class Position:
    """The file and line of the frame above."""

    file: str
    line: int | None


@dataclass
class ThrowSite:
    """The "file:line" of the C++ check that failed."""

    place: str


@dataclass
class ErrorLine:
    """The first line of an error."""

    type: str | None
    message: str
    site: str | None = None
    #: Can also be a line of another error's message.
    quotable: bool = False
    #: May be no error at all: it needs frames, or words of failure in the lines that follow.
    doubtful: bool = False


@dataclass
class Chain:
    """The next error was raised because of the last one (`direct`), or while handling it."""

    direct: bool


@dataclass
class Gap:
    """Frames are left out here."""


@dataclass
class Break:
    """Something else is printed from here on, so a message ends."""


Token = Heading | SourceLine | FrameLine | Position | ThrowSite | ErrorLine | Chain | Gap | Break
