"""The pass pipeline: the failing chain, what each pass changed, and where the time went."""

from tvm_nbdebug.render import diffs, excerpts, wording
from tvm_nbdebug.render.html import markup
from tvm_nbdebug.render.html.markup import GREY, RED, Caps, Html, details, join, mono, tag, tinted
from tvm_nbdebug.report import Pass

#: What the markup round one diff costs, so that many tiny diffs also reach the cap.
_ROW_CHARACTERS = 500


def passes_view(passes: list[Pass], limits: Caps) -> Html:
    if not passes:
        return Html()
    chain = excerpts.failing_chain(passes)
    slowest = [[mono(name), f"{runs:,}", wording.duration(ms)] for name, runs, ms in excerpts.slowest_passes(passes)]
    return join(
        chain and tag("div", "Failed in ", mono(tinted(RED, chain)), style="margin:4px 0"),
        _changes(diffs.changing_passes(passes), limits),
        markup.grid([["Slowest passes", "runs", "own time"], *slowest], header=True) if slowest else None,
        _timeline(passes) if limits.diff_characters is None else None,
    )


def _changes(changed: list[Pass], limits: Caps) -> Html:
    """The last changes that fit: they are the nearest to a failure."""
    rows: list[Html] = []
    used = 0
    for run in reversed(changed):
        row = _change(run, limits)
        used += max(len(row), _ROW_CHARACTERS)
        if limits.diff_characters is not None and used > limits.diff_characters:
            break
        rows.append(row)
    return join(markup.left_out(len(changed) - len(rows), "earlier change"), *reversed(rows))


def _change(run: Pass, limits: Caps) -> Html:
    if run.diff is None:
        return tag("div", mono(run.name), tinted(GREY, " · the size cap left its diff out"), style="padding:2px 14px")
    title = join(mono(run.name), tinted(GREY, f" · {diffs.diff_size(run.diff)} · {wording.duration(run.ms)}"))
    return details(title, markup.diff_block(diffs.diff_body(run.diff), limits.ir_lines, limits.line_width))


def _timeline(passes: list[Pass]) -> Html:
    lines = ((run, f"{wording.duration(run.ms):>8}  {'  ' * min(run.depth, 20)}{run.name}\n") for run in passes)
    return details("Every pass, in order", markup.block(*(tinted(RED, s) if run.failed else s for run, s in lines)))
