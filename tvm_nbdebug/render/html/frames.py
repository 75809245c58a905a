"""A stack as nested <details>: runs of one layer, then frames, then source."""

from tvm_nbdebug.render import excerpts, wording
from tvm_nbdebug.render.html import markup
from tvm_nbdebug.render.html.markup import AMBER, GREY, RED, Caps, Html, details, join, mono, tag, tinted
from tvm_nbdebug.render.places import location, upstream_url
from tvm_nbdebug.render.stack import LayerRun, Stack
from tvm_nbdebug.report import Frame


def stack_view(stack: Stack, version: str, limits: Caps) -> Html:
    shown = stack.nearest(limits.frames)
    runs = [_run(stack, run, shown, version, limits) for run in stack.runs() if shown.intersection(run.indices)]
    return join(*runs, markup.left_out(len(stack.frames) - len(shown), "frame"))


def _run(stack: Stack, run: LayerRun, shown: set[int], version: str, limits: Caps) -> Html:
    rows = []
    for folded, stretch in stack.stretches([index for index in run.indices if index in shown]):
        if folded and limits.frames is not None:
            frames = [_plumbing([stack.frames[index] for index in stretch], limits)]
        else:
            frames = [_frame(stack, index, version, limits) for index in stretch]
        behind_a_click = folded and 1 < len(stretch) < len(run.indices)
        rows += [details(tinted(GREY, f"{len(stretch)} more"), *frames)] if behind_a_click else frames
    name = wording.layer_title(run.layer)
    if stack.failing in run.indices:
        title = tinted(RED, tag("b", name))
    else:
        title = tinted(GREY, name) if all(map(stack.is_folded, run.indices)) else tag("b", name)
    size = tinted(GREY, f" · {wording.count(len(run.indices), 'frame')}")
    return details(join(title, size), *rows, is_open=stack.starts_open(run))


def _plumbing(frames: list[Frame], limits: Caps) -> Html:
    """Names and places only: half of a stack is plumbing, and a notebook saves every byte of this."""
    lines = (" · ".join(filter(None, [excerpts.shorten(f.function, limits.line_width), location(f)])) for f in frames)
    return tag("div", "\n".join(lines), style=f"{markup.MONO};color:{GREY};white-space:pre-wrap;margin-left:14px")


def _frame(stack: Stack, index: int, version: str, limits: Caps) -> Html:
    frame = stack.frames[index]
    name = excerpts.shorten(frame.function, limits.line_width)
    title = mono(
        tinted(GREY, name) if stack.is_folded(index) else name,
        " ",
        tinted(GREY, "· ", location(frame)) if location(frame) else None,
    )
    in_full = limits.frames is None or stack.is_notable(index)
    lines = limits.ir_lines if in_full else limits.source_lines
    url = upstream_url(frame, version)
    variables = [(key, excerpts.shorten(value, limits.line_width)) for key, value in (frame.locals or {}).items()]
    body = join(
        markup.text_block(frame.signature or "", limits),
        markup.code_block(excerpts.excerpt(frame.source, lines), limits.line_width) if frame.source else None,
        *(tag("div", tinted(AMBER, tag("b", "↳ ")), markup.prose(hint.title)) for hint in stack.hints_at(index)),
        details(tinted(GREY, "Locals"), markup.labelled(variables)) if variables and in_full else None,
        url and tag("a", "View on GitHub", href=url, target="_blank", rel="noopener", style=f"color:{markup.BLUE}"),
    )
    if not body:
        return tag("div", title, style="margin-left:14px")
    return details(title, body, is_open=stack.is_notable(index))
