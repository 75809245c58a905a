"""The failing operator's attributes, and its neighbours drawn with boxes and borders: the sanitiser removes SVG."""

from tvm_nbdebug.render import wording
from tvm_nbdebug.render.graph import Branch, trees
from tvm_nbdebug.render.html import markup
from tvm_nbdebug.render.html.markup import GREY, Html, join, tag, tinted
from tvm_nbdebug.report import Operator

_EDGE = f"1px solid {GREY}"
_MARKS = {"failing": (markup.RED, markup.RED_WASH), "origin": (markup.AMBER, markup.AMBER_WASH)}


def operator_view(operator: Operator) -> Html:
    drawing = [_row([join(_branch(tree), _type(tree))]) for tree in trees(operator.graph)]
    style = f"{markup.MONO};white-space:nowrap;overflow:auto;margin:6px 0"
    return join(
        tag("div", *(tag("div", tree, style="display:inline-block") for tree in drawing), style=style)
        if drawing
        else None,
        markup.labelled(list(operator.attributes.items())),
    )


def _row(cells: list[Html]) -> Html:
    style = "display:table-cell;vertical-align:bottom;text-align:center"
    return tag("div", *(tag("div", cell, style=style) for cell in cells), style="display:table;margin:0 auto")


def _branch(branch: Branch) -> Html:
    """A node below its inputs, whose edges meet in a bracket above it."""
    last = len(branch.inputs) - 1
    inputs = [
        join(_branch(child), _type(child), _joint(left=i > 0, right=i < last)) for i, child in enumerate(branch.inputs)
    ]
    arrow = tag("div", "▼", style=f"color:{GREY};font-size:9px;line-height:1") if inputs else None
    return join(_row(inputs) if inputs else None, arrow, _box(branch))


def _box(branch: Branch) -> Html:
    node = branch.node
    colour, wash = _MARKS.get(node.mark or "", (GREY, markup.GREY_WASH))
    note = "same node again" if branch.repeated else wording.GRAPH_MARKS.get(node.mark or "")
    border = f"border:1px {'dashed' if branch.repeated else 'solid'} {colour};border-radius:5px"
    return tag(
        "div",
        tag("b", node.label),
        node.name and tag("div", node.name),
        note and tag("div", tinted(colour, note)),
        style=f"display:inline-block;{border};background-color:{wash};padding:3px 10px;margin:0 8px",
    )


def _type(branch: Branch) -> Html:
    style = f"color:{GREY};font-size:11px;padding:0 8px"
    return join(_joint(), tag("div", branch.node.type, style=style)) if branch.node.type else Html()


def _joint(*, left: bool = False, right: bool = False) -> Html:
    """A short vertical line, with a foot to either side."""
    half = "display:table-cell;width:50%;height:7px"
    foot = f";border-bottom:{_EDGE}"
    halves = tag("div", style=f"{half};border-right:{_EDGE}{foot * left}"), tag("div", style=half + foot * right)
    return tag("div", *halves, style="display:table;width:100%")
