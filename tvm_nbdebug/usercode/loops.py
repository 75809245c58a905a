"""Where a loop that failed can go on, so that no turn is lost or made twice."""

import ast
from collections.abc import Iterator, Mapping
from contextlib import suppress
from itertools import islice
from typing import Any

from tvm_nbdebug.usercode.names import called_name, look_up, names_in
from tvm_nbdebug.usercode.source import Source
from tvm_nbdebug.usercode.values import holds_iterator, home_of

#: Calls that give the same items each time.
_PLAIN_CALLS = {"range", "len", "zip", "enumerate", "reversed", "sorted", "list", "items", "keys", "values", "product"}
_MOST_TURNS = 100_000


def remaining(source: Source, items: ast.expr, target: ast.expr, namespace: Mapping[str, Any]) -> str | None:
    """Python for the items of `for target in items` from the one that `target` holds now. None if that is not known.

    At the first turn of a list, this is the text of `items` itself.
    """
    text = source.text_of(items)
    if (turn := _turn(items, target, namespace)) is not None:
        return f"itertools.islice({text}, {turn}, None)" if turn else text
    if isinstance(look_up(items, namespace), Iterator):
        names = [part.id for part in ast.walk(target) if isinstance(part, ast.Name)]
        is_whole = len(set(names)) == len(names) and set(names) <= namespace.keys()
        return f"itertools.chain([{ast.unparse(target)}], {text})" if is_whole else None
    if not isinstance(items, ast.Call) or not items.args:
        return None
    function, parts = source.text_of(items.func), getattr(target, "elts", [])
    match called_name(items):
        case "tqdm" if rest := remaining(source, items.args[0], target, namespace):
            return text.replace(source.text_of(items.args[0]), rest, 1)
        case "enumerate" if len(parts) == 2 and type(count := look_up(parts[0], namespace)) is int:
            rest = remaining(source, items.args[0], parts[1], namespace)
            return rest and f"{function}({rest}, {count})"
        case "zip" if len(parts) == len(items.args):
            rests = [remaining(source, *pair, namespace) for pair in zip(items.args, parts, strict=True)]
            keywords = map(source.text_of, items.keywords)
            return None if None in rests else f"{function}({', '.join([*filter(None, rests), *keywords])})"
    return None


def _turn(items: ast.expr, target: ast.expr, namespace: Mapping[str, Any]) -> int | None:
    """The position of the one item that the target holds, if the items can be listed again without using them up."""
    values = {name: namespace[name] for name in names_in(items) & namespace.keys()}
    calls = [part for part in ast.walk(items) if isinstance(part, ast.Call)]
    homes = {home_of(value).partition(".")[0] for value in values.values()}
    is_plain = homes <= {"builtins", "collections", "itertools", "numpy"} and not any(map(callable, values.values()))
    if not is_plain or any(map(holds_iterator, values.values())) or not set(map(called_name, calls)) <= _PLAIN_CALLS:
        return None
    with suppress(Exception):
        listed = eval(compile(ast.Expression(items), "<items>", "eval"), values)
        turns = [turn for turn, item in enumerate(islice(listed, _MOST_TURNS)) if _holds(target, item, namespace)]
        return turns[0] if len(turns) == 1 else None
    return None


def _holds(target: ast.expr, item: Any, namespace: Mapping[str, Any]) -> bool:
    if isinstance(target, ast.Tuple | ast.List):
        return all(_holds(*pair, namespace) for pair in zip(target.elts, item, strict=True))
    value = look_up(target, namespace)
    if value is item or type(value) is not type(item):
        return value is item
    if home_of(value) == "numpy" and value.ndim:  # each turn has a new view of a row
        return bool(value.__array_interface__ == item.__array_interface__)
    return home_of(value) in ("builtins", "numpy") and bool(value == item)
