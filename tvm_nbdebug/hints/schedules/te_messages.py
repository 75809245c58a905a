"""Mistakes in the body of a `te.compute`, and TE schedules that cannot be lowered."""

from tvm_nbdebug.hints import Advice, Evidence, Match, need, row, rule, table, text_rule
from tvm_nbdebug.hints.clues import message
from tvm_nbdebug.hints.phrases import code, listed, names_in

#: TVM's words, a title and the remedy.
_BROKEN_RULES = (
    (
        r"that has already been split",
        "The axis was already split or fused",
        "`split` and `fuse` replace an axis. Use the axes that they return.",
    ),
    (
        r"that is not part of the schedule|in parent's leaf_iter_vars",
        "The axis does not belong to this stage",
        "Use the stage's own current axes, `s[T].leaf_iter_vars`; `compute_at` takes one of the consumer's. After "
        "`cache_write` or `rfactor`, the reduction axes belong to the new stage.",
    ),
    (
        r"Can only fuse iterations that are consecutive",
        "Only neighbouring axes can be fused",
        "Pass the outer axis first, and `reorder` the two next to each other if they are apart.",
    ),
    (
        r"Cannot (?:vectorize|parallel) on CommReduce",
        "A reduction axis cannot run in parallel",
        "Use a spatial axis, or `rfactor` the reduction first.",
    ),
    (
        r"Cannot find the operation .{0,2000}? in schedule",
        "The tensor is not in this schedule",
        "A schedule holds only what its outputs depend on. Create it from the final tensor, after defining them all.",
    ),
    (
        r"Output must be attached at root",
        "An output cannot be moved into another stage",
        "Leave outputs at the root, and schedule a copy from `cache_write` instead.",
    ),
    (
        r"Invalid Schedule, cannot find the producer",
        "A stage is computed where one of its consumers cannot see it",
        "`compute_at` must name a loop that encloses every consumer of the stage.",
    ),
    (
        r"Failed to match the (?:compute|data type) with TensorIntrin|Tensorize failed",
        "The loops do not match the tensor intrinsic",
        "The body below the tensorised axis must have the intrinsic's own extents, dtypes and expression.",
    ),
    (
        r"Bind have an unmet assertion|should have the same extent",
        "Two bound extents disagree",
        "All loops bound to one thread axis, and every buffer bound to an intrinsic, must have equal extents. Choose "
        "split factors that divide the axes.",
    ),
    (
        r"Nested parallel loop is not supported",
        "Parallel loops are nested",
        "Fuse the loops, and call `parallel` once on the result.",
    ),
)


table(
    "schedule-lowering",
    row(
        "nested-reduction",
        "A reduction must be the whole body of its `te.compute`",
        "Compute the `te.sum` in one tensor, and add, scale or divide it in a second.",
        r"Reductions are only allowed at the top level of compute",
    ),
    row(
        "schedule-not-lowered",
        "The schedule cannot be lowered: a check failed in $place",
        "It said: $message Call `tvm.lower(s, args)` after each primitive to find the one that breaks it. Usual causes "
        "are inlining a reduction or an output, and `compute_at` on an axis that has gone.",
        raised_in=r"src/(?:te/)?schedule/|/tensorize\.cc|::(?:Stage::|InferBound|ScheduleOps|PassDown)",
        when=message,
        fault="unknown",
        confidence="medium",
        last_resort=True,
    ),
)


@rule("schedule-rule", "schedule-lowering")
def schedule_rule(evidence: Evidence) -> Advice | None:
    """A schedule breaks one of the rules for axes, stages or threads."""
    for words, title, remedy in _BROKEN_RULES:
        if evidence.search(words):
            axis = evidence.search(r"(?:iter var|the axis) (?:T\.)?iter_var\(([\w.]+)")
            return Advice(f"{title}: {code(axis[1])}" if axis else title, remedy)
    return None


@text_rule(
    "tensor-not-an-argument",
    "schedule-lowering",
    r"Cannot find the Realization point of tensor .{0,200}?op\.name=([\w.]+)",
    r"Cannot find allocated buffer for (?:buffer|placeholder)\(([\w.]+)",
    r"(?s)The operation .{0,60}?(?:placeholder\(|name=\")([\w.]+).{0,2000}?does not appear as a function argument",
    r"Not all Vars are passed in api_args: +'?([\w.]+)",
    r"variables [\[(]([^\])]{1,200})[\])] are used, but are not passed in as API arguments",
)
def tensor_not_an_argument(evidence: Evidence, match: Match) -> Advice | None:
    """A kernel uses a tensor or a size that is neither one of its arguments nor computed in it."""
    generated = evidence.search(r"Primitive=1") or evidence.frame(r"tvm/relay/|relay::")
    remedy = (
        "TVM wrote this kernel itself, so the operator's implementation is at fault, often only for dynamic shapes. "
        "Try static shapes, and report it."
        if generated
        else "List every placeholder, and every size that is not a tensor's own, in the arguments of `tvm.build` or "
        "`te.create_prim_func`."
    )
    return Advice(
        f"The kernel uses {listed(names_in(match[1]))} but never receives or computes it",
        remedy,
        fault="tvm" if generated else "user",
    )


@rule("python-in-compute", "api-misuse")
def python_in_compute(evidence: Evidence) -> Advice | None:
    """Python's or NumPy's own operations were applied to a symbolic expression."""
    if evidence.search(r"TVM supports multiple types of integer divisions"):
        return Advice("`/` is not defined on integer expressions", "Use `//` and `%` for indices, or cast to a float.")
    if match := evidence.search(r"of type (?:TensorSlice|Var|Add|Mul) which has no callable (\w+) method"):
        return Advice("NumPy cannot compute on a symbolic value", f"Use TVM's own function, {code('te.' + match[1])}.")
    need(evidence.search(r"Cannot use and / or / not operator to Expr") and not evidence.advice("symbolic-size"))
    return Advice(
        "Python needs a truth value that is known only at run time",
        "`if`, `and`, `or`, `not`, `min`, `max` and `a < b < c` all run while the expression is being built. Use "
        "`te.if_then_else`, `te.all`, `te.any`, `te.min` and `te.max` instead.",
    )
