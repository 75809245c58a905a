"""Which of the rules that apply are shown, in what order, and with which fix."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, get_args

from tvm_nbdebug.dialects.vocabulary import vocabulary
from tvm_nbdebug.hints.rules import FIXERS, RULES, Advice, Evidence, Rule, attempt
from tvm_nbdebug.report import Confidence, Fix, Hint, Report

if TYPE_CHECKING:
    from tvm_nbdebug.usercode.code import Offer

#: These explain an error that carries another one, so they come before what is said of that.
_WRAPPING_FAMILIES = ("rpc-remote-error", "rpc-connection", "tuning-measure")


def apply_rules(evidence: Evidence) -> list[Hint]:
    """Every hint that applies, best first."""
    worked = evidence.report.error is None
    found = ranked(evidence, (r for r in RULES.values() if r.on_success == worked and not r.last_resort))
    if not worked and all(rule.live for rule, _ in found):
        found += ranked(evidence, (rule for rule in RULES.values() if rule.last_resort))[:1]
    # A rule that saw the values replaces what the message alone suggests about its family, or about any if it is sure.
    settled = {rule.family for rule, _ in found if rule.live}
    is_sure = any(rule.live and advice.confidence == "high" for rule, advice in found)
    found = [(rule, advice) for rule, advice in found if rule.live or not (is_sure or rule.family in settled)]
    retold = {advice.retells for _, advice in found}
    found = sorted(((rule, advice) for rule, advice in found if rule.id not in retold), key=_rank)
    for _, advice in found:  # only now, so that no rule sees what another found
        if evidence.scene:
            evidence.scene.blame(advice.culprit, advice.origin)
    return [_hint(rule, advice, evidence) for rule, advice in found]


def ranked(evidence: Evidence, rules: Iterable[Rule]) -> list[tuple[Rule, Advice]]:
    """Those of the rules that apply, with their advice, best first."""
    dialects = (None, vocabulary().dialect)
    found = ((rule, evidence.advice(rule.id)) for rule in rules if rule.dialect in dialects)
    return sorted(((rule, advice) for rule, advice in found if advice), key=_rank)


def _rank(found: tuple[Rule, Advice]) -> tuple[object, ...]:
    rule, advice = found
    doubt, is_ours = get_args(Confidence).index(advice.confidence), rule.is_ours
    return (
        doubt,
        not rule.live,
        rule.family not in _WRAPPING_FAMILIES,
        is_ours,
        not isinstance(advice.fix, Fix),
        rule.id,
    )


def _hint(rule: Rule, advice: Advice, evidence: Evidence) -> Hint:
    report, offered = evidence.report, advice.fix or _offer(advice.retells or rule.id, advice, evidence)
    index = next((i for i, frame in enumerate(report.frames) if frame is advice.frame), report.failing_frame)
    words = advice.title, " ".join([advice.explanation, *advice.to_try.values()])
    hint = Hint(rule.id, rule.family, *words, advice.confidence, fault=advice.fault, table=advice.table, frame=index)
    hint.to_try = advice.to_try
    if hint.fault == "user" and not evidence.scene and not _shows_user_code(report):
        hint.fault = "unknown"
    if isinstance(offered, Fix):
        hint.fix = offered
    elif offered:
        hint.edit = offered.edit
    return hint


def _shows_user_code(report: Report) -> bool:
    frames = [*report.frames, *(frame for cause in report.causes for frame in cause.frames)]
    return any(frame.layer == "user" for frame in frames)


def _offer(id: str, advice: Advice, evidence: Evidence) -> "Offer":
    if not (scene := evidence.scene):
        return None
    edit_only = None
    for fixer in FIXERS.get(id, ()):
        with attempt(f"the fixer {fixer.__name__}"):
            if isinstance(offered := fixer(evidence, scene), Fix):
                return offered
            edit_only = edit_only or offered
    with attempt(f"the respelling for {id}"):
        from tvm_nbdebug.fixes.fixing import offer

        return (advice.respelling and offer(scene, scene.respell(*advice.respelling))) or edit_only
    return edit_only
