"""What a hint is made from, and how a rule is registered."""

import logging
import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import KW_ONLY, dataclass, field
from functools import cached_property, wraps
from inspect import cleandoc
from typing import TYPE_CHECKING, Any, TypeVar

from tvm_nbdebug.dialects.vocabulary import Dialect
from tvm_nbdebug.report import Confidence, Fault, Frame, Report

if TYPE_CHECKING:
    from tvm_nbdebug.dialects.graph import Node
    from tvm_nbdebug.live.scene import Scene
    from tvm_nbdebug.usercode.code import Offer

#: Rules read this much from each end of a text: TVM puts the reason before or after an IR dump, never inside it.
_TEXT_END = 20_000
_Value = TypeVar("_Value")
Match = re.Match[str]


@dataclass
class Evidence:
    """A report that has no hints yet. `scene` holds the running program's values; a pasted log has none."""

    report: Report
    scene: "Scene | None" = None
    searched: dict[str, Match | None] = field(default_factory=dict, init=False)
    _advice: "dict[str, Advice | None]" = field(default_factory=dict, init=False)

    @cached_property
    def text(self) -> str:
        """Every error as "Type: message", the root cause first, and then TVM's own output."""
        errors = [self.report.error, *(cause.error for cause in self.report.causes)]
        parts = [f"{error.type}: {error.message}" if error.type else error.message for error in errors if error]
        return "\n".join(_ends(part) for part in [*parts, self.report.output])

    def search(self, *patterns: str) -> Match | None:
        """The match of the first pattern that `text` holds."""
        for pattern in patterns:
            if pattern not in self.searched:
                self.searched[pattern] = re.search(pattern, self.text)
            if match := self.searched[pattern]:
                return match
        return None

    def frame(self, pattern: str) -> Frame | None:
        """The innermost frame whose "file:function", with forward slashes, holds the pattern."""
        frames = [*(frame for cause in self.report.causes for frame in cause.frames), *self.report.frames]
        places = ((frame, f"{frame.file or ''}:{frame.function}".replace("\\", "/")) for frame in reversed(frames))
        return next((frame for frame, place in places if re.search(pattern, place)), None)

    def parsed(self, id: str) -> Match | None:
        """What the patterns of that text rule matched."""
        return self.search(*RULES[id].patterns)

    def advice(self, id: str) -> "Advice | None":
        """What that rule says. It runs once, however often it is asked."""
        if id not in self._advice:
            self._advice[id] = None
            with attempt(f"the rule {id}"):
                self._advice[id] = RULES[id].check(self)
        return self._advice[id]


@dataclass
class Advice:
    """What a rule returns. `backticks` mark code in the title and the explanation."""

    title: str
    explanation: str
    _: KW_ONLY
    fault: Fault = "user"
    confidence: Confidence = "high"
    #: An edit that no fix can safely make is put into words after the explanation.
    fix: "Offer" = None
    #: A string that the user wrote and what they probably meant. In a live cell that makes a fix.
    respelling: tuple[str, str] | None = None
    #: Rows of cells; the first row is the header.
    table: list[list[str]] = field(default_factory=list)
    #: Where views repeat the hint; the failing frame by default.
    frame: Frame | None = None
    #: The operator that the rule found at fault, and where its bad value came from.
    culprit: "Node | None" = None
    origin: "Node | None" = None
    #: The id of a rule whose advice this one retells, and so replaces.
    retells: str | None = None
    #: Further sentences, each advising a trial that Investigate makes, by that trial's `Change.tests`.
    to_try: dict[str, str] = field(default_factory=dict)


Check = Callable[[Evidence], Advice | None]
MatchCheck = Callable[[Evidence, Match], Advice | None]
LiveCheck = Callable[[Evidence, "Scene"], Advice | None]
Fixer = Callable[[Evidence, "Scene"], "Offer"]


@dataclass(frozen=True)
class Rule:
    """One cause. `description` is its entry in `tvm-nbdebug hints` and the docs."""

    id: str
    family: str
    description: str
    check: Check
    _: KW_ONLY
    #: TVM's words for the cause. Each starts with a literal and bounds its gaps, to stay linear on hostile text.
    patterns: tuple[str, ...] = ()
    #: A catch-all, which is silent when another text rule speaks.
    last_resort: bool = False
    #: Reads the running program's values, so it knows more than a rule that reads text.
    live: bool = False
    #: Looks at cells that did not fail.
    on_success: bool = False
    #: The only graph IR that it is for.
    dialect: Dialect | None = None

    @property
    def is_ours(self) -> bool:
        """False for a plugin's."""
        return getattr(self.check, "func", self.check).__module__.startswith("tvm_nbdebug.")


RULES: dict[str, Rule] = {}
FIXERS: defaultdict[str, list[Fixer]] = defaultdict(list)


def rule(id: str, family: str, **options: Any) -> Callable[[Check], Check]:
    """Register a function from evidence to advice, or to None where it does not apply. Its docstring describes it."""

    def register(check: Check) -> Check:
        RULES[id] = Rule(id, family, cleandoc(check.__doc__ or ""), check, **options)
        return check

    return register


def text_rule(id: str, family: str, *patterns: str, last_resort: bool = False) -> Callable[[MatchCheck], MatchCheck]:
    """As `rule`, for a function that runs only if one of these patterns matches, and is given the match."""

    def register(check: MatchCheck) -> MatchCheck:
        consult = wraps(check)(lambda evidence: check(evidence, need(evidence.parsed(id))))
        rule(id, family, patterns=patterns, last_resort=last_resort)(consult)
        return check

    return register


def live_rule(
    id: str, family: str, *patterns: str, on_success: bool = False, dialect: Dialect | None = None
) -> Callable[[LiveCheck], LiveCheck]:
    """As `rule`, for a function that is also given the running program's `Scene`. It may have `patterns` too."""

    def register(check: LiveCheck) -> LiveCheck:
        @wraps(check)
        def consult(evidence: Evidence) -> Advice | None:
            return check(evidence, need(evidence.scene)) if not patterns or evidence.parsed(id) else None

        rule(id, family, patterns=patterns, live=True, on_success=on_success, dialect=dialect)(consult)
        return check

    return register


def fixes(*ids: str) -> Callable[[Fixer], Fixer]:
    """Register a function that edits the running program, for rules whose words need only the text."""

    def register(fixer: Fixer) -> Fixer:
        for id in ids:
            FIXERS[id].append(fixer)
        return fixer

    return register


class _NotApplicableError(Exception):
    """Ends a rule or a fixer that has nothing to say."""


def need(value: _Value | None) -> _Value:
    """The value. If it is None, false or empty, the rule or fixer that asked does not apply, and ends here."""
    if not value:
        raise _NotApplicableError
    return value


def need_a(kind: type[_Value], value: object) -> _Value:
    """As `need`, for a value that must be of this class."""
    if not isinstance(value, kind):
        raise _NotApplicableError
    return value


@contextmanager
def attempt(what: str) -> Iterator[None]:
    """A rule or a fixer that raises costs only itself."""
    try:
        yield
    except _NotApplicableError:
        pass
    except Exception:
        logging.getLogger(__name__).debug("%s raised", what, exc_info=True)


def _ends(text: str) -> str:
    return text if len(text) <= 2 * _TEXT_END else f"{text[:_TEXT_END]}\n{text[-_TEXT_END:]}"
