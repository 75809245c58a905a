"""What a search can find, as data. Each trial is a finding too: a row of the report's table."""

from dataclasses import dataclass, field
from typing import Any

from tvm_nbdebug.report import Comparison, Error, Experiment, Fault, Fix, Hint, MemoryFault, Operator, Profile, Reduced


@dataclass
class CauseFound:
    """Why the program goes wrong. It takes the place of the search's earlier conclusion."""

    title: str
    explanation: str
    #: Whom the evidence points to. TVM is blamed only if the program `is_valid`.
    points_to: Fault = "unknown"
    is_valid: bool = False
    #: It was shown on the whole program, and so overrules the hints that say otherwise.
    is_proven: bool = False
    fix: Fix | None = None
    table: list[list[str]] = field(default_factory=list)
    #: What it corrects in the report's header.
    operator: Operator | None = None
    layer: str | None = None
    failed_pass: str | None = None
    #: In place of a fix, where running one could lose something.
    edit: Fix | None = None


@dataclass
class HintConfirmed:
    """A rule's fix works, so its hint is the conclusion, with what the trials add to it."""

    index: int
    addition: str = ""
    operator: Operator | None = None
    layer: str | None = None
    failed_pass: str | None = None


@dataclass
class NoCause:
    """What was seen, where that shows no cause. It goes below any hint that is likelier to help."""

    title: str
    explanation: str
    operator: Operator | None = None


@dataclass
class FixTried:
    """The fix of the hint at this index, with its status. One that fails as the cell did disproves its hint."""

    index: int
    fix: Fix
    fails_as_before: bool = False


@dataclass
class Compared:
    comparison: Comparison
    operator: Operator | None = None
    #: The user had asserted one run against another, and the wrong one is that which gave the expected values.
    is_of_the_other_run: bool = False


@dataclass
class MemoryChecked:
    """The faults of the user's kernels, and a sentence on what was checked. They go with any comparison."""

    faults: list[MemoryFault]
    scope: str


@dataclass
class Profiled:
    profile: Profile


@dataclass
class NextStep:
    """Something more that the user can run, shown below the conclusion."""

    hint: Hint


@dataclass
class Failed:
    """The error of a program that nobody had run before the search did."""

    error: Error
    layer: str


@dataclass
class Reproducer:
    """A script, or None to withdraw the last. `arrays` are those of the user's that it reads from a file."""

    reduced: Reduced | None
    is_checked: bool = True
    arrays: tuple[Any, ...] = ()


@dataclass
class Limit:
    """Something that the trials could not show."""

    text: str


@dataclass
class Disproved:
    """A trial has followed the advice that hints keep under this key, and it did not help."""

    key: str


Finding = (
    CauseFound
    | HintConfirmed
    | NoCause
    | FixTried
    | Compared
    | MemoryChecked
    | Profiled
    | NextStep
    | Failed
    | Reproducer
    | Disproved
    | Limit
    | Experiment
)
