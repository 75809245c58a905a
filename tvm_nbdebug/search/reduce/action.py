"""What was done to the model when it failed, a build or some passes, as Python."""

import ast
import re
import sys
from contextlib import suppress
from types import FunctionType
from typing import Any

from tvm_nbdebug.dialects.environment import target_text
from tvm_nbdebug.dialects.plain import plain
from tvm_nbdebug.live.scene import Scene
from tvm_nbdebug.live.user_call import UserCall
from tvm_nbdebug.search.definitions import Definitions, names_read
from tvm_nbdebug.search.reduce.case import Case, UnwritableError
from tvm_nbdebug.search.reduce.spelling import literal

#: The public call for each internal one that an executor makes. The others are named as they are watched.
_PUBLIC = {"BuildModule.build": "relay.build", "tirx.build": "tvm.tirx.build", "Interpreter": "relay.vm.compile"}
_PUBLIC |= {f"VMCompiler.{method}": "relay.vm.compile" for method in ("lower", "codegen", "optimize")}
_NOT_OPTIONS = ("self", "mod", "ir_mod", "inputs", "inp", "params")
_IMPORTS = {
    "np": "import numpy as np",
    "tvm": "import tvm",
    "relay": "from tvm import relay",
    "relax": "from tvm import relax",
    "R": "from tvm.script import relax as R",
}


class Action:
    """Values are written out where they can be. A pass does not tell its arguments, so it is the user's own text."""

    def __init__(self, scene: Scene) -> None:
        self.has_relay = scene.has_relay
        self._definitions = Definitions(scene.program)
        self._call, self._written = scene.call, scene.written(scene.call)
        self._is_sequence = False
        self._target = ""
        #: The case with every pass, option and context.
        self.whole = Case()
        if self._call and self._call.name == "pass":
            self.whole = Case(passes=tuple(self._passes(self._call.args[0])), contexts=self._contexts())
        elif self._call:
            options = self._options(self._call.arguments)
            self._target = options.pop("target", "")
            self.whole = Case(options=tuple(options.values()), contexts=self._contexts())
        #: The names that the model must leave alone.
        self.names = set(re.findall(r"\w+", self._with_definitions([], self.whole))) & set(scene.program.namespace)

    def script(self, model: list[str], case: Case) -> str:
        """A whole script, from the lines that define `mod`."""
        text = self._with_definitions(model, case)
        imports = [line for name, line in _IMPORTS.items() if name in names_read(text)]
        own = [line for line in text.split("\n") if re.match(r"import \w|from [\w.]+ import [^(\\]+$", line)]
        body = "\n".join(line for line in text.split("\n") if line not in own).strip("\n")
        header = sorted({*imports, *own}, key=lambda line: (line.startswith("from"), line))
        return "\n".join([*header, "", re.sub(r"\n{4,}", "\n\n\n", body), ""])

    def _with_definitions(self, model: list[str], case: Case) -> str:
        steps = self._steps(case)
        definitions = self._definitions.of(names_read("\n".join(steps)) - {"mod", "tvm", "relay", "relax"})
        return "\n".join([*definitions, "", *model, "", *steps])

    def _steps(self, case: Case) -> list[str]:
        if not self._call:
            return []
        if self._call.name != "pass":
            arguments = ", ".join(filter(None, ["mod", self._target, *case.options]))
            step = f"{_PUBLIC.get(self._call.name, self._call.name)}({arguments})"
        elif not case.passes:
            return []
        elif self._is_sequence:  # which, unlike a pass on its own, also runs the passes that this one requires
            step = f"mod = tvm.transform.Sequential([{', '.join(case.passes)}])(mod)"
        else:
            step = f"mod = {case.passes[0]}(mod)"
        return [f"with {', '.join(case.contexts)}:", f"    {step}"] if case.contexts else [step]

    def _passes(self, transform: Any) -> list[str]:
        written = self._written
        if written and not isinstance(written.function, FunctionType) and self._is_global(written.node.func):
            source, node = self._definitions.value_of(written.source, written.node.func)
            if isinstance(node, ast.Call) and ast.unparse(node.func).endswith("Sequential") and node.args:
                source, passes = self._definitions.value_of(source, node.args[0])
                if isinstance(passes, ast.List | ast.Tuple):
                    self._is_sequence = True
                    return [source.text_of(item) for item in passes.elts]
            return [written.source.text_of(written.node.func)]
        self._is_sequence = hasattr(transform, "passes")
        return _by_name(transform)

    def _is_global(self, node: ast.AST) -> bool:
        site = self._call and self._call.site
        return bool(site and not names_read(ast.unparse(node)) & {*site.f_code.co_varnames, *site.f_code.co_freevars})

    def _options(self, arguments: dict[str, Any]) -> dict[str, str]:
        options = {}
        for name, value in arguments.items():
            if name not in _NOT_OPTIONS and value is not None:
                try:
                    options[name] = f"{name}={_value(value)}"
                except UnwritableError:
                    if self._written and (text := self._written.text(name)):
                        options[name] = f"{name}={text}"
        return options

    def _contexts(self) -> tuple[str, ...]:
        """The user's `with` items around the call, outermost first, and the PassContext as TVM saw it."""
        assert self._call
        items = self._enclosing(self._written) if self._written else []
        context = self._call.context
        settings = {
            "opt_level": int(context.opt_level),
            "required_pass": [str(name) for name in context.required_pass],
            "disabled_pass": [str(name) for name in context.disabled_pass],
            "config": {str(key): plain(value) for key, value in context.config.items()},
        }
        given = ", ".join(f"{name}={literal(value)}" for name, value in settings.items() if value not in (2, [], {}))
        return (*items, *[f"tvm.transform.PassContext({given})"] * bool(given))

    def _enclosing(self, call: UserCall) -> list[str]:
        items: list[str] = []
        node: ast.AST | None = call.node
        while node := call.source.parent(node):  # type: ignore[arg-type]
            expressions = [item.context_expr for item in node.items] if isinstance(node, ast.With) else []
            texts = [call.source.text_of(expression) for expression in expressions if self._is_global(expression)]
            items = [text for text in texts if "PassContext" not in text] + items
        return items


def _by_name(transform: Any) -> list[str]:
    """A pass that a library ran, with its default arguments."""
    if hasattr(transform, "passes"):
        return [text for inner in transform.passes for text in _by_name(inner)]
    name = str(transform.info.name).rpartition(".")[2]
    homes = ("relay.transform", "relax.transform", "tvm.tir.transform", "tvm.tirx.transform")
    found = (home for home in homes if hasattr(sys.modules.get(f"tvm.{home.removeprefix('tvm.')}"), name))
    return [f"{home}.{name}()" for home in found][:1]


def _value(value: Any) -> str:
    """Plain data, or a target with only the settings that TVM would not fill in."""
    if type(value).__name__ in ("list", "Array"):
        return f"[{', '.join(map(_value, value))}]"
    if not isinstance(value, sys.modules["tvm"].target.Target):
        return literal(value)
    host = "" if value.host is None else f", host={literal(_settings(value.host))}"
    return f"tvm.target.Target({literal(_settings(value))}{host})"


def _settings(target: Any) -> object:
    def exported(target: Any) -> dict[str, Any]:
        return {str(key): plain(item) for key, item in target.export().items() if key != "host"}

    def gives_target(settings: object) -> bool:
        with suppress(Exception):
            return exported(type(target)(settings)) == exported(target)
        return False

    settings = {key: list(item) if isinstance(item, tuple) else item for key, item in exported(target).items()}
    for key in list(settings):
        fewer = {other: item for other, item in settings.items() if other != key}
        settings = fewer if gives_target(fewer) else settings
    return next(filter(gives_target, [settings["kind"], target_text(settings)]), settings)
