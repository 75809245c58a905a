"""TIR schedule primitives whose preconditions do not hold."""

import re

from tvm_nbdebug.hints import Advice, Evidence, Match, need, row, rule, table, text_rule
from tvm_nbdebug.hints.clues import error_type
from tvm_nbdebug.hints.phrases import choices, code, quoted

#: Words of TVM's reason, and the remedy. The first that fits wins.
_REMEDIES = {
    r"not a data parallel block iter|does not meet any of the conditions": (
        "That loop is a reduction axis, so its iterations would race on the result. Use a spatial loop, or `rfactor` "
        "the reduction first."
    ),
    r"product of factors": "Pass `None` for one factor, and TVM works it out.",
    r"Only one factor": "Give a number for every factor but one.",
    r"can't be fused|not the only child": "Pass directly nested loops, outermost first; `reorder` them if needed.",
    r"not in a chain|not under the same scope": "Take all the loops from one `get_loops` call, on one block.",
    r"has init statement": "A reduction cannot be inlined. Move it under its consumer's loop with `compute_at`.",
    r"is an output block": "An output has no consumer. Use `reverse_compute_at` or `reverse_compute_inline` on it.",
    r"buffer_index": "The index counts the block's `T.reads` or `T.writes` entries, from 0.",
    r"compact dataflow|complete block|reduction block": (
        "Bind, parallelise and vectorise before `decompose_reduction`, and let one block alone write the buffer."
    ),
    r"[Tt]ensor ?intrin|doesn't match|do not match": (
        "The loops below that point must have exactly the extents, dtypes and storage scopes of the intrinsic."
    ),
    r"consumer|producer": "Choose a loop that holds every consumer (or, for the reverse form, every producer).",
    r"annotation or thread binding": "Split, fuse and reorder loops before you bind, unroll or vectorise them.",
}


table(
    "schedule-primitive",
    row(
        "stale-handle",
        "An earlier primitive replaced this $w1",
        "`split`, `fuse` and the inlining primitives consume what they are given. Use the loops that they return, or "
        "call `sch.get_loops(block)` again.",
        r"The (loop|block) no longer exists in the IRModule",
    ),
    row(
        "unknown-intrinsic",
        "No tensor intrinsic is named $1",
        "TVM's own are registered when their module is imported, such as `tvm.s_tir.tensor_intrin.cuda` "
        "(`tvm.tir.tensor_intrin.cuda` before 0.24). Register yours with `TensorIntrin.register`.",
        r"TensorIntrin '([^']{1,200})' is not registered",
    ),
    row(
        "which-function",
        "The schedule does not know which function you mean",
        "Call `sch.work_on(name)` first; `sch.mod.get_global_vars()` lists the names. A Relax module has TIR functions "
        "to schedule only after `LegalizeOps`.",
        r"does not know which function to be working on",
    ),
)


@rule("schedule-precondition", "schedule-primitive")
def schedule_precondition(evidence: Evidence) -> Advice | None:
    """A TIR schedule primitive refused. The hint lifts its reason from below the IR dump."""
    primitive = evidence.search(r"error occurred in the schedule primitive '([\w-]+)'")
    need(primitive or error_type(evidence) == "ScheduleError" or evidence.search(r"ScheduleError: "))
    name = code(primitive[1].replace("-", "_")) if primitive else "A schedule primitive"
    if missing := evidence.search(r"Cannot find a block with the name: (\S+)"):
        blocks = re.findall(r'T\.s?block\("([^"]{1,80})"', evidence.text)
        remedy = choices(missing[1], blocks) or "`sch.mod.show()` prints the blocks."
        return Advice(f"No block is named {code(missing[1])}", f"An inlined block no longer exists. {remedy}")
    reason = evidence.search(r"Error message: (?:ScheduleError: )?(.+)", r"ScheduleError: (?!An error|\(not|Sched)(.+)")
    if not reason:
        return Advice(
            f"{name} cannot be applied",
            "The reason is on the last line of the full error, below the IR, after “Error message:”. If the schedule "
            'hides it, create it with `error_render_level="detail"`.',
            fault="unknown",
            confidence="medium",
        )
    remedies = (remedy for words, remedy in _REMEDIES.items() if re.search(words, reason[1]))
    remedy = next(remedies, "The loops and blocks that it names are underlined in the IR above it.")
    automatic = evidence.frame(r"meta_schedule|dlight")
    return Advice(
        f"{name} cannot be applied here",
        f"TVM's reason: {quoted(reason[1])} "
        + ("One of TVM's automatic rules made this call: leave that rule out, and report it." if automatic else remedy),
        fault="tvm" if automatic else "user",
    )


@text_rule("thread-name", "schedule-primitive", r"Unknown threadscope (\S+)")
def thread_name(_: Evidence, match: Match) -> Advice | None:
    """A loop was bound to a thread axis that does not exist."""
    axes = [f"{kind}.{axis}" for kind in ("threadIdx", "blockIdx", "vthread") for axis in "xyz"]
    return Advice(f"{code(match[1])} is not a thread axis", choices(match[1], axes))
