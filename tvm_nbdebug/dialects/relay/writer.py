"""Writes a selection as calls to `relay`."""

from typing import Any

from tvm import relay

from tvm_nbdebug.dialects.graph import Node
from tvm_nbdebug.dialects.literal import UnwritableError, literal
from tvm_nbdebug.dialects.module_graph import calls_in
from tvm_nbdebug.dialects.plain import plain, shape_text
from tvm_nbdebug.dialects.writing.writer import Writer


class RelayWriter(Writer):
    package = "relay"

    def __init__(self, *args: Any) -> None:
        super().__init__(*args)
        self._globals: list[str] = []

    def call(self, node: Node) -> str:
        if node.kind == "operator":
            return super().call(node)
        if node.label == "if":
            self.operators += 1
            return f"relay.If({', '.join(map(self.operand, node.inputs))})"
        if not isinstance(node.expr.op, relay.GlobalVar | relay.Function):
            raise UnwritableError
        *arguments, function = node.inputs
        operands = ", ".join(map(self.operand, arguments))
        is_global = isinstance(node.expr.op, relay.GlobalVar)
        return (
            f"relay.Call({self._global(node.expr.op, function) if is_global else self.operand(function)}, [{operands}])"
        )

    def structure(self, node: Node) -> str | None:
        if node.label != "function":
            return None
        *parameters, body = node.inputs
        names = [self.variable(parameter, "p") for parameter in parameters]
        inputs = len(self.inputs)
        self.write_calls(calls_in(node))
        # Type inference does not look inside a global function to learn what a call to it returns.
        is_global = self.model.module and any(map(node.expr.same_as, self.model.module.functions.values()))
        result = f", {self._type(body.type)}" if is_global else ""
        text = f"relay.Function([{', '.join(names)}], {self.operand(body)}{result})"
        if len(self.inputs) > inputs:  # a closure is another kind of function
            raise UnwritableError
        attributes = {str(key): plain(node.expr.attrs[key]) for key in node.expr.attrs.keys()}  # noqa: SIM118
        attributes.pop("hash", None)
        self.names[node] = self.new_name("function")
        self.statements.append((self.names[node], f"{text}.with_attr({literal(attributes)})" if attributes else text))
        return self.names[node]

    def new_variable(self, name: str, typed: Any) -> str:
        if isinstance(typed, relay.TensorType):
            return self.tensor_variable(name, self._shape(typed), str(typed.dtype))
        return f"relay.var({name})" if typed is None else f"relay.var({name}, {self._type(typed)})"

    def tensor_variable(self, name: str, shape: str, dtype: str) -> str:
        return f"relay.var({name}, shape={shape}{f', dtype={literal(dtype)}' * (dtype != 'float32')})"

    def module(self, outputs: list[str]) -> list[str]:
        lines = [*self.declarations, *(f"{name} = {text}" for name, text in self.statements)]
        if self.model.module is None:
            return lines
        body = outputs[0] if len(outputs) == 1 else f"relay.Tuple([{', '.join(outputs)}])"
        functions = f", {{{', '.join(self._globals)}}}" if self._globals else ""
        return [*lines, f"mod = tvm.IRModule.from_expr({body}{functions})"]

    def _global(self, var: Any, function: Node) -> str:
        if (key := ("global", var.name_hint)) not in self.names:
            name = self.symbol(key, var.name_hint, f"relay.GlobalVar({literal(str(var.name_hint))})")
            self._globals.append(f"{name}: {self.operand(function)}")
        return self.names[key]

    def _type(self, typed: Any) -> str:
        if isinstance(typed, relay.TensorType):
            return f"relay.TensorType({self._shape(typed)}, {literal(str(typed.dtype))})"
        if isinstance(typed, relay.TupleType):
            return f"relay.TupleType([{', '.join(map(self._type, typed.fields))}])"
        raise UnwritableError

    def _shape(self, typed: Any) -> str:
        return shape_text(map(self._size, typed.shape))

    def _size(self, size: Any) -> str:
        kind = type(size).__name__
        if kind in ("Var", "SizeVar"):
            return self.symbol(
                hash(size), size.name, f"tvm.tir.{kind}({literal(str(size.name))}, {literal(size.dtype)})"
            )
        return str(size.value) if kind == "IntImm" else "relay.Any()"
