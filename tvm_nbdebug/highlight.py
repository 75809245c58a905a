"""Source and IR as `Code`: text plus Pygments token classes, never HTML."""

import re
from collections.abc import Iterable, Iterator
from functools import cache, lru_cache
from itertools import groupby
from typing import Any, ClassVar

from pygments.lexer import Lexer, RegexLexer, words
from pygments.lexers import get_lexer_by_name
from pygments.token import STANDARD_TYPES, Comment, Keyword, Name, Number, String, Text

from tvm_nbdebug.report import Code

#: Classes that themes leave uncoloured. Dropping them keeps a saved report small.
_PLAIN = {"w", "n", "p", "o", "err"}
#: A longer line is generated code or a dumped tensor, and some lexers take quadratic time on it.
_LONGEST_LEXED_LINE = 2000
_CONTEXT_LINES = 3
#: Python's comments and strings. A long string gives its opening quotes, and its closing ones if it has any.
_LITERALS = re.compile(
    r"#[^\n]*|(\"{3}|'{3})(?:\\.|[^\\])*?(\1|\Z)|\"(?:\\.|[^\"\\\n])*\"|'(?:\\.|[^'\\\n])*'", re.DOTALL
)


class RelayLexer(RegexLexer):
    """Relay's text format."""

    tokens: ClassVar[dict[str, list[Any]]] = {
        "root": [
            (r"/\*.*?\*/|//.*|#\[.*", Comment),
            (r'"[^"\n]*"', String),
            (r"@[\w.]+", Name.Function),
            (r"%[\w.:/]*\w", Name.Variable),
            (words(("def", "fn", "let", "if", "else", "match", "type", "meta", "free_var"), suffix=r"\b"), Keyword),
            (r"(?:Tensor|bool|(?:u?int|b?float)\d+)\b", Keyword.Type),
            (r"[A-Za-z_][\w.]*(?=\()", Name.Builtin),
            (r"-?\d[\w.]*", Number),
            (r"\w+|\s+|.", Text),
        ]
    }


def highlight(text: str, language: str, *, first_line: int = 1, marked: Iterable[int] = ()) -> Code:
    """Highlight "python" (TVMScript too), "cpp", "relay" or "text"."""
    return Code(text, language, first_line=first_line, marked=list(marked), tokens=_tokens(text, language))


def highlight_around(lines: list[str], line: int, language: str) -> Code | None:
    """A file's line, marked, and the few round it. `lines` keep their ends."""
    if not 0 < line <= len(lines):
        return None
    first = max(line - _CONTEXT_LINES, 1)
    text = "".join(lines[first - 1 : line + _CONTEXT_LINES]).rstrip()
    # Lines that start inside a docstring are lexed with its opening quotes, which are then taken off again.
    literals = _LITERALS.findall("".join(lines[: first - 1])) if language == "python" else []
    quotes = literals[-1][0] if literals and not literals[-1][1] else ""
    tokens = re.sub(r"^\d+", lambda run: str(int(run[0]) - len(quotes)), _tokens(quotes + text, language))
    return Code(text, language, first_line=first, marked=[line], tokens=tokens)


def token_runs(code: Code) -> Iterator[tuple[str, str]]:
    """The text of `code` as (Pygments class, text) pairs."""
    start = 0
    for length, style in re.findall(r"(\d{1,9})([a-z]\w*)?", code.tokens):
        yield style, code.text[start : start + int(length)]
        start += int(length)
    yield "", code.text[start:]


@cache
def _lexer(language: str) -> Lexer:
    return RelayLexer() if language == "relay" else get_lexer_by_name(language)


@lru_cache(maxsize=256)
def _tokens(text: str, language: str) -> str:
    if any(len(line) > _LONGEST_LEXED_LINE for line in text.split("\n")):
        return ""
    tokens = ((_style(kind), len(part)) for _, kind, part in _lexer(language).get_tokens_unprocessed(text))
    return " ".join(f"{sum(n for _, n in run)}{style}" for style, run in groupby(tokens, lambda token: token[0]))


def _style(kind: Any) -> str:
    style = STANDARD_TYPES.get(kind, "")
    return "" if style in _PLAIN else style
