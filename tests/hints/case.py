"""A mistake as a user makes it, and what the report must say about it."""

from dataclasses import dataclass


@dataclass
class Case:
    hint: str
    cell: str
    #: Words of this failure's own that the hint must hold.
    says: list[str]
    #: An edit to the cell that leaves something alike, about which the hint must say nothing.
    near_miss: tuple[str, str]
    #: What must hold after the fix has run; None for a hint that offers none.
    then: str | None = None
    operator: str | None = None
    #: The fixer that must make the fix, where the hint has several; "" if it is none of them.
    fixer: str | None = None
    #: Whether the fix is meant to give other results or shapes.
    alters: bool = False
    #: The right fix cannot be known, so there must be none.
    no_fix: bool = False
    crashes: bool = False


def relay_case(hint, expression, says, near_miss, shape=None, operator=None, **more):
    """A case that builds one expression; `shape` is that of its result once it is fixed."""
    cell = f"y = {expression}\nlib = build(y)"
    return Case(hint, cell, says, near_miss, shape and f"shape_of(y) == {shape}", operator, **more)


def relax_case(hint, inputs, expression, says, near_miss, shape=None, operator=None, **more):
    names = ", ".join(["x", *inputs])
    cell = "".join(f"{name} = var({name!r}, {declared})\n" for name, declared in inputs.items())
    cell += f"mod = module([{names}], {expression})"
    return Case(hint, cell, says, near_miss, shape and f"shape_of(mod) == {shape}", operator, **more)


ONNX = """
from onnx import TensorProto, helper, numpy_helper

def onnx_model(nodes, shape, weights, opset=13):
    graph = helper.make_graph(
        nodes, "net",
        [helper.make_tensor_value_info("photo", TensorProto.FLOAT, shape)],
        [helper.make_tensor_value_info(nodes[-1].output[0], TensorProto.FLOAT, None)],
        [numpy_helper.from_array(value, name) for name, value in weights.items()],
    )
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", opset)])
"""
