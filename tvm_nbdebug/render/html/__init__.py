"""A report as HTML with no script: a fragment for a notebook, or a page of its own."""

from tvm_nbdebug.render import wording
from tvm_nbdebug.render.html.markup import GREY, Caps, Html, details, join, prose, root, tag, tinted
from tvm_nbdebug.render.html.sections import IN_NOTEBOOK, folded, sections
from tvm_nbdebug.render.html.summary import summary
from tvm_nbdebug.render.sharing import shareable
from tvm_nbdebug.report import Report

_PAGE = """<!DOCTYPE html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
{title}
<style>
:root {{ color-scheme: light dark; font-family: system-ui, sans-serif; }}
body {{ max-width: 1040px; margin: 24px auto; padding: 0 16px; }}
article + article {{ margin-top: 48px; }}
</style>
</head>
<body>
{body}
</body>
</html>
"""


def to_html(report: Report) -> str:
    """A fragment that survives Jupyter's sanitiser. Long parts are cut, and say so."""
    return str(_fragment(report, IN_NOTEBOOK))


def to_page(reports: list[Report]) -> str:
    """One self-contained file for other people, in which nothing is cut for length."""
    reports = [shareable(report) for report in reports]
    title = wording.headline(reports[0]) if len(reports) == 1 else wording.count(len(reports), "TVM report")
    articles = (tag("article", _fragment(report, Caps())) for report in reports)
    return _PAGE.format(title=tag("title", title), body=join(*articles))


def _fragment(report: Report, limits: Caps) -> Html:
    body = join(summary(report, limits), folded(sections(report, limits)))
    if not (report.failed or report.profile):
        body = details(tinted(GREY, prose(wording.headline(report))), body)
    return root(body)
