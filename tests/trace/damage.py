"""What happens to a log on its way to us."""

import json
import re
import textwrap


def _each_line(change):
    return lambda text: "\n".join(change(line, number) for number, line in enumerate(text.split("\n")))


def _prefix(prefix):
    return _each_line(lambda line, number: prefix.format(number % 60) + line)


def _wrap(width):
    return _each_line(lambda line, _: "\n".join(line[i : i + width] for i in range(0, len(line), width)))


def _fill(line, _):
    return textwrap.fill(line, 72, break_long_words=False, break_on_hyphens=False)


PREFIXES = {
    "quote": _prefix("> "),
    "double quote": _prefix("> > "),
    "comment": _prefix("# "),
    "pytest": _prefix("E   "),
    "github": _prefix("2024-05-06T07:08:{:02}.1234567Z "),
    "jenkins": _prefix("[2024-05-06T07:08:{:02}.123Z] "),
    "clock": _prefix("07:08:{:02}  "),
    "logging": _prefix("2024-05-06 07:08:{:02},123 - worker - ERROR - "),
    "logcat": _prefix("05-06 07:08:{:02}.123  1234  1250 W System.err: "),
    "logcat brief": _prefix("E/TVM_RUNTIME( 1234): "),
    "torchrun": _prefix("[rank0]: "),
    "docker": _prefix("#14 3.{:02} "),
}
OTHERS = {
    "curly quotes": lambda text: re.sub(r'"([^"\n]*)"', r"“\1”", text),
    "no indentation": _each_line(lambda line, _: line.lstrip()),
    "indented": _prefix("    "),
    "double spacing": lambda text: text.replace("\n", "\n\n"),
    "no-break spaces": lambda text: text.replace("  ", "\xa0\xa0"),
    "prose": lambda text: f"Hi all,\nI built my model and got this:\n\n{text}\n\nDoes anyone know why? Thanks!",
    "fence": lambda text: f"### Actual behavior\n\n```python\n{text}\n```\n\n### Environment\nUbuntu 22.04",
    "links": lambda text: re.sub(r'(?<=File ")([^"\n]+\.py)', r"[\1](https://localhost:8080/#)", text),
    "colour": _each_line(lambda line, _: f"\x1b[0;31m{line}\x1b[0m"),
    "colour on Discourse": _each_line(lambda line, _: f"e[1m{line}e[0m"),
    "trailing spaces": _each_line(lambda line, _: f"{line}  "),
    "crlf": lambda text: text.replace("\n", "\r\n"),
    "bom": lambda text: "\ufeff" + text,
}
#: These change what the lines are, so they are not combined with the others.
RESHAPING = {
    "literal newlines": lambda text: text.replace("\n", "\\n"),
    "json": lambda text: json.dumps({"level": "error", "message": text}, ensure_ascii=False),
    "wrap at 80": _wrap(80),
    "wrap at 100": _wrap(100),
    "wrap at 57": _wrap(57),
    "wrap at spaces": _each_line(_fill),
    "wrap at spaces, then quote": lambda text: _prefix("> ")(_each_line(_fill)(text)),
    "unknown prefix": _prefix("worker_{} | "),
}
DAMAGE = PREFIXES | OTHERS | RESHAPING
