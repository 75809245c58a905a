"""A call as the user wrote it, whose arguments a fix can read and change."""

import ast
import inspect
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from typing import Any

import executing

from tvm_nbdebug.probe.recording import Site
from tvm_nbdebug.usercode.code import UserCode
from tvm_nbdebug.usercode.editing import edited
from tvm_nbdebug.usercode.names import called_name, look_up
from tvm_nbdebug.usercode.source import Edit, Located, Source

_POSITIONAL = (inspect.Parameter.POSITIONAL_ONLY, inspect.Parameter.POSITIONAL_OR_KEYWORD)


@dataclass
class UserCall:
    """`function` is what was called, where that is known: it names the positional arguments."""

    source: Source
    node: ast.Call
    function: Any

    @property
    def name(self) -> str:
        """The last part of what was called: "conv2d"."""
        return called_name(self.node)

    def argument(self, parameter: str | int) -> ast.expr | None:
        """What was written for a parameter, by its name or its position."""
        names, args = self._positional_names(), self.node.args
        position = parameter if isinstance(parameter, int) else [*names, parameter].index(parameter)
        name = parameter if isinstance(parameter, str) else names[parameter] if parameter < len(names) else None
        is_known = isinstance(parameter, int) or parameter in names
        if is_known and position < len(args) and not any(isinstance(arg, ast.Starred) for arg in args[: position + 1]):
            return args[position]
        return next((keyword.value for keyword in self.node.keywords if name and keyword.arg == name), None)

    def text(self, parameter: str | int) -> str | None:
        argument = self.argument(parameter)
        return self.source.text_of(argument) if argument else None

    def set(self, parameter: str, text: str) -> Edit:
        """Replace an argument, or add it by keyword."""
        if argument := self.argument(parameter):
            return self.source.replace(argument, text)
        given: list[Located] = [self.node.func, *self.node.args, *self.node.keywords]
        last, end = max(self.source.span(part)[1] for part in given), self.source.span(self.node)[1] - 1
        uncommented = re.sub(rb"#.*", lambda comment: b" " * len(comment[0]), self.source.data[last:end])
        before_bracket = self.source.data[:last] + uncommented.rstrip()
        separator = "" if before_bracket.endswith(b"(") else " " if before_bracket.endswith(b",") else ", "
        return Edit(self.source, len(before_bracket), len(before_bracket), f"{separator}{parameter}={text}")

    def with_arguments(self, texts: dict[str, str]) -> Edit:
        """Set several arguments in one edit."""
        old = {name: text for name, text in texts.items() if self.argument(name)}
        edits = [self.set(name, text) for name, text in old.items()]
        if new := [f"{name}={text}" for name, text in texts.items() if name not in old]:
            edits.append(self.set(*", ".join(new).split("=", 1)))
        return self.replace(edited(self.source, edits, *self.source.span(self.node)))

    def drop(self, parameter: str) -> Edit:
        """Remove a keyword argument."""
        kept: list[Located] = [
            *self.node.args,
            *(keyword for keyword in self.node.keywords if keyword.arg != parameter),
        ]
        return self.replace(f"{self.source.text_of(self.node.func)}({', '.join(map(self.source.text_of, kept))})")

    def replace(self, text: str) -> Edit:
        return self.source.replace(self.node, text)

    def _positional_names(self) -> list[str]:
        with suppress(TypeError, ValueError, AttributeError):
            return [p.name for p in inspect.signature(self.function).parameters.values() if p.kind in _POSITIONAL]
        return []


def running_at(program: UserCode, site: Site | None) -> tuple[Source, ast.AST] | None:
    """The expression that the program was evaluating at a site."""
    if not site or not (source := program.source_of(site.f_code.co_filename, site.f_code.co_names)):
        return None
    found: Any = _finder(source).executing(site).node
    if not isinstance(found, ast.expr):
        return _call_by_position(source, site)
    twins = (node for node in ast.walk(source.tree) if type(node) is type(found))
    return next(((source, node) for node in twins if source.span(node) == source.span(found)), None)


def _call_by_position(source: Source, site: Site) -> tuple[Source, ast.AST] | None:
    """`executing` gives up on a cell's line that holds several statements. From Python 3.11, code knows its columns."""
    position = next(islice(getattr(site.f_code, "co_positions", tuple)(), site.f_lasti // 2, None), None)
    calls = (node for node in ast.walk(source.tree) if isinstance(node, ast.Call) and not source.shift)
    return next(
        ((source, c) for c in calls if (c.lineno, c.end_lineno, c.col_offset, c.end_col_offset) == position), None
    )


def _finder(source: Source) -> Any:
    """`executing` reads a frame's file, and the code under `%%time` has none."""

    class Timed(executing.Source):
        @classmethod
        def for_frame(cls, *_: Any, **__: Any) -> Any:
            return cls(source.file, source.text.splitlines(keepends=True))

    return Timed if source.shift else executing.Source


def call_at(program: UserCode, site: Site | None) -> UserCall | None:
    """The call that the program was making at a site."""
    source, node = running_at(program, site) or (None, None)
    if source and isinstance(node, ast.Call):
        return UserCall(source, node, look_up(node.func, program.namespace_of(source)))
    return None


def calls_named(program: UserCode, *names: str, everywhere: bool = True) -> Iterator[UserCall]:
    """Calls to a function or method with one of these names that lead to the last cell, the latest first.

    Unless `everywhere`, they are all from the latest source that has one.
    """
    for source in reversed(program.all_sources):
        if any(name in source.text for name in names):
            nodes = sorted((n for n in ast.walk(source.tree) if isinstance(n, ast.Call)), key=source.span, reverse=True)
            calls = (UserCall(source, node, look_up(node.func, program.namespace_of(source))) for node in nodes)
            found = [call for call in calls if call.name in names and program.leads_here(source, call.node)]
            yield from found
            if found and not everywhere:
                return
