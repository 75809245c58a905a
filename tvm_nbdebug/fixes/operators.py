"""Changes to operators of the model: at the user's line, or on the live module, which repeats nothing."""

import ast
import copy
import keyword
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import cycle
from types import ModuleType
from typing import Any

from tvm_nbdebug import dialects
from tvm_nbdebug.dialects.graph import Graph, Node
from tvm_nbdebug.dialects.literal import literal
from tvm_nbdebug.fixes.call_sites import module_argument
from tvm_nbdebug.fixes.repeats import runs_repeatedly
from tvm_nbdebug.live.scene import Scene
from tvm_nbdebug.probe.recording import Site
from tvm_nbdebug.usercode.editing import edited
from tvm_nbdebug.usercode.names import Names, names_in
from tvm_nbdebug.usercode.source import Edit, Source, finished
from tvm_nbdebug.usercode.user_call import UserCall, call_at, running_at


@dataclass(frozen=True)
class Either:
    """One change, made two ways. Each is None if it cannot be made so."""

    written: Sequence[Edit] | None
    live: Sequence[Edit] | None


@dataclass
class Making:
    """The expression with which the user made an operator: a call, or such as `a + b`."""

    node: Node
    source: Source
    expression: ast.expr
    operands: list[ast.expr | None]
    call: UserCall | None = None

    def holds(self, edit: Edit) -> bool:
        start, end = self.source.span(self.expression)
        return edit.source is self.source and start <= edit.start and edit.end <= end


def making_of(scene: Scene, node: Node) -> Making | None:
    if node.kind == "operator" and (call := scene.made_by(node)):
        return Making(node, call.source, call.node, [call.argument(i) for i in range(len(node.inputs))], call)
    source, written = running_at(scene.program, scene.site_of(node)) or (None, None)
    return (
        Making(node, source, written, [written.left, written.right])
        if source and isinstance(written, ast.BinOp)
        else None
    )


def made_with(scene: Scene, making: Making) -> list[Node]:
    """All the operators that this expression made, as it does in a loop or a helper."""
    peers = scene.graph.operators(making.node.label)
    calls = scene.calls_named(making.call.name, everywhere=True) if making.call else []
    if len(peers) <= len(calls) and not runs_repeatedly(scene.program, making.source, making.expression):
        return [making.node]
    others = ((peer, making_of(scene, peer)) for peer in peers)
    return [peer for peer, other in others if other and other.expression is making.expression] or [making.node]


def replace_operators(
    scene: Scene, nodes: Sequence[Node], template: str, graph: Graph | None = None, site: Site | None = None
) -> Either:
    """Rewrite some calls to one operator, by a template such as `original({0}.astype("float32")).astype("float16")`.

    `{0}`, `{1}` are the operands and `{ops}` is the namespace of operators. `original(...)` is the call as it was, on
    the operands given to it, with attributes changed by keyword. The nodes belong to `graph`, which was read from the
    module that the call at `site` was given. By default those are the scene's graph and the call that failed.
    """
    scene = scene if graph is None else replace(scene, graph=graph)
    names = _parameters(nodes[0])
    body = template.format(*names, ops=dialects.current().operators)
    makings = [making_of(scene, node) for node in nodes]
    unique = {making.expression: making for making in makings if making}.values()
    is_exact = None not in makings and all(set(made_with(scene, making)) <= set(nodes) for making in unique)
    edits = [_written(making, names, body) for making in unique] if is_exact else [None]
    written = None if None in edits or scene.script_line(nodes[0]) else [edit for edit in edits if edit]
    return Either(written, on_live_module(scene, nodes, body, site))


def _written(making: Making, names: list[str], body: str) -> Edit | None:
    operands, tree = dict(zip(names, making.operands, strict=False)), ast.parse(body, mode="eval").body
    uses = [part.id for part in ast.walk(tree) if isinstance(part, ast.Name) and part.id in names]
    if any(not operands.get(n) or (uses.count(n) > 1 and not isinstance(operands[n], ast.Name)) for n in uses):
        return None
    originals = [part for part in ast.walk(tree) if isinstance(part, ast.Call) and ast.unparse(part.func) == "original"]
    if any(part.keywords or len(part.args) != len(operands) or None in making.operands for part in originals):
        return None  # an attribute need not be a parameter of the function that the user called

    def spell(node: ast.AST) -> Any:
        if node in originals and isinstance(node, ast.Call):
            given = dict(zip(making.operands, node.args, strict=True))
            return _rewritten(making.expression, lambda part: _rewritten(given[part], spell) if part in given else None)
        return operands.get(node.id) if isinstance(node, ast.Name) else None

    text = ast.unparse(_rewritten(tree, spell))
    if "'" not in making.source.text_of(making.expression) + body and '"' not in text:  # keep the user's quotes
        text = text.replace("'", '"')
    is_loose = isinstance(making.source.parent(making.expression), ast.BinOp | ast.Attribute | ast.Subscript)
    return replace(making.source.replace(making.expression, f"({text})" if is_loose else text), suits_all=True)


def lifted(scene: Scene, making: Making, edits: Sequence[Edit], nodes: Sequence[Node]) -> list[Edit] | None:
    """What these edits do to the user's expression, done instead to these operators of the live module."""
    names, old = _parameters(making.node), making.expression
    before, after = (making.source.data[:at].decode() for at in making.source.span(old))
    whole = edited(making.source, edits)
    text = whole[len(before) : len(whole) - (len(making.source.text) - len(after))]
    texts = [ast.unparse(part) if part else None for part in making.operands]
    if any(texts.count(text) > 1 and not (text or "").isidentifier() for text in texts):  # which is meant is not known
        return None
    parameters = {text: cycle([n for n, t in zip(names, texts, strict=False) if t == text]) for text in texts}
    modules = {name for name, value in scene.program.namespace.items() if isinstance(value, ModuleType)}
    known = {*names, *modules, "original", "relay", "relax", "np", "tvm"}

    def abstract(node: ast.AST) -> ast.AST | None:
        if isinstance(node, ast.expr) and ast.unparse(node) in texts:
            return ast.Name(next(parameters[ast.unparse(node)]), ast.Load())
        if making.call and isinstance(node, ast.Call) and ast.unparse(node.func) == ast.unparse(making.call.node.func):
            return _as_original(making, UserCall(making.source, node, making.call.function), abstract, known)
        return None

    tree = _rewritten(ast.parse(f"({text})", mode="eval").body, abstract)
    dropped = [node for name, node in zip(names, making.node.inputs, strict=True) if name not in names_in(tree)]
    if not Names(tree).reads <= known or any(node.kind != "constant" or node.shape for node in dropped):
        return None
    return on_live_module(scene, nodes, ast.unparse(tree))


def _as_original(
    making: Making, new: UserCall, abstract: Callable[[ast.AST], ast.AST | None], known: set[str]
) -> ast.AST | None:
    """`original(...)`, for a call whose other arguments are variables that may be gone or changed by now."""
    assert making.call
    operands = [new.argument(index) for index in range(len(making.operands))]
    others = [part for part in [*new.node.args, *(k.value for k in new.node.keywords)] if part not in operands]
    if None in operands or set().union(*map(names_in, others)) <= known:
        return None
    pairs = ((name, new.argument(name), making.call.argument(name)) for name in making.node.attributes)
    changed = {name: now for name, now, was in pairs if now and (not was or ast.dump(now) != ast.dump(was))}
    same = {ast.dump(part) for part in ast.walk(making.expression)}
    if any(part not in changed.values() and ast.dump(part) not in same for part in others):
        return None
    arguments = [_rewritten(part, abstract) for part in operands]
    return ast.Call(ast.Name("original", ast.Load()), arguments, [ast.keyword(*pair) for pair in changed.items()])


def on_live_module(scene: Scene, nodes: Sequence[Node], body: str, site: Site | None = None) -> list[Edit] | None:
    """Call `replace_operator` on the module on its way into the call, or else on the variable that holds the model."""
    peers = scene.graph.operators(nodes[0].label)
    if any(node not in peers or node.expr is None for node in nodes) or (site is None and scene.module is None):
        return None
    names = _parameters(nodes[0]) + ["original"] * ("original" in Names(ast.parse(body)).reads)
    at = "" if len(nodes) == len(peers) else f", at={sorted(map(peers.index, nodes))}"
    rest = f"{literal(nodes[0].label)}, lambda {', '.join(names)}: {body}{at})"
    call = call_at(scene.program, site) if site else scene.written(scene.call) or scene.user_call
    argument = module_argument(call)
    is_direct = call and argument and call.source in scene.program.sources
    if call and argument and is_direct and not runs_repeatedly(scene.program, call.source, call.node):
        text = call.source.text_of(argument)
        if not isinstance(argument, ast.Name):
            return [call.source.replace(argument, f"tvm_nbdebug.replace_operator({text}, {rest}")]
        return [call.source.insert_before(call.node, f"{text} = tvm_nbdebug.replace_operator({text}, {rest}")]
    failed = scene.program.failed
    held = [name for name in sorted(failed.effects.reads) if _is_model(scene, name)] if failed and not site else []
    if not failed or not held or finished(failed.nodes, scene.program.stopped_at or 0):
        return None
    line = f"{held[0]} = tvm_nbdebug.replace_operator({held[0]}, {rest}"
    return [failed.source.insert_before(failed.nodes[0], line)]


def _is_model(scene: Scene, name: str) -> bool:
    value = scene.program.namespace.get(name)
    if value is scene.module or not type(value).__module__.startswith("tvm.relay."):
        return value is scene.module
    node = scene.graph.find(getattr(value, "body", value))
    return node is not None and set(scene.graph.operators()) <= {node, *node.ancestors()}


def _parameters(node: Node) -> list[str]:
    names = [
        role if role.isidentifier() and not keyword.iskeyword(role) else f"x{i}" for i, role in enumerate(node.roles)
    ]
    return names if len(set(names)) == len(names) else [f"x{index}" for index in range(len(names))]


def _rewritten(node: Any, change: Callable[[Any], ast.AST | None]) -> Any:
    """A copy of a tree in which `change` has replaced the outermost nodes for which it gives one."""
    if isinstance(node, list):
        return [_rewritten(item, change) for item in node]
    if not isinstance(node, ast.AST):
        return node
    if (new := change(node)) is not None:
        return new
    twin = copy.copy(node)
    vars(twin).update({name: _rewritten(value, change) for name, value in ast.iter_fields(node)})
    return twin
