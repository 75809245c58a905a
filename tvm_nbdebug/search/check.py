"""`tvm-nbdebug check`: Investigate on a model that nobody has put through TVM yet."""

from collections.abc import Iterator
from dataclasses import replace

from tvm_nbdebug.dialects.model import Repairs
from tvm_nbdebug.dialects.source_program import SourceProgram
from tvm_nbdebug.fixes.repairs import caveat
from tvm_nbdebug.live.scene import Scene
from tvm_nbdebug.probe.recording import Recording
from tvm_nbdebug.report import Comparison, Error, Fix, Report
from tvm_nbdebug.search import causes
from tvm_nbdebug.search.blockers import warmed_up
from tvm_nbdebug.search.case import Case
from tvm_nbdebug.search.experiments.repairs import joined
from tvm_nbdebug.search.findings import CauseFound, Compared, Failed, Finding, Limit
from tvm_nbdebug.search.investigate import Investigation
from tvm_nbdebug.search.wording import code
from tvm_nbdebug.trial.budget import Budget
from tvm_nbdebug.usercode.code import UserCode

_LAYERS = {"import": "frontend", "build": "driver", "run": "runtime"}


def check(report: Report, budget: Budget, program: SourceProgram, pinned: Repairs) -> Iterator[Finding | Repairs]:
    """If any make the model right, the last thing found is its repairs, with those that `pinned` it."""
    case = Case(report, Scene(None, Recording(), UserCode()), None, None, is_valid=True)
    investigation = Investigation(case, budget, warmed_up(program, budget))
    yield from investigation.run()
    inquiries, whole, model = investigation.inquiries, investigation.whole, program.model
    if failed := next((inquiry for inquiry in inquiries if inquiry.baseline.has_stopped), None):
        kind, _, message = failed.baseline.detail.partition(": ")
        yield Failed(Error(kind, message), _LAYERS[failed.stage])
    elif inquiries:
        summary = f"First difference at {code(inquiries[0].culprits[0].title)}: {inquiries[0].baseline.detail}."
        yield Compared(Comparison("differs", model.name, summary=summary))
    elif whole and whole.kind == "differs":
        yield Compared(
            Comparison("differs", model.name, summary=f"Each node is right alone, but not the whole: {whole.detail}.")
        )
    elif whole and whole.is_compared:
        subject = "With its sizes fixed, the model" if pinned.shapes else "The model"
        yield Compared(
            Comparison("agrees", model.name, summary=f"{subject} imports, builds and gives the same results.")
        )
    else:
        ran = (
            "runs, but its outputs cannot be compared"
            if program.job.run
            else "builds, for a target that cannot run here"
        )
        summary = (
            f"The model {ran}."
            if whole and whole.passed
            else f"The whole model does not run: {whole and whole.detail}."
        )
        yield Compared(Comparison("unchecked", model.name, summary=summary))
    if not inquiries and (doubt := model.doubt(model.parts)):
        yield CauseFound("The model's state is lost", doubt, is_proven=True, layer="frontend")
    if pinned.shapes:
        call = f"tvm_nbdebug.repair(model, {', '.join(pinned.arguments)})"
        yield Limit(f"It was checked with fixed sizes, as {code(call)} makes it. Leave out --shape to keep them open.")
    if not whole or not whole.passed:
        return
    found = joined(inquiries) if inquiries else Repairs()
    repairs = replace(found, shapes={**pinned.shapes, **found.shapes})
    if inquiries:
        call = f"import tvm_nbdebug\n\nrepaired = tvm_nbdebug.repair(model, {', '.join(repairs.arguments)})"
        fix = Fix(
            call, "matches" if whole.is_compared else "runs", caveat=caveat(model, found), stopgap=bool(found.outside)
        )
        yield causes.conclusion(inquiries, fix, is_proven=True)
    yield repairs
