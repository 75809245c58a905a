"""The first screen: what failed, where, why, and what to run next."""

from tvm_nbdebug.highlight import highlight
from tvm_nbdebug.render import diffs, excerpts, findings, wording
from tvm_nbdebug.render.html import markup
from tvm_nbdebug.render.html.markup import AMBER, GREEN, GREY, RED, Caps, Html, details, join, prose, tag, tinted
from tvm_nbdebug.render.places import location, source_line
from tvm_nbdebug.report import Fix, Frame, Hint, MemoryFault, Report

#: More of a message, or a longer fix, waits behind a click so that the stack stays on the first screen.
_LINES_AT_ONCE = 10


def summary(report: Report, limits: Caps) -> Html:
    notices = [tag("div", tinted(AMBER, "Note: "), prose(notice)) for notice in wording.notices(report)]
    hints = [_hint(report, index, limits) for index in range(len(report.hints))]
    # A finding holds the trials and comes before its reproducer.
    lead = hints[:1] if wording.has_finding(report) else [markup.titled_table(findings.tried(report))]
    return join(_failure(report, limits), *notices, *lead, _reduced(report), *hints[wording.has_finding(report) :])


def _failure(report: Report, limits: Caps) -> Html:
    lines = [(label, _user_line(frame)) for label, frame in wording.user_lines(report)]
    facts = join(
        tag("div", prose(wording.comparison_summary(report))),
        markup.labelled([*wording.facts(report), *lines]),
        *map(_memory_fault, wording.memory_faults(report)),
    )
    name = tag("span", f"report {report.id}", style=f"color:{GREY};font-size:12px;white-space:nowrap")
    if not (report.failed or report.profile):
        return join(facts, tag("div", name))
    colour = GREY if report.in_tuning_trials else RED if report.failed else markup.BLUE
    headline = f"color:{colour};font-size:15px;font-weight:bold;margin-right:12px"
    return tag(
        "div",
        tag("div", tag("span", wording.headline(report), style=headline), " ", name),
        _message(report, limits),
        facts,
        style=f"border-left:3px solid {colour};padding:2px 0 1px 12px;margin:4px 0 8px 0",
    )


def _user_line(frame: Frame) -> Html:
    return join(tinted(GREY, location(frame)), "  ", source_line(frame))


def _memory_fault(fault: MemoryFault) -> Html:
    lines = (tag("div", markup.mono(_user_line(frame))) for frame in fault.frames)
    title = tag("b", wording.fault_title(fault))
    return tag("div", tag("div", title, " · ", prose(fault.detail)), *lines, style="margin:6px 0")


def _message(report: Report, limits: Caps) -> Html:
    whole = report.error.message.strip("\n") if report.error else ""
    if whole and report.comparison and report.comparison.verdict == "differs":  # which says more than the assertion
        return details(tinted(GREY, "The assertion's message"), markup.text_block(whole, limits))
    message = excerpts.both_ends(whole, _LINES_AT_ONCE, limits.line_width)
    more = details(tinted(GREY, "More of the message"), markup.text_block(whole, limits))
    shown = tag("div", message, style=f"{markup.MONO};font-size:13px;white-space:pre-wrap")
    return join(shown, more if whole.count("\n") > _LINES_AT_ONCE else None)


def _hint(report: Report, index: int, limits: Caps) -> Html:
    hint = report.hints[index]
    title = join(tinted(AMBER, tag("b", wording.hint_kind(report, index))), " · ", tag("b", prose(hint.title)))
    advice = _advice(hint, findings.tried(report) if index == 0 and wording.has_finding(report) else None, limits)
    content = join(tag("div", title), advice) if index == 0 or not report.failed else details(title, advice)
    box = f"border-left:3px solid {AMBER};background-color:{markup.AMBER_WASH};padding:6px 12px;margin:6px 0"
    return tag("div", content, style=box)


def _advice(hint: Hint, tried: findings.Table | None, limits: Caps) -> Html:
    return join(
        tag("div", wording.hint_byline(hint), style=f"color:{GREY};font-size:12px"),
        tag("div", prose(hint.explanation), style="white-space:pre-wrap;margin:4px 0"),
        markup.table(hint.table),
        markup.titled_table(tried),
        _fix(fix, limits) if (fix := wording.fix_of(hint)) else None,
    )


def _fix(fix: Fix, limits: Caps) -> Html:
    title = tag("b", wording.fix_title(fix))
    if fix.status != "suggested":
        title = tinted(RED if fix.status == "failed" else GREEN, title)
    heading = join(title, *(tinted(AMBER, f" · {warning}") for warning in wording.fix_tags(fix)))
    remarks = [tag("div", prose(text), style="white-space:pre-wrap") for text in wording.fix_remarks(fix)]
    edits = diffs.edit_lines(fix.diff)
    if fix.code and not edits:
        return join(details(heading, _script(fix.code), is_open=fix.code.count("\n") < _LINES_AT_ONCE), *remarks)
    if not edits:
        return join(tag("div", heading), markup.remark(wording.NO_DIFF), *remarks)
    whole = tinted(GREY, f"Whole cell, to run next ({wording.count(len(fix.code.strip().splitlines()), 'line')})")
    body = (
        markup.diff_block(edits, limits.text_lines, limits.line_width),
        fix.code and details(whole, _script(fix.code)),
    )
    return join(details(heading, *body, is_open=len(edits) <= _LINES_AT_ONCE), *remarks)


def _reduced(report: Report) -> Html:
    if report.reduced is None:
        return Html()
    title = join(tag("b", wording.reduced_title(report.reduced)), " · this script fails the same way on its own")
    content = details(title, _script(report.reduced.code), is_open=not wording.has_finding(report))
    return tag("div", content, style=f"border-left:3px solid {markup.BLUE};padding:2px 12px;margin:6px 0")


def _script(code: str) -> Html:
    """Whole and unnumbered, because people copy it."""
    return markup.code_block(highlight(code.strip("\n"), "python"), numbered=False)
