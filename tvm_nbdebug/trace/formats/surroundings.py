"""What is printed around a failure, and so shows where its message ends."""

import re

from tvm_nbdebug.trace.tokens import Break, Token

#: A line that the rewriting steps put between two things that do not belong together.
PAGE_BREAK = "\f"

_OTHER_OUTPUT = re.compile(
    r"\f|```|~~~|</(?:pre|code|details)>|#\d+$|#{2,4} [A-Z]"  # Markdown and forums
    r"|[={_]{3,} .* [=_]{3,}$|-{3,} Captured |={40,}$|Ran \d+ tests? in |(?:FAILED|PASSED) "  # test runners
    r"|(?:\(\S+\) )?(?:\S+@\S+)?[$] |(?:\(\S+\) )?\S+@\S+[$#]|>>>|In \[\d+\]:|\(gdb\)|make(?:\[\d+\])?: "  # prompts
    r'|"""$|, all_cost:'  # the end of a worker's traceback
    r"|Process finished with exit code|Exception in thread|Exception ignored|Extension modules:|\[Task +\d"
    r"|at [\w.$<>]+\([\w .:$-]*\)$"  # Java's frames
)
_SOMEONE_WRITING = re.compile(
    r"(?:^| )(?:I(?:'[a-z]+)? [a-z]|[Mm]y [a-z]|[Aa]ny(?:one|body| ideas?| help| suggestions?)\b"
    r"|someone\b|[Tt]hanks?\b)"
)


def read(line: str) -> list[Token]:
    return [Break()] if _OTHER_OUTPUT.match(line) or _SOMEONE_WRITING.search(line) else []
