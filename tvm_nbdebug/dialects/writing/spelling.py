"""How to write an operator call in Python."""

import inspect
import sys
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache
from operator import attrgetter
from typing import Any

from tvm_nbdebug import dialects
from tvm_nbdebug.dialects.graph import Node
from tvm_nbdebug.dialects.literal import UnwritableError, literal


@dataclass(frozen=True)
class Constructor:
    """A call to the operator's own Python function, such as `relay.nn.conv2d`."""

    path: str
    parameters: list[str]
    #: The parameters that take the operands, in the operands' order.
    roles: list[str]
    attributes: dict[str, Any]
    takes_lists: bool = False
    suffix: str = ""

    def text(self, operands: list[str]) -> str:
        given = dict(zip(self.roles, operands, strict=True))
        leading = next((i for i, name in enumerate(self.parameters) if name not in given), len(self.parameters))
        arguments = [given.pop(name) for name in self.parameters[:leading]]
        given |= {name: literal(value) for name, value in self.attributes.items()}
        return f"{self.path}({', '.join([*arguments, *(f'{k}={v}' for k, v in given.items())])}){self.suffix}"


@dataclass(frozen=True)
class RawCall:
    """A call node made by hand, for an operator whose function cannot make this very call."""

    package: str
    node: Node
    takes_lists: bool = False

    def text(self, operands: list[str]) -> str:
        call = self.node.expr
        arguments = [f"tvm.ir.Op.get({literal(str(call.op.name))})", f"[{', '.join(operands)}]"]
        if call.attrs is not None:
            info = getattr(call.attrs, "__tvm_ffi_type_info__", None)
            kind = info.type_key if info else repr(call.attrs).partition("(")[0]
            fields = [f"{name}={literal(value)}" for name, value in self.node.attributes.items()]
            arguments.append(f"tvm.ir.make_node({', '.join([literal(kind), *fields])})")
        return f"{self.package}.Call({', '.join(arguments)})"


@cache
def spell(node: Node, package: str) -> Constructor | RawCall:
    """The plainest call that makes this node. Each guess is checked by making the call and comparing."""
    for guess in _guesses(node, package):
        if node.expr is None:  # the constructor itself raised
            return guess
        if (made := _make(guess, node)) is not None:
            for name in guess.attributes:
                fewer = replace(guess, attributes={k: v for k, v in guess.attributes.items() if k != name})
                guess = guess if _make(fewer, node) is None else fewer
            return replace(guess, suffix=".astuple()" * hasattr(type(made), "astuple"))
    if node.expr is None:
        raise UnwritableError
    return RawCall(package, node)


def _guesses(node: Node, package: str) -> Iterator[Constructor]:
    name = node.label.removeprefix("dyn.")
    for path in (f"relay.{name}", f"relay.op.{name}") if package == "relay" else (f"relax.op.{name}",):
        with suppress(AttributeError, TypeError, ValueError):
            parameters = inspect.signature(attrgetter(path)(sys.modules["tvm"])).parameters
            attributes = {k: _like(v, parameters[k].default) for k, v in node.attributes.items() if k in parameters}
            roles = [parameter for parameter in parameters if parameter not in attributes][: len(node.inputs)]
            if node.expr is None:
                roles = node.roles
                attributes = {k: v for k, v in attributes.items() if repr(v) != repr(parameters[k].default)}
            for takes_lists in (True, False):
                yield Constructor(path, list(parameters), roles, attributes, takes_lists)


def _like(value: Any, default: Any) -> Any:
    """Old TVM stores a flag as a number."""
    return bool(value) if isinstance(default, bool) and value in (0, 1) else value


def _make(guess: Constructor, node: Node) -> Any:
    """What the guess makes from the node's own operands, if that is the same call."""
    tvm, call = sys.modules["tvm"], node.expr
    operands = [list(arg.fields) if guess.takes_lists and hasattr(type(arg), "fields") else arg for arg in call.args]
    with suppress(Exception):  # a wrong guess may raise anything, and the next one is then tried
        made = attrgetter(guess.path)(tvm)(**dict(zip(guess.roles, operands, strict=True)), **guess.attributes)
        twin = made.astuple() if hasattr(type(made), "astuple") else made
        pairs = zip([twin.op, twin.attrs, *twin.args], [call.op, call.attrs, *call.args], strict=True)
        if all(a is b or a.same_as(b) or dialects.current().equal(a, b) for a, b in pairs):
            return made
    return None
