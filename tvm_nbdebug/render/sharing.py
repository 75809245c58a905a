"""A report for other people. labextension/src/model/sharing.ts is its twin."""

import dataclasses
import os
import re
from functools import cache
from typing import Any

from tvm_nbdebug.highlight import highlight
from tvm_nbdebug.render.places import is_tvms, source_line
from tvm_nbdebug.report import Code, Fix, Frame, Report

#: A path starts a word, or follows a compiler flag, a colour code or a spelled-out newline.
_PATH_START = r"(?:(?<![\w.~-])|(?<=-[IL]|\dm|\\n))"
_NAME = r"[\w.@-]+"
_SPACED_NAME = rf"(?:[\w.@ -]{{1,64}}(?=[\\/])|{_NAME})"
_HOMES = [
    rf"(?:/mnt|/cygdrive)?/[a-z]/Users/{_SPACED_NAME}",
    rf"[A-Za-z]:[\\/]+[Uu]sers[\\/]+{_SPACED_NAME}",
    rf"/(?:home\d*|Users)/{_NAME}",
    rf"(?:/{_NAME}){{1,3}}/(?:home\d*|[Uu]sers)/{_NAME}(?=/)",
    rf"\\\\wsl[\w.$]*\\+{_NAME}\\+home\\+{_NAME}",
    r"/root(?![\w.-])",
]
_HOME = re.compile(f"{_PATH_START}(?:{'|'.join(_HOMES)})")
#: Code that gets run, and source that is matched against a cell.
_EXACT = ("code", "text", "cell_edits")
#: A name such as HF_TOKEN, then what assigns to it, as a variable, a keyword or a key. `token_ids` is a model's input.
_SECRET = re.compile(
    r"((?:token|secret|passw(?:or)?d|passphrase|credentials?|authorization|(?:api|access|private|auth)[_-]?key)"
    r"(?:_(?!ids?\b|type)\w{1,40}|\d{1,3})?(?:[\"']\]?)?(?:: ?str)? ?[=:] {0,40}\(?[rbf]?)"
    r"(\"\"\"|'''|\"|')(?:\\.|(?!\2)[^\\\n])+",
    re.IGNORECASE,
)
_URL_LOGIN = re.compile(r"(?<=://)[^\s/@]{1,200}@")


def shareable(report: Report) -> Report:
    """A copy with no home folders, secrets, variables or fixes' cells, and of the user's source only what failed."""
    shared: Report = _shared(report)
    return shared


def scrubbed(text: str) -> str:
    """Home folders become `~`, and a string assigned to a name like TOKEN becomes "…"."""
    return _URL_LOGIN.sub("…@", _SECRET.sub(r"\1\2…", _HOME.sub("~", without_unusual_home(text))))


def without_unusual_home(data: Any) -> Any:
    """Text or a report's JSON, with `~` for a home such as /data/ada, which the explorer cannot know to be one."""
    if isinstance(data, list):
        return [without_unusual_home(item) for item in data]
    if isinstance(data, dict):
        return {key: item if key in _EXACT else without_unusual_home(item) for key, item in data.items()}
    home = _unusual_home(os.environ.get("HOME", ""))
    return home.sub("~", data) if home and isinstance(data, str) else data


@cache
def _unusual_home(home: str) -> re.Pattern[str] | None:
    home = home.rstrip("/")
    return re.compile(rf"{_PATH_START}{re.escape(home)}(?![\w.-])") if home and not _HOME.fullmatch(home) else None


def _shared(value: Any) -> Any:
    if isinstance(value, str):
        return scrubbed(value)
    if isinstance(value, list):
        return [_shared(item) for item in value]
    if isinstance(value, dict):
        return {key: _shared(item) for key, item in value.items()}
    if isinstance(value, Code):
        text = scrubbed(value.text)
        return value if text == value.text else dataclasses.replace(value, text=text, tokens="")
    if isinstance(value, Fix):
        value = dataclasses.replace(value, code="", cell_edits=[])
    if isinstance(value, Frame):
        value = dataclasses.replace(value, locals=None, source=value.source if is_tvms(value) else _own_line(value))
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return dataclasses.replace(value, **_shared(vars(value)))
    return value


def _own_line(frame: Frame) -> Code | None:
    if not (frame.line and (line := source_line(frame))):
        return None
    language = "python" if frame.language == "python" else "cpp"
    return highlight(scrubbed(line), language, first_line=frame.line, marked=[frame.line])
