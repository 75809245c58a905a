"""Error by operator, with no script or SVG. Each point is the summary of a <details>, whose body shows below."""

from itertools import pairwise

from tvm_nbdebug.render import findings
from tvm_nbdebug.render.html import markup
from tvm_nbdebug.render.html.markup import BLUE, GREY, RED, RULE, Caps, Html, join, mono, tag, tinted
from tvm_nbdebug.render.places import placed_line
from tvm_nbdebug.report import OperatorGap

#: In pixels.
_HEIGHT, _MARGIN, _DOT = 130, 10, 8
#: More points could not be told apart or clicked on a phone, so neighbouring operators then share one.
_MOST_POINTS = 48
#: With more operators than this, there is no room for a name under each point.
_MOST_NAMES = 16
_COLOURS = {"agrees": BLUE, "differs": RED, "unchecked": GREY}


def chart(gaps: list[OperatorGap], limits: Caps) -> Html:
    if not gaps:
        return Html()
    scale, points, focus = findings.Scale(gaps), min(len(gaps), _MOST_POINTS), findings.focus(gaps)
    groups = [range(*ends) for ends in pairwise(len(gaps) * point // points for point in range(points + 1))]
    columns = (
        _point(gaps, group, scale, f"left:{100 * i / points:.2f}%;width:{100 / points:.2f}%", is_open=focus in group)
        for i, group in enumerate(groups)
    )
    below = 22 if len(gaps) <= _MOST_NAMES else 6
    plot = f"position:relative;margin-left:44px;padding-top:{_HEIGHT + 2 * _MARGIN + below}px"
    everything = findings.gaps_table(gaps, len(gaps)) if len(gaps) > points and limits == Caps() else None
    return join(
        markup.remark(f"{findings.CHART_CAPTION} Click a point to show or hide its operator."),
        tag("div", *(_tick(height, label) for height, label in scale.ticks), *_names(gaps), *columns, style=plot),
        markup.details("Every operator", markup.grid(everything.rows, header=True)) if everything else None,
    )


def _names(gaps: list[OperatorGap]) -> list[Html]:
    share = 100 / len(gaps)
    style = f"position:absolute;top:{_HEIGHT + 2 * _MARGIN}px;width:{share:.2f}%;overflow:hidden;white-space:nowrap"
    style += f";text-align:center;font-size:11px;color:{GREY}"
    named = gaps if len(gaps) <= _MOST_NAMES else []
    return [tag("div", gap.operator, style=f"{style};left:{i * share:.2f}%") for i, gap in enumerate(named)]


def _top(height: float) -> int:
    return round(_MARGIN + _HEIGHT * (1 - height))


def _tick(height: float, label: str) -> Html:
    text = f"position:absolute;left:-44px;top:-9px;width:38px;text-align:right;font-size:11px;color:{GREY}"
    line = f"position:absolute;left:0;top:{_top(height)}px;width:100%;border-top:{RULE}"
    return tag("div", tag("div", label, style=text), style=line)


def _point(gaps: list[OperatorGap], group: range, scale: findings.Scale, across: str, *, is_open: bool) -> Html:
    index = group[findings.focus(gaps[group.start : group.stop])]
    gap, colour = gaps[index], _COLOURS[gaps[index].verdict]
    column = f"position:absolute;top:0;height:{_HEIGHT + 2 * _MARGIN}px;{across}"
    dot = f"margin:{_top(scale.height(gap)) - _DOT // 2}px auto 0;max-width:{_DOT}px;height:{_DOT}px;border-radius:4px"
    summary = tag(
        "summary",
        tag("div", style=f"{dot};background-color:{colour}"),
        title=findings.gap_name(gap),
        style=f"{column};display:block;cursor:pointer;z-index:1",
    )
    among = f", for {group.start + 1:,}–{group.stop:,}" if len(group) > 1 else ""
    place = placed_line(gap.made_at) if gap.made_at else None
    facts = join(
        tag("b", mono(findings.gap_name(gap))),
        None if gap.error is None else f" · error {findings.gap_error(gap)}",
        " · ",
        tinted(colour, findings.gap_result(gap)),
        tinted(GREY, f" · operator {index + 1:,} of {len(gaps):,}{among}"),
        place and tag("div", mono(place)),
    )
    selection = tag("div", style=f"{column};background-color:rgba(128,128,128,0.15)")
    return tag("details", summary, selection, tag("div", facts), open="open" if is_open else "")
