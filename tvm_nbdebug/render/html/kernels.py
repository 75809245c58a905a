"""Time by kernel, with no script. Each bar is the summary of a <details>, whose body has the kernel's TIR."""

from tvm_nbdebug.render import excerpts, timings
from tvm_nbdebug.render.html import markup
from tvm_nbdebug.render.html.markup import BLUE, GREY, Caps, Html, join, mono, tag, tinted
from tvm_nbdebug.render.places import placed_line
from tvm_nbdebug.render.wording import count
from tvm_nbdebug.report import KernelTime, Profile

_KERNELS_AT_ONCE, _OPERATORS = 8, 24


def kernels_view(profile: Profile, limits: Caps) -> Html:
    bars = [_bar(kernel, profile, limits) for kernel in profile.kernels]
    more = tinted(GREY, count(len(bars) - _KERNELS_AT_ONCE, "more kernel"))
    rest = markup.details(more, *bars[_KERNELS_AT_ONCE:]) if bars[_KERNELS_AT_ONCE:] else None
    return join(markup.remark("Click a bar to see its kernel."), *bars[:_KERNELS_AT_ONCE], rest) if bars else Html()


def _bar(kernel: KernelTime, profile: Profile, limits: Caps) -> Html:
    share, cell = timings.share(kernel, profile), "display:inline-block;vertical-align:middle;margin-right:10px"
    bar = tag("div", style=f"width:{100 * share:.1f}%;min-width:1px;height:12px;background-color:{BLUE}")
    summary = join(
        tag("div", bar, style=f"{cell};width:140px;background-color:{markup.GREY_WASH}"),
        tag("span", timings.percent(share), style=f"{cell};width:34px;text-align:right"),
        tag("span", timings.time_text(kernel.seconds), style=f"{cell};width:52px;text-align:right"),
        mono(timings.operators_text(kernel) or timings.short_name(kernel)),
        tinted(GREY, *(f" · {reason}" for reason in kernel.reasons)),
    )
    theirs = kernel.reference_seconds
    facts = [
        ("Kernel", kernel.name),
        ("Operators", timings.operators_text(kernel, _OPERATORS)),
        ("Made at", kernel.made_at and placed_line(kernel.made_at)),
        ("Calls", str(kernel.calls)),
        ("Rate", timings.rate(kernel)),
        (profile.reference or "", theirs is not None and f"{timings.time_text(theirs)}, with its fusions off"),
    ]
    body = [markup.labelled([(label, value) for label, value in facts if value])]
    if kernel.ir:
        part = excerpts.excerpt(kernel.ir, limits.text_lines)
        body += [markup.remark(excerpts.extent(part).capitalize()), markup.code_block(part, limits.line_width)]
    return markup.details(summary, *body)
