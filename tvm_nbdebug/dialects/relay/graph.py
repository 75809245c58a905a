"""Reads Relay into a `Graph`."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import tvm
from tvm import relay
from tvm.ir import diagnostics

from tvm_nbdebug.dialects.graph import Graph, Node


class RelayGraph(Graph):
    """Reading is cheap and keeps the types that TVM has already inferred; `infer_types` works out the rest."""

    def read_module(self, module: Any) -> None:
        if not isinstance(module, tvm.IRModule):
            self.read(module)
            return
        functions = {var.name_hint: f for var, f in module.functions.items() if isinstance(f, relay.Function)}
        for function in [functions["main"]] if "main" in functions else functions.values():
            self.read(function)

    def link_functions(self, module: Any) -> None:
        for node in self.nodes:  # which grows as the functions are read
            if (
                node.label == "call"
                and isinstance(node.expr.op, relay.GlobalVar)
                and len(node.inputs) == len(node.expr.args)
            ):
                node.inputs.append(self.read(module[node.expr.op]))

    def infer_types(self) -> None:
        """One operator at a time, on stand-ins for its inputs: that finds the first bad one, and changes no model."""
        known: dict[object, tuple[Any, list[Any]]] = {}
        for node in self.nodes:
            if node.type is not None or node.kind == "input":
                continue
            if node.label == "tuple" and all(field.type is not None for field in node.inputs):
                node.type = relay.TupleType([field.type for field in node.inputs])
            elif isinstance(node.expr, relay.TupleGetItem) and isinstance(node.inputs[0].type, relay.TupleType):
                node.type = [*node.inputs[0].type.fields, *[None] * (node.expr.index + 1)][node.expr.index]
            elif node.label in ("function", "call", "if") and node.inputs:
                node.type = node.inputs[-1].type
            elif node.kind == "operator" and _is_ready(node) and not self.ill_typed:
                self._infer(node, known)

    def _infer(self, node: Node, known: dict[object, tuple[Any, list[Any]]]) -> None:
        hashes = (n.type is not None and tvm.ir.structural_hash(n.type) for n in node.inputs)
        key = (node.label, node.expr.attrs is not None and tvm.ir.structural_hash(node.expr.attrs), *hashes)
        if key not in known:
            if _would_divide_by_zero(node):
                return
            stand_ins = [relay.var(f"x{i}", source.type) for i, source in enumerate(node.inputs)]
            module = tvm.IRModule.from_expr(
                relay.Function(stand_ins, relay.Call(node.expr.op, stand_ins, node.expr.attrs))
            )
            try:
                with _diagnostics() as messages, tvm.transform.PassContext():
                    function = relay.transform.InferType()(module)["main"]
            except Exception as error:
                # With a weight of unknown type, a later operator may yet settle it.
                if all(source.type is not None for source in node.inputs) or "un-inferred" not in str(messages):
                    self.ill_typed, self.complaint = node, "\n".join(messages) or str(error)
                return
            known[key] = function.body.checked_type, [parameter.checked_type for parameter in function.params]
        node.type, input_types = known[key]
        for source, inferred in zip(node.inputs, input_types, strict=True):
            source.type = inferred

    def _operands(self, expr: Any) -> list[Any]:
        match expr:
            case relay.Call():
                return [*expr.args, *([expr.op] if isinstance(expr.op, relay.Function) else [])]
            case relay.Tuple():
                return list(expr.fields)
            case relay.TupleGetItem():
                return [expr.tuple_value]
            case relay.If():
                return [expr.cond, expr.true_branch, expr.false_branch]
            case relay.Let():
                if not isinstance(expr.value, relay.Function):  # which may call itself
                    self._bound[hash(expr.var)] = expr.value
                return [expr.value, expr.body]
            case relay.Function():
                return [*expr.params, expr.body]
        return [self._bound[hash(expr)]] if hash(expr) in self._bound else []

    def _node(self, expr: Any, inputs: list[Node]) -> Node:
        inferred = expr._checked_type_
        match expr:
            case relay.Var() | relay.Let() if inputs:
                return inputs[-1]
            case relay.Var():
                declared = expr.type_annotation if inferred is None else inferred
                declared = None if isinstance(declared, relay.IncompleteType) else declared
                return Node("input", "input", expr, name=str(expr.name_hint), type=declared)
            case relay.Constant():
                declared = relay.TensorType(expr.data.shape, expr.data.dtype)
                return Node("constant", "constant", expr, name=_imported_name(expr), type=declared)
            case relay.Call() if isinstance(expr.op, tvm.ir.Op):
                name = _imported_name(expr)
                for source in inputs:
                    if source.kind == "constant" and source.name:  # the ONNX importer names a weight "node.weight"
                        source.name = source.name.removeprefix(f"{name}.")
                return Node("operator", str(expr.op.name), expr, inputs, name, inferred)
        return Node("other", type(expr).__name__.lower(), expr, inputs, type=inferred)


def flaw_in(module: Any) -> str | None:
    """See `Dialect.flaw_in`."""
    module = module if isinstance(module, tvm.IRModule) else tvm.IRModule.from_expr(module)
    for function in (f for f in module.functions.values() if isinstance(f, relay.Function)):
        if free := relay.analysis.free_vars(function):
            return f"it uses the variable {free[0].name_hint}, which nothing defines"
        if not relay.analysis.well_formed(function):
            return "it binds one variable twice"
    try:
        with _diagnostics() as messages, tvm.transform.PassContext():
            relay.transform.InferType()(module)
    except Exception as error:
        return next(iter(messages), str(error).strip().rpartition("\n")[2]).strip().partition("\n")[0]
    return None


def _is_ready(node: Node) -> bool:
    """An operator can infer its weights' types, but not its data's."""
    untyped = [source for source in node.inputs if source.type is None]
    return all(source.kind == "input" and source is not node.inputs[0] for source in untyped)


def _would_divide_by_zero(node: Node) -> bool:
    """Type rules divide by these attributes unchecked, which kills the process."""
    values = [node.attributes.get(name) for name in ("strides", "groups", "block_size", "indices_or_sections")]
    is_split = node.label == "split"
    return any(value == 0 or (isinstance(value, tuple) and 0 in value and not is_split) for value in values)


def _imported_name(expr: Any) -> str | None:
    """An importer puts the model's own name for a node in its span."""
    name = getattr(expr.span, "source_name", None)
    return str(name.name) if name else None


@contextmanager
def _diagnostics() -> Iterator[list[str]]:
    """Collect what TVM would print."""
    messages: list[str] = []
    factory = tvm.get_global_func("diagnostics.OverrideRenderer", allow_missing=True)
    diagnostics.override_renderer(lambda context: messages.extend(str(d.message) for d in context.diagnostics))
    try:
        yield messages
    finally:
        if factory:
            tvm.register_func("diagnostics.OverrideRenderer", factory, override=True)
        else:
            diagnostics.override_renderer(None)
