"""The first screen: what failed, where, why, and what to run next."""

from tvm_nbdebug.highlight import highlight
from tvm_nbdebug.render import excerpts, wording
from tvm_nbdebug.render.html import markup
from tvm_nbdebug.render.html.markup import AMBER, GREEN, GREY, RED, Html, Limits, details, join, prose, tag, tinted
from tvm_nbdebug.render.places import location, source_line
from tvm_nbdebug.report import Fix, Hint, Report

#: More of a message, or a longer fix, waits behind a click so that the stack stays on the first screen.
_LINES_AT_ONCE = 10


def summary(report: Report, limits: Limits) -> Html:
    notices = [tag("div", tinted(AMBER, "Note: "), prose(notice)) for notice in wording.notices(report)]
    hints = [_hint(report, index) for index in range(len(report.hints))]
    return join(_failure(report, limits), *notices, _reduced(report), *hints)


def _failure(report: Report, limits: Limits) -> Html:
    if report.error is None:
        return markup.labelled(wording.facts(report))
    whole = report.error.message.strip("\n")
    message = excerpts.both_ends(whole, _LINES_AT_ONCE, limits.line_width)
    lines = [(label, join(tinted(GREY, location(f)), "  ", source_line(f))) for label, f in wording.user_lines(report)]
    return tag(
        "div",
        tag("div", wording.headline(report), style=f"color:{RED};font-size:15px;font-weight:bold"),
        tag("div", message, style=f"{markup.MONO};font-size:13px;white-space:pre-wrap"),
        details(tinted(GREY, "More of the message"), markup.text_block(whole, limits))
        if whole.count("\n") > _LINES_AT_ONCE
        else None,
        markup.labelled([*wording.facts(report), *lines]),
        style=f"border-left:3px solid {RED};padding:2px 0 1px 12px;margin:4px 0 8px 0",
    )


def _hint(report: Report, index: int) -> Html:
    hint = report.hints[index]
    title = join(tinted(AMBER, tag("b", wording.hint_kind(report, index))), " · ", tag("b", prose(hint.title)))
    prominent = index == 0 or report.error is None
    content = join(tag("div", title), _advice(hint)) if prominent else details(title, _advice(hint))
    box = f"border-left:3px solid {AMBER};background-color:{markup.AMBER_WASH};padding:6px 12px;margin:6px 0"
    return tag("div", content, style=box)


def _advice(hint: Hint) -> Html:
    return join(
        tag("div", " · ".join([*wording.hint_tags(hint), hint.id]), style=f"color:{GREY};font-size:12px"),
        tag("div", prose(hint.explanation), style="white-space:pre-wrap;margin:4px 0"),
        markup.grid([[markup.mono(prose(cell)) for cell in row] for row in hint.table], header=True),
        _fix(hint.fix) if hint.fix else None,
    )


def _fix(fix: Fix) -> Html:
    title = tag("b", wording.fix_title(fix))
    if fix.status != "suggested":
        title = tinted(RED if fix.status == "failed" else GREEN, title)
    remarks = [tag("div", prose(text), style="white-space:pre-wrap") for text in (fix.caveat, fix.outcome) if text]
    return join(details(title, _script(fix.code), is_open=fix.code.count("\n") < _LINES_AT_ONCE), *remarks)


def _reduced(report: Report) -> Html:
    if report.reduced is None:
        return Html()
    title = join(tag("b", wording.reduced_title(report.reduced)), " · this script fails the same way on its own")
    content = details(title, _script(report.reduced.code), is_open=True)
    return tag("div", content, style=f"border-left:3px solid {markup.BLUE};padding:2px 12px;margin:6px 0")


def _script(code: str) -> Html:
    """Whole and unnumbered, because people copy it."""
    return markup.code_block(highlight(code.strip("\n"), "python"), numbered=False)
