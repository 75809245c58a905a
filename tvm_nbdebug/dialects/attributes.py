"""Other values for an operator's attributes: its function's defaults, and those that TVM's own documentation lists."""

import difflib
import inspect
import re
from collections.abc import Iterator
from operator import attrgetter
from typing import Any

from tvm_nbdebug import dialects
from tvm_nbdebug.dialects.graph import Node
from tvm_nbdebug.dialects.plain import plain
from tvm_nbdebug.dialects.writing.spelling import Constructor, spell

#: These say what the operands are, so another value would describe other operands.
_DESCRIPTIVE = re.compile(r"layout|dtype|channels|kernel_size|units|groups|shape")
_QUOTED = re.compile(r"""['"`]([a-zA-Z]\w+)['"`]""")
_BRACKETED = re.compile(r"[\[(]((?:\w+, ?)+(?:or )?\w+)[\])]")


def alternatives(node: Node) -> Iterator[tuple[str, Any]]:
    """Each attribute with each other value. Words come first, since they choose between whole code paths."""
    function = _function(node)
    defaults = {n: p.default for n, p in inspect.signature(function).parameters.items()} if function else {}
    open_ = {name: value for name, value in node.attributes.items() if not _DESCRIPTIVE.search(name)}
    for name, value in sorted(open_.items(), key=lambda item: not isinstance(item[1], str)):
        default = defaults.get(name)
        if isinstance(value, str):
            others: list[Any] = sorted(_words(node, name), key=lambda word: word == default)
        elif isinstance(default, bool):
            node.attributes[name], others = bool(value), [not value]
        elif name == "axis" and isinstance(value, int) and node.type is None:
            others = list(range(len(node.inputs[0].shape or ())))
        else:
            others = [plain(default)] if isinstance(default, int | float | tuple | list) else []
        yield from ((name, other) for other in others if other != value and not _spreads_to(other, value))


def undocumented_word(node: Node) -> str | None:
    """The first attribute whose value is not among those that TVM lists for it."""
    return next((name for name in node.attributes if _other_words(node, name)), None)


def _other_words(node: Node, name: str) -> list[str]:
    """Those that TVM lists, if the attribute's own is not one."""
    given = node.attributes[name]
    words = _words(node, name) if isinstance(given, str) and given and not _DESCRIPTIVE.search(name) else []
    return [] if given in words else words


def is_misspelt(node: Node, name: str) -> str | None:
    """The word that was meant, if this attribute's is not one of those that TVM lists and is like one."""
    given = node.attributes[name]
    if not (words := _other_words(node, name)):
        return None
    related = [word for word in words if given.lower() in word or word in given.lower()]
    return next(iter(related or difflib.get_close_matches(given, words, 1)), None)


def _words(node: Node, name: str) -> list[str]:
    function = _function(node)
    section = re.search(rf"^{name} ?:.*\n((?:(?: .*)?\n)+)", f"{inspect.getdoc(function) or ''}\n", re.MULTILINE)
    text = f"{section[0] if section else ''} {dialects.current().attribute_notes(node.expr.attrs).get(name, '')}"
    lists = (word for group in _BRACKETED.findall(text) for word in re.findall(r"[a-zA-Z]\w+", group))
    default = inspect.signature(function).parameters.get(name) if function else None
    words = [
        *_QUOTED.findall(text),
        *lists,
        *([default.default] if default and isinstance(default.default, str) else []),
    ]
    return [
        word for word in dict.fromkeys(words) if word not in ("or", "str", "optional", *node.roles, *node.attributes)
    ]


def _function(node: Node) -> Any:
    dialect = dialects.current()
    spelling = spell(node, dialect.package)
    return attrgetter(spelling.path)(dialect.tvm) if isinstance(spelling, Constructor) else None


def _spreads_to(default: Any, value: Any) -> bool:
    """A padding of (0, 0) is stored as (0, 0, 0, 0)."""
    return isinstance(value, tuple) and set(default if isinstance(default, tuple) else [default]) == set(value)
