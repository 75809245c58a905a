"""Writes a selection as calls to a Relax `BlockBuilder`."""

from typing import Any

import tvm
from tvm import relax

from tvm_nbdebug.dialects.graph import Node
from tvm_nbdebug.dialects.literal import UnwritableError, literal
from tvm_nbdebug.dialects.plain import dtype_of, shape_text
from tvm_nbdebug.dialects.writing.printed import tvmscript
from tvm_nbdebug.dialects.writing.writer import Writer

_TIR = "tirx" if hasattr(tvm, "tirx") else "tir"
_ARITHMETIC = {"Add": "+", "Sub": "-", "Mul": "*", "FloorDiv": "//", "FloorMod": "%"}


class RelaxWriter(Writer):
    """The functions that the calls name are written as TVMScript."""

    package = "relax"

    def __init__(self, *args: Any) -> None:
        super().__init__(*args)
        self._callees: list[str] = []

    def call(self, node: Node) -> str:
        if node.label in ("call_tir", "call_dps_packed") and node.expr is not None:
            callee, arguments = (self.operand(source, as_list=True) for source in node.inputs[:2])
            (result,) = node.expr.ty_args if hasattr(node.expr, "ty_args") else node.expr.sinfo_args
            types = (
                f"[{', '.join(map(self._type, result.fields))}]" if hasattr(result, "fields") else self._type(result)
            )
            text = f"relax.{node.label}({callee}, {arguments}, {types})"
        elif node.label == "call" and isinstance(node.expr.op, relax.GlobalVar):
            text = f"{self._global(node.expr.op)}({', '.join(map(self.operand, node.inputs))})"
        else:
            return super().call(node)
        self.operators += 1
        return text

    def structure(self, node: Node) -> str | None:
        match node.label, node.expr:
            case "shapeexpr", shape:
                return f"relax.ShapeExpr([{', '.join(map(self._expression, shape.values))}])"
            case "globalvar", var:
                return self._global(var)
            case "externfunc", function:
                return f"relax.ExternFunc({literal(str(function.global_symbol))})"
            case "intimm" | "floatimm" | "primvalue", number:
                value = number.value
                return literal(getattr(value, "value", value))
            case "input", var if type(node.type).__name__ == "PrimType":
                return self._size(var)
        return None

    def new_variable(self, name: str, typed: Any) -> str:
        return f"relax.Var({name}, {self._type(typed)})"

    def tensor_variable(self, name: str, shape: str, dtype: str) -> str:
        return f"relax.Var({name}, R.Tensor({shape}, {literal(dtype)}))"

    def module(self, outputs: list[str]) -> list[str]:
        emits = [f"{n} = bb.{'emit_output' if n in outputs else 'emit'}({text})" for n, text in self.statements]
        return [
            *(tvmscript(self.model.module, self._callees) if self._callees else []),
            *self.declarations,
            f"bb = relax.BlockBuilder({'Module' if self._callees else ''})",
            f'with bb.function("main", [{", ".join(self.inputs)}]):',
            "    with bb.dataflow():",
            *(f"        {emit}" for emit in emits),
            f"    bb.emit_func_output({outputs[0] if len(outputs) == 1 else shape_text(outputs)})",
            "mod = bb.get()",
        ]

    def _global(self, var: Any) -> str:
        name = str(var.name_hint)
        if name not in self.model.function_names:
            raise UnwritableError
        self._callees.append(name)
        return self.symbol(("global", name), name, f"Module.get_global_var({literal(name)})")

    def _type(self, typed: Any) -> str:
        kind = type(typed).__name__
        if kind.startswith("Tuple"):
            return f"R.Tuple({', '.join(map(self._type, typed.fields))})"
        if kind.startswith("Shape"):
            sizes = f"ndim={typed.ndim}" if typed.values is None else shape_text(map(self._size, typed.values))
            return f"R.Shape({sizes})"
        if not kind.startswith("Tensor"):
            raise UnwritableError
        if isinstance(typed.shape, relax.ShapeExpr):
            return f"R.Tensor({shape_text(map(self._size, typed.shape.values))}, {literal(dtype_of(typed))})"
        return f"R.Tensor(dtype={literal(dtype_of(typed))}, ndim={typed.ndim})"

    def _size(self, size: Any) -> str:
        """A size that is a formula becomes a symbol of its own: an input's shape has to define its symbols."""
        if type(size).__name__ == "IntImm":
            return str(size.value)
        if self.selection.pinned and str(size) in self.sizes:
            return str(self.sizes[str(size)])
        name = getattr(size, "name", None)
        key, name = (hash(size), str(name)) if name else (str(size), "size")
        return self.symbol(key, name, f'tvm.{_TIR}.Var({literal(name)}, "int64")')

    def _expression(self, size: Any) -> str:
        if (operator := _ARITHMETIC.get(type(size).__name__)) and str(size) not in self.names:
            return f"({self._expression(size.a)} {operator} {self._expression(size.b)})"
        return self._size(size)
