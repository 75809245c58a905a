"""Says what an investigation's inquiries have shown so far."""

from collections.abc import Sequence
from textwrap import shorten

from tvm_nbdebug.dialects.attributes import undocumented_word
from tvm_nbdebug.dialects.source_program import SourceProgram
from tvm_nbdebug.render.wording import count
from tvm_nbdebug.report import Fix, Operator
from tvm_nbdebug.search.blockers import is_missing
from tvm_nbdebug.search.experiments.repairs import cause_of, joined
from tvm_nbdebug.search.findings import CauseFound, NoCause
from tvm_nbdebug.search.inquiry import Inquiry
from tvm_nbdebug.search.wording import code, listed
from tvm_nbdebug.trial.job import Change
from tvm_nbdebug.trial.reference import Part

_MOST_LISTED = 8
_REPAIRS = {
    "shapes": "pin the input shapes",
    "expand": "expand into simpler operators",
    "opset": "convert the opset",
    "spell_out": "write out its defaults and axes",
    "trim": "drop defaults and unused outputs",
    "unify": "give its operands one dtype",
    "widen": "use a wider dtype",
    "tabulate": "replace it by a precomputed gather",
    "fold": "fold constants",
    "keep_types": "restate shapes and dtypes",
    "align": "copy the unaligned weights",
    "outside": "run it outside TVM (stopgap)",
}


def conclusion(
    inquiries: Sequence[Inquiry], fix: Fix | None = None, edit: Fix | None = None, *, is_proven: bool = False
) -> CauseFound | NoCause:
    """The first inquiry is into the report's own failure. `is_proven` if their cures work on the whole program."""
    first, *later = inquiries
    if isinstance(first.program, SourceProgram):
        return _blocked(inquiries, first.program, fix, is_proven)
    if not (change := (first.cure if fix or is_proven else None) or next(iter(first.helpful), None)):
        return _nothing_helped(first)
    words = [change.finding, *(f"That uncovers a separate failure. {i.cure.finding}" for i in later if i.cure)]
    if is_proven and not fix:
        words.append(f"A trial of the whole {first.program.noun} confirms it. Make that change in your own code.")
    is_documented = not any(map(undocumented_word, first.suspects))
    return CauseFound(
        change.title,
        " ".join(words),
        "user" if first.flaw else change.fault,
        is_valid=is_documented and (first.case.is_valid or change.keeps_operators),
        is_proven=is_proven or not change.is_fix,
        fix=fix,
        operator=operator_of(first, change),
        layer=change.layer,
        failed_pass=change.blamed_pass,
        edit=edit,
    )


def operator_of(inquiry: Inquiry, change: Change | None = None) -> Operator | None:
    """The one that a change is to, or else the one that the piece needs, where the report names none of those."""
    known, suspects = inquiry.case.report.operator, inquiry.suspects
    is_disproved = bool(inquiry.calls) and (not known or all(node.label != known.name for node in suspects))
    node = (change and change.operator) or (suspects[0] if is_disproved and suspects and not inquiry.misfits else None)
    return inquiry.case.describe(inquiry.program, node)


def named(parts: Sequence[Part]) -> str:
    return ", ".join(code(part.title) for part in parts[:2]) + f" and {len(parts) - 2:,} more" * (len(parts) > 2)


def _nothing_helped(inquiry: Inquiry) -> CauseFound | NoCause:
    suspects = inquiry.suspects
    is_small = bool(inquiry.calls and suspects and not inquiry.misfits) and inquiry.piece.size <= len(suspects)
    single = [change for change in inquiry.ruled_out if change not in inquiry.swept]
    tried = [change.label[0].lower() + change.label[1:] for change in single[:_MOST_LISTED]]
    tried += [f"{count(len(inquiry.ruled_out) - len(single), 'change')} to its passes"] * (single != inquiry.ruled_out)
    words = [
        f"A model of only {listed([code(node.label) for node in reversed(suspects)])} fails too." * is_small,
        f"The module is at fault before any pass runs: {inquiry.flaw.rstrip('.')}." if inquiry.flaw else "",
        f"These changes made no difference: {'; '.join(tried)}." * bool(tried),
        "Nothing that was tried makes it work." if inquiry.is_over else "The search ended before it had a cause.",
    ]
    explanation = " ".join(filter(None, words))
    operator = operator_of(inquiry) if is_small and not inquiry.case.report.operator else None
    if inquiry.flaw and not inquiry.case.hints:
        return CauseFound("The model itself is ill-formed", explanation, "user", operator=operator)
    return NoCause("The cause was not found" if inquiry.is_over else "The search was cut short", explanation, operator)


def _blocked(inquiries: Sequence[Inquiry], program: SourceProgram, fix: Fix | None, is_proven: bool) -> CauseFound:
    """With one row for each cause."""
    model, groups = program.model, dict[object, list[Inquiry]]()
    # A repair that helps a node alone may leave it failing in the whole model, and the later inquiry then tells of it.
    latest = {(inquiry.culprits[0].name, inquiry.baseline.detail): inquiry for inquiry in inquiries if inquiry.culprits}
    for inquiry in latest.values():
        groups.setdefault((cause_of(inquiry), _repair_words(inquiry)), []).append(inquiry)
    table = [["Nodes", "Operator", "Problem", "Repair"]]
    for one, *others in groups.values():
        parts = model.in_order(part for inquiry in (one, *others) for part in inquiry.culprits)
        error = shorten(one.baseline.detail, 160, placeholder=" …").replace("`", "'")
        detail = _problem(one) if is_missing(one) else f"{_problem(one)}: {error}"
        table.append([named(parts), code(parts[0].kind), detail, _repair_words(one)])
    first, blocked = inquiries[0], len({part.name for inquiry in inquiries for part in inquiry.culprits})
    part, doubts = first.culprits[0], [inquiry.baseline.doubt for inquiry in inquiries]
    title = (
        f"TVM fails at {count(blocked, 'node')} of this model, in {len(groups)} ways"
        if len(groups) > blocked
        else f"{blocked:,} nodes block this model, for {len(groups)} reasons"
        if len(groups) > 1
        else f"{code(part.kind)} {_problem(first)}"
    )
    words = [f"The model runs in {model.name}."]
    words += [f"TVM fails at {blocked:,} of its {len(model.parts):,} nodes."] * (
        not all(doubts) and len(model.parts) > 1
    )
    words += [
        f"At {named(i.culprits[:1])}, it is not known whether TVM or the reference is right. {i.baseline.doubt}"
        for i in inquiries
        if i.baseline.doubt
    ][:2]
    repairs, dtypes = joined(inquiries), [kind.dtype for kind in map(model.declared, part.inputs) if kind]
    if len(groups) == 1 and (repairs.unify or repairs.widen) and dtypes:
        words.append(f"The inputs of {code(part.title)} are {', '.join(dtypes)}.")
    if symbolic := [inquiry.culprits[0] for inquiry in inquiries if inquiry.needs_fixed_sizes]:
        words.append(f"At fixed sizes TVM runs {named(symbolic)}, so it is the symbolic sizes that it cannot take.")
    if any(not inquiry.is_alone and inquiry.cure and not inquiry.cure.repairs.selections for inquiry in inquiries):
        words.append("Most often, that means that the importer has lost a size, a dtype or a constant on the way.")
    if is_proven and not fix:
        call = f"tvm_nbdebug.repair(model, {', '.join(repairs.arguments)})"
        words.append(f"With {code(call)}, the whole model works.")
    is_sure = not all(doubts)
    known = first.case.report.operator if first.case.report.error else None  # it goes with the error that is shown
    shown = (p for inquiry in inquiries for p in inquiry.culprits if known and p.title == known.model_name)
    operator = first.case.describe(program, next(shown, part))
    layer = "frontend" if first.case.is_about_numbers else None
    return CauseFound(title, " ".join(words), "tvm", is_sure, is_sure, fix, table, operator, layer)


def _problem(inquiry: Inquiry) -> str:
    if is_missing(inquiry):
        return "has no converter"
    verb = {"failed": f"fails to {inquiry.stage}", "crashed": f"crashes the {inquiry.stage}"}
    wrong = "gives other numbers than the reference" if inquiry.baseline.doubt else "gives wrong numbers"
    return verb.get(inquiry.baseline.kind, wrong) + " after the nodes before it" * (not inquiry.is_alone)


def _repair_words(inquiry: Inquiry) -> str:
    if not inquiry.cure:
        return "none found" if inquiry.is_over else "not tried yet"
    return ", ".join(words for name, words in _REPAIRS.items() if name in inquiry.cure.repairs.given)
