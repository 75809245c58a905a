"""Mistakes in the body of a `te.compute`."""

from tvm_nbdebug.hints.messages.dynamic_shapes import symbolic_size
from tvm_nbdebug.hints.messages.phrases import code
from tvm_nbdebug.hints.rules import Advice, Evidence, rule


@rule("python-in-compute", "api-misuse")
def python_in_compute(evidence: Evidence) -> Advice | None:
    """Python's or NumPy's own operations were applied to a symbolic expression."""
    if evidence.search(r"TVM supports multiple types of integer divisions"):
        return Advice("`/` is not defined on integer expressions", "Use `//` and `%` for indices, or cast to a float.")
    if match := evidence.search(r"of type (?:TensorSlice|Var|Add|Mul) which has no callable (\w+) method"):
        return Advice("NumPy cannot compute on a symbolic value", f"Use TVM's own function, {code('te.' + match[1])}.")
    if not evidence.search(r"Cannot use and / or / not operator to Expr") or symbolic_size(evidence):
        return None
    return Advice(
        "Python needs a truth value that is known only at run time",
        "`if`, `and`, `or`, `not`, `min`, `max` and `a < b < c` all run while the expression is being built. Use "
        "`te.if_then_else`, `te.all`, `te.any`, `te.min` and `te.max` instead.",
    )


@rule("nested-reduction", "schedule-lowering")
def nested_reduction(evidence: Evidence) -> Advice | None:
    """A `te.compute` does more with a reduction than return it."""
    if not evidence.search(r"Reductions are only allowed at the top level of compute"):
        return None
    return Advice(
        "A reduction must be the whole body of its `te.compute`",
        "Compute the `te.sum` in one tensor, and add, scale or divide it in a second.",
    )


@rule("index-count", "shape-type-mismatch")
def index_count(evidence: Evidence) -> Advice | None:
    """A tensor or buffer was indexed with another number of indices than it has axes."""
    if evidence.search(r"(?:Tensor|Buffer)Region is not a primitive operand"):
        remedy = "With an index left out, or a slice, it is a region and not one value. Give one index for each axis."
        return Advice("A buffer has fewer indices than axes", remedy)
    match = evidence.search(
        r"Need to provide (\d+) index in tensor(?: slice| but (\d+))",
        r"is (\d+)-dimensional, cannot be indexed with the (\d+)-dimensional",
    )
    if not match:
        return None
    return Advice(
        f"A tensor with {match[1]} axes got {match[2] or 'another number of'} indices",
        "Give one index for each axis: there is no slicing or broadcasting inside a kernel.",
    )
