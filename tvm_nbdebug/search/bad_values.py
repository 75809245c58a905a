"""Findings on values that are wrong in any build: an index outside its table, a read outside an operand, a NaN."""

from collections.abc import Iterator

from tvm_nbdebug.dialects.program import Program
from tvm_nbdebug.report import Comparison
from tvm_nbdebug.search.case import Case, title_of
from tvm_nbdebug.search.findings import CauseFound, Compared, Finding
from tvm_nbdebug.search.judged_run import JudgedRun
from tvm_nbdebug.search.judging import Judge
from tvm_nbdebug.search.wording import code, listed
from tvm_nbdebug.trial.anomalies import NotFinite, StrayIndex
from tvm_nbdebug.trial.arrays import is_finite, number_text
from tvm_nbdebug.trial.budget import Budget
from tvm_nbdebug.trial.measuring import Measurement, widely


def without_outputs(case: Case, program: Program, judge: Judge, measured: Measurement, name: str) -> list[Finding]:
    """The findings if the reference has stopped at an operator that reads outside its operands. `name` is the run's."""
    if measured.stray_read is not None:
        part = judge.reference.parts[measured.stray_read]
        reason = f"Built alone, {code(part.kind)} gives other results when only the memory around its inputs changes."
        cause = CauseFound(f"{part.kind} reads outside its inputs", f"{reason} Check its attributes.", is_proven=True)
        cause.operator = case.describe(program, part)
    elif measured.stray_index and not measured.expected:
        cause = stray_index(case, program, judge, measured.stray_index)
        reason = f"Its result is undefined: {measured.refusal}."
    else:
        return []
    return [Compared(Comparison("differs", measured.name, summary=f"{name} is wrong. {reason}")), cause]


def stray_index(case: Case, program: Program, judge: Judge, stray: StrayIndex) -> CauseFound:
    part = judge.reference.parts[stray.position]
    name = code(title_of(program, part) or part.kind)
    subject = f"Input {code(stray.input)} holds" if stray.input else f"{name} gets"
    is_clipped = part.attributes.get("mode") == "clip"
    effect = "clips it to the table's end" if is_clipped else "does not check, and reads what is there"
    return CauseFound(
        f"{subject} an index outside its table",
        f"{name} looks up {stray.value} in a table of {stray.table_size:,}. TVM {effect}.",
        "user",
        is_proven=True,
        operator=case.describe(program, part),
        layer="user",
    )


def not_finite(case: Case, run: JudgedRun, origin: NotFinite, budget: Budget) -> Iterator[Finding]:
    """Where a NaN or Inf in the outputs comes from. A reference that uses TVM too cannot vouch for one."""
    reference = run.judge.reference
    part = reference.parts[origin.position]
    name = code(title_of(run.program, part) or part.kind)
    cause = CauseFound(f"{code(part.kind)} makes {origin.kind}", f"At {name}, {_ranges(origin)}.", is_proven=True)
    cause.operator, cause.layer = case.describe(run.program, part), "user"
    needs_precision = not origin.input and _is_finite_in_a_wider_float(run, budget)
    if origin.input:
        cause.title = f"Input {code(origin.input)} holds NaN"
        cause.explanation = f"It enters at {name}, and spreads to the outputs."
    if needs_precision:
        declared = reference.declared(part.outputs[0])
        cause.title = f"{code(part.kind)} needs more precision than {(declared and declared.dtype) or 'its dtype'}"
        cause.explanation += f" From those values it gives {origin.kind}. In a wider float, the outputs are finite."
    if origin.input or needs_precision or reference.is_independent:
        cause.points_to = "user"

    seen = f"has {origin.kind} in its outputs"
    if reference.is_independent:
        cause.explanation += f" It is the same in {run.measured.name}, so this comes from the model and its inputs."
    elif needs_precision:
        yield run.compared("differs", f"{seen}.", "the same model in a wider float")
    else:
        yield run.compared("unchecked", f"{seen}, and so has the reference, which uses TVM too.")
    yield cause


def _is_finite_in_a_wider_float(run: JudgedRun, budget: Budget) -> bool:
    budget.say("Running the model in a wider dtype")
    outputs = run.judge.ask(widely, run.program.feed)
    return bool(outputs) and all(map(is_finite, outputs))


def _ranges(origin: NotFinite) -> str:
    phrases = []
    for position, (name, low, high) in enumerate(origin.ranges, 1):
        operand = f"operand {position}" if name.startswith("%") else code(name)
        extent = f"is {number_text(low)}" if low == high else f"goes from {number_text(low)} to {number_text(high)}"
        phrases.append(f"{operand} {extent}")
    return listed(phrases)
