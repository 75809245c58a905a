"""What a hint is made from, how a rule is registered, and how the results are ranked."""

import logging
import re
from collections import defaultdict
from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass, field
from functools import cached_property
from inspect import cleandoc
from typing import TYPE_CHECKING

from tvm_nbdebug.report import Confidence, Fault, Fix, Frame, Hint, Report

if TYPE_CHECKING:
    from tvm_nbdebug.live.scene import Scene

#: Rules read this much from each end of a text: TVM puts the reason before or after an IR dump, never inside it.
_TEXT_END = 20_000


@dataclass
class Evidence:
    """A report that has no hints yet. `scene` holds the running program's values; a pasted log has none."""

    report: Report
    scene: "Scene | None" = None

    @cached_property
    def text(self) -> str:
        """Every error as "Type: message", the root cause first, and then TVM's own output."""
        errors = [self.report.error, *(cause.error for cause in self.report.causes)]
        parts = [f"{error.type}: {error.message}" if error.type else error.message for error in errors if error]
        return "\n".join(_ends(part) for part in [*parts, self.report.output])

    def search(self, *patterns: str) -> re.Match[str] | None:
        """The match of the first pattern that `text` holds."""
        return next((match for pattern in patterns if (match := re.search(pattern, self.text))), None)

    def frame(self, pattern: str) -> Frame | None:
        """The innermost frame whose "file:function", with forward slashes, holds the pattern."""
        frames = [*(frame for cause in self.report.causes for frame in cause.frames), *self.report.frames]
        places = ((frame, f"{frame.file or ''}:{frame.function}".replace("\\", "/")) for frame in reversed(frames))
        return next((frame for frame, place in places if re.search(pattern, place)), None)


@dataclass
class Advice:
    """What a rule returns. `backticks` mark code in the title and the explanation."""

    title: str
    explanation: str
    _: KW_ONLY
    fault: Fault = "user"
    confidence: Confidence = "high"
    fix: Fix | None = None
    #: A string that the user wrote and what they probably meant. In a live cell that makes a fix.
    respelling: tuple[str, str] | None = None
    #: Rows of cells; the first row is the header.
    table: list[list[str]] = field(default_factory=list)
    #: Where views repeat the hint; the failing frame by default.
    frame: Frame | None = None


Check = Callable[[Evidence], Advice | None]
Fixer = Callable[[Evidence, "Scene"], Fix | None]
LiveCheck = Callable[[Evidence, "Scene"], Advice | None]


@dataclass(frozen=True)
class Rule:
    """One cause. `description` is its entry in `tvm-nbdebug hints` and the docs."""

    id: str
    family: str
    description: str
    check: Check
    #: Reads the running program's values, so it knows more than a rule that reads text.
    live: bool = False
    #: Looks at cells that did not fail.
    on_success: bool = False


RULES: dict[str, Rule] = {}
FIXERS: defaultdict[str, list[Fixer]] = defaultdict(list)


def rule(id: str, family: str) -> Callable[[Check], Check]:
    """Register a function from evidence to advice, or to None where it does not apply. Its docstring describes it."""

    def register(check: Check) -> Check:
        RULES[id] = Rule(id, family, cleandoc(check.__doc__ or ""), check)
        return check

    return register


def live_rule(id: str, family: str, *, on_success: bool = False) -> Callable[[LiveCheck], LiveCheck]:
    """As `rule`, for a function that is also given the running program's `Scene`."""

    def register(check: LiveCheck) -> LiveCheck:
        def consult(evidence: Evidence) -> Advice | None:
            return check(evidence, evidence.scene) if evidence.scene else None

        RULES[id] = Rule(id, family, cleandoc(check.__doc__ or ""), consult, live=True, on_success=on_success)
        return check

    return register


def fixes(*ids: str) -> Callable[[Fixer], Fixer]:
    """Register a function that edits the running program, for rules whose words need only the text."""

    def register(fixer: Fixer) -> Fixer:
        for id in ids:
            FIXERS[id].append(fixer)
        return fixer

    return register


def apply_rules(evidence: Evidence) -> list[Hint]:
    """Every hint that applies, best first: by confidence, then live before text, then in order of registration."""
    report = evidence.report
    rules = [r for r in RULES.values() if r.on_success == (report.error is None) and (evidence.scene or not r.live)]
    found = [(r, advice) for r in rules if (advice := _consult(r, evidence))]
    # A rule that saw the values replaces what the message alone suggests about its family, or about any if it is sure.
    settled = {r.family for r, _ in found if r.live}
    is_sure = any(r.live and advice.confidence == "high" for r, advice in found)
    found = [(r, advice) for r, advice in found if r.live or not (is_sure or r.family in settled)]
    found.sort(key=lambda pair: (("high", "medium", "low").index(pair[1].confidence), not pair[0].live))
    for r, advice in found:
        advice.fix = advice.fix or _fix(r, advice, evidence)
    return [_hint(r, advice, report) for r, advice in found]


def _consult(rule: Rule, evidence: Evidence) -> Advice | None:
    try:
        return rule.check(evidence)
    except Exception:
        logging.getLogger(__name__).debug("the rule %s raised", rule.id, exc_info=True)
        return None


def _fix(rule: Rule, advice: Advice, evidence: Evidence) -> Fix | None:
    if not (scene := evidence.scene):
        return None
    try:
        found = next(filter(None, (fixer(evidence, scene) for fixer in FIXERS.get(rule.id, ()))), None)
        edits = scene.respell(*advice.respelling) if advice.respelling and not found else []
        return found or scene.program.fix(*edits)
    except Exception:
        logging.getLogger(__name__).debug("the fix for %s raised", rule.id, exc_info=True)
        return None


def _hint(rule: Rule, advice: Advice, report: Report) -> Hint:
    index = next((i for i, frame in enumerate(report.frames) if frame is advice.frame), report.failing_frame)
    return Hint(
        rule.id,
        rule.family,
        advice.title,
        advice.explanation,
        advice.confidence,
        advice.fix,
        fault=advice.fault,
        table=advice.table,
        frame=index,
    )


def _ends(text: str) -> str:
    return text if len(text) <= 2 * _TEXT_END else f"{text[:_TEXT_END]}\n{text[-_TEXT_END:]}"
