"""Colour codes, typography and markup."""

import html
import re

#: A paste may lose the escape character, or show it as a symbol or spelled out.
_COLOUR = re.compile(
    r"\x1b\[[0-?]{0,40}[@-~]|\x1b\][^\x07\x1b\n]{0,500}(?:\x07|\x1b\\)|(?:\\x1b|\\u001b|\\033|\^\[|[␛�])\[[\d;]{0,40}m"
)
_BARE_COLOUR = r"\[\d[\d;]{0,40}m"
_TYPOGRAPHY = {"“": '"', "”": '"', "„": '"', "‘": "'", "’": "'", "\xa0": " ", "\u200b": "", "\ufeff": "", "\0": ""}
_LINK = re.compile(r"\[([^\[\]\n]{1,500})\]\((?:https?|file|vscode[\w-]*):[^\s)]{0,1000}\)")
_TAG = re.compile(r"</?(?:pre|code|b|strong|a|span)(?: [a-z]+=[^<>\n]{0,500})?>")
_INLINE_CODE = re.compile(r"(?m)^(?:`{1,3}(?=Traceback|File \"|[\w.]+Error)|\*\*(?=[\w.]+Error))(.*?)(?:`+|\*\*)?$")


def without_colour(text: str) -> str:
    text = _COLOUR.sub("", text)
    resets = text.count("[0m")
    if resets and resets == text.count("e[0m"):  # Discourse shows the escape character as "e"
        return re.sub(f"e{_BARE_COLOUR}", "", text)
    return re.sub(_BARE_COLOUR, "", text) if resets else text


def without_padding(lines: list[str]) -> list[str]:
    """Spaces after nearly every line were added, by a terminal or for Markdown. After a few, they mark a wrap."""
    padding = sorted(len(line) - len(line.rstrip(" ")) for line in lines if line.strip())
    if not padding or not padding[len(padding) // 4]:
        return lines
    added = padding[len(padding) // 4]
    is_even = added == padding[len(padding) * 3 // 4]
    return [line.removesuffix(" " * added) if is_even else line.rstrip(" ") for line in lines]


def plain(text: str) -> str:
    """Straight quotes, and no Markdown or HTML around the words."""
    for fancy, simple in _TYPOGRAPHY.items():
        text = text.replace(fancy, simple)
    text = _TAG.sub("", _LINK.sub(r"\1", text))
    if "File &quot;" in text or re.search(r", in &lt;|&gt;::", text):
        text = html.unescape(text)
    return _INLINE_CODE.sub(r"\1", text) if "`" in text or "**" in text else text
