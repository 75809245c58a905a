"""What running a statement does: to variables, to objects, and to the world. It follows the user's own functions."""

import ast
import inspect
import sys
from collections import ChainMap
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from types import FunctionType
from typing import Any

from tvm_nbdebug.usercode.library_calls import LibraryCall, Risk, is_foreign
from tvm_nbdebug.usercode.names import Definition, Names, holders, local_names, look_up, reached
from tvm_nbdebug.usercode.scope import Bindings, Scope, definitions_in, links, run_now
from tvm_nbdebug.usercode.source import finished, last_line
from tvm_nbdebug.usercode.values import holds_iterator, home_of, is_empty, is_executor, is_fixed

#: The state behind `np.random.randn`, as if it were a variable. Seeding binds it, and each draw changes it.
SHARED_GENERATOR = "<random>"
_PLAIN_METHODS = {name for kind in (str, list, dict, set) for name in dir(kind)} | {"astype", "reshape", "numpy", ""}
#: The fields of `Effects` that follow an object into a function.
_IN_PLACE = ("changes", "takes", "adds")


@dataclass
class Effects:
    reads: set[str] = field(default_factory=set)
    binds: set[str] = field(default_factory=set)
    #: The variables whose objects it may change in place.
    changes: set[str] = field(default_factory=set)
    #: Those of them that are random generators, and those that are executors.
    generators: set[str] = field(default_factory=set)
    feeds: set[str] = field(default_factory=set)
    #: Those that it takes items out of, and that its calls add to or overwrite. Both may happen before it fails.
    takes: set[str] = field(default_factory=set)
    adds: set[str] = field(default_factory=set)
    risks: set[Risk] = field(default_factory=set)

    @property
    def writes(self) -> set[str]:
        return self.binds | self.changes

    def include(self, other: "Effects") -> None:
        for name, values in vars(other).items():
            vars(self)[name] |= values


class EffectReader:
    """Reads one namespace's statements in the order in which they ran."""

    def __init__(
        self,
        namespace: Mapping[str, Any],
        scope: Scope,
        modules: Mapping[str, ast.Module],
        interrupted: Mapping[str, int],
    ) -> None:
        self._namespace, self._scope, self._modules, self._interrupted = namespace, scope, modules, interrupted
        self._open: set[ast.AST] = set()
        self._followed: dict[ast.AST, tuple[Effects, Effects]] = {}
        self._readers: dict[str, EffectReader] = {}

    def copy(self) -> "EffectReader":
        """A reader that goes on from here by itself."""
        return EffectReader(self._namespace, self._scope, self._modules, self._interrupted)

    def begun(self, done: list[ast.stmt], whole: list[ast.stmt]) -> Effects:
        """What may have happened of the next statements, which failed after the part that is `done`."""
        past, planned = (self.copy().read(ast.Module(nodes, [])) for nodes in (done, whole))
        added = {name for name in past.changes | planned.adds if not is_empty(self._namespace.get(name))}
        return replace(past, changes=added | planned.takes)

    def read(self, tree: ast.Module) -> Effects:
        """The effects of the next statement."""
        bound, aliases = Bindings(tree), self._scope.aliases
        if bound.definitions:
            self._scope = replace(self._scope, definitions={**self._scope.definitions, **bound.definitions})
            self._followed.clear()
        effects = self._effects(tree, set(), bound.names)
        self._scope = self._scope.after(bound)

        def outer(names: set[str]) -> set[str]:
            found = reached(reached(names, bound.links) - (effects.binds - effects.reads), aliases)
            return {name for name in found if not is_fixed(self._namespace.get(name))}

        iterators = {name for name in effects.takes if holds_iterator(self._namespace.get(name))}
        inner = {name for name in outer(iterators) if holds_iterator(self._namespace.get(name))}  # not a list under one
        effects.takes, effects.adds = outer(effects.takes - iterators) | inner, outer(effects.adds)
        effects.changes = outer(effects.changes) | effects.takes
        effects.feeds = {name for name in effects.changes - effects.binds if is_executor(self._namespace.get(name))}
        effects.reads |= effects.changes
        return effects

    def _effects(self, tree: ast.AST, local: set[str], names: Names) -> Effects:
        nodes = list(ast.walk(tree) if isinstance(tree, Definition) else run_now(tree))
        namespace = ChainMap(dict.fromkeys(local), self._namespace)  # type: ignore[arg-type]
        used = {node.id for node in nodes if isinstance(node, ast.Name)}
        effects = Effects(names.reads & used, set() if isinstance(tree, Definition) else set(names.binds))
        dropped = {node.value for node in nodes if isinstance(node, ast.Expr)}
        dropped |= {node.context_expr for node in nodes if isinstance(node, ast.withitem)}
        effects.takes = {name for name in effects.reads if holds_iterator(namespace.get(name))}
        values = [namespace.get(name) for name in effects.reads]
        has_foreign = any(is_foreign(value) and not self._class_of(value) for value in values)
        called = {node.func for node in nodes if isinstance(node, ast.Call)}
        handed_on = (n for n in nodes if isinstance(n, ast.Attribute | ast.Name) and n not in called)
        # A function that is handed on, as in `map(os.remove, files)`, is as good as called.
        nodes += [ast.Call(node, [], []) for node in handed_on if inspect.isroutine(look_up(node, namespace))]
        for node in nodes:
            match node:
                case ast.Attribute(ctx=ast.Store() | ast.Del()) | ast.Subscript(ctx=ast.Store() | ast.Del()):
                    effects.changes |= holders(node)
                case ast.AugAssign(target):
                    effects.changes |= holders(target)
                case ast.Global(declared):
                    effects.binds |= set(declared)
                case ast.Name() | ast.Attribute():
                    for reader, definition in self._mentioned(node, namespace):
                        effects.include(self._follow(reader, definition)[0])
                case ast.Call():
                    self._add_call(effects, LibraryCall(node, namespace), node in dropped, has_foreign, namespace)
        if SHARED_GENERATOR in effects.binds:
            effects.changes.discard(SHARED_GENERATOR)
        return effects

    def _add_call(
        self, effects: Effects, call: LibraryCall, is_statement: bool, has_foreign: bool, namespace: Mapping[str, Any]
    ) -> None:
        if found := list(self._mentioned(call.node.func, namespace)):
            for reader, definition in found:
                parameters = self._follow(reader, definition)[1]
                for kind in _IN_PLACE:
                    given = _given_to(vars(parameters)[kind], definition, call.node)
                    vars(effects)[kind].update(*map(holders, given))
            return
        if self._class_of(call.owner):  # a method of the user's class, or of its base in TVM
            effects.changes |= holders(call.receiver) if is_statement or "load" in call.name else set()
            return
        risk = call.risk or (Risk.ACTS if has_foreign and call.path[0] == "." else None)
        if risk and (call.risk or call.name not in _PLAIN_METHODS):
            effects.risks.add(risk)
        effects.takes |= holders(call.receiver) if call.takes else set()
        effects.adds |= set().union(*map(holders, call.overwritten))
        if call.uses_shared_generator and call.name == "seed":
            effects.binds.add(SHARED_GENERATOR)
        elif call.draws:
            generators = {SHARED_GENERATOR} if call.uses_shared_generator else holders(call.receiver)
            effects.generators |= generators
            effects.changes |= generators
        effects.changes |= set().union(*map(holders, call.changed(is_statement)))

    def _mentioned(self, node: ast.expr, namespace: Mapping[str, Any]) -> Iterator[tuple["EffectReader", Definition]]:
        """The user's function or class that a name stands for; for an instance, its methods."""
        if (
            isinstance(node, ast.Name)
            and node.id in self._scope.definitions
            and namespace.get(node.id, node) is not None
        ):
            yield self, self._scope.definitions[node.id]
        elif (value := look_up(node, namespace)) is None:
            return
        elif isinstance(value, FunctionType | type):
            reader = self._reader_of(value.__module__)
            if reader and value.__name__ in reader._scope.definitions:
                yield reader, reader._scope.definitions[value.__name__]
        elif found := self._class_of(value):
            methods = (part for part in found[1].body if isinstance(part, ast.FunctionDef))
            runs_unasked = ("forward", "__call__", "transform_", "visit", "callback")
            yield from ((found[0], method) for method in methods if method.name.startswith(runs_unasked))
        elif isinstance(node, ast.Attribute) and (found := self._class_of(look_up(node.value, namespace))):
            yield from ((found[0], m) for m in found[1].body if isinstance(m, ast.FunctionDef) and m.name == node.attr)

    def _class_of(self, value: Any) -> tuple["EffectReader", Definition] | None:
        reader = self._reader_of(home_of(value))
        found = reader._scope.definitions.get(type(value).__name__) if reader else None
        return (reader, found) if reader and found else None

    def _reader_of(self, module: str) -> "EffectReader | None":
        if module == self._namespace.get("__name__"):
            return self
        if module in self._modules and module not in self._readers:
            scope = Scope(definitions_in(self._modules[module]))
            reader = EffectReader(vars(sys.modules[module]), scope, self._modules, self._interrupted)
            self._readers[module] = reader
            reader._readers = self._readers
        return self._readers.get(module)

    def _follow(self, reader: "EffectReader", definition: Definition) -> tuple[Effects, Effects]:
        """What calling it does to this namespace, and what it does to its parameters."""
        if definition in reader._open:
            return Effects(), Effects()
        if definition not in reader._followed:
            reader._open.add(definition)
            local = local_names(definition)
            effects = reader._effects(definition, local, Names(definition))
            reader._open.remove(definition)
            effects.adds |= _added_to(definition, self._interrupted.get(definition.name, 0))
            effects.generators -= local
            given = {node.arg for node in ast.walk(definition) if isinstance(node, ast.arg)}
            fresh = {node.kwarg.arg for node in ast.walk(definition) if isinstance(node, ast.arguments) and node.kwarg}
            parameters, linked = Effects(), links(definition)
            for kind in _IN_PLACE:
                names = reached(vars(effects)[kind], linked)
                vars(effects)[kind] = names - local
                vars(parameters)[kind] = names & (given if kind == "changes" else given - fresh)
            reader._followed[definition] = effects, parameters
        effects, parameters = reader._followed[definition]
        if reader is not self:  # another module's variables cannot be made again from here
            shared = effects.changes & {SHARED_GENERATOR}
            risks = effects.risks | ({Risk.DRAWS} if effects.generators - shared else set())
            effects = Effects(changes=shared, generators=shared, risks=risks)
        return effects, parameters


def _added_to(definition: Definition, stopped_at: int) -> set[str]:
    """The variables whose objects a function lengthens or counts up: before that line, if it is one of its own."""
    is_cut_short = definition.lineno <= stopped_at <= last_line(definition)
    names = set()
    for node in ast.walk(ast.Module(finished(definition.body, stopped_at), []) if is_cut_short else definition):
        match node:
            case ast.AugAssign(target) | ast.Call(ast.Attribute(target, "append" | "extend" | "insert" | "put")):
                names |= holders(target)
    return names


def _given_to(parameters: set[str], definition: Definition, call: ast.Call) -> list[ast.expr]:
    """The arguments for these parameters, or all of them where that is not plain."""
    given = [*call.args, *(keyword.value for keyword in call.keywords)]
    if isinstance(definition, ast.ClassDef):
        return given if parameters - {"self"} else []
    names = [argument.arg for argument in [*definition.args.posonlyargs, *definition.args.args]]
    positional = [call.func, *call.args] if names[:1] == ["self"] else call.args
    if definition.args.vararg or definition.args.kwarg or any(isinstance(part, ast.Starred) for part in positional):
        return given if parameters else []
    pairs = [*zip(names, positional, strict=False), *((keyword.arg, keyword.value) for keyword in call.keywords)]
    return [value for name, value in pairs if name in parameters or (name is None and parameters)]
