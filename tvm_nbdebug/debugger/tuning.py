"""The one note on a tuning run: what became of its trials, and the report of the error that ended most of them."""

import re
from typing import TYPE_CHECKING

from tvm_nbdebug.dialects.elf import usual_name
from tvm_nbdebug.hints import Evidence, find_hints
from tvm_nbdebug.hints.phrases import code
from tvm_nbdebug.report import Hint, Report
from tvm_nbdebug.trace.tuning import trials as outcomes
from tvm_nbdebug.trace.tuning.trials import FailedTrials, Trials

if TYPE_CHECKING:
    from tvm_nbdebug.live.scene import Scene

_MEANINGS = {
    outcomes.BUILD_TIMEOUT: "The builder's time limit includes starting its worker and importing TVM. Raise it.",
    outcomes.RUN_TIMEOUT: "Raise the runner's time limit. Waiting for a free device counts too.",
    outcomes.INVALID: "No config that was tried fits the device. Try more, or check the target's limits.",
}


def tuning_note(trials: Trials, scene: "Scene | None" = None, output: str = "") -> Report | None:
    """The report on a run's failed trials, or None if none failed. `output` is the run's and its workers' stderr."""
    if not (causes := trials.failures):
        return None
    main, total = causes[0], trials.total
    report = main.report()
    report.target, report.in_tuning_trials = main.target or report.target, True
    if main.outcome == outcomes.RUN_FAILED:  # a runner that dies says why only there
        report.output = report.output or output
    own = [hint for hint in find_hints(Evidence(report, scene)) if hint.id != "measure-error"] if main.error else []
    count, failed = total.total(), sum(cause.count for cause in causes)
    share = f"All {count} tuning trials" if failed == count > 1 else f"{failed} of {count} tuning trials"
    empty = sum(not counts[outcomes.MEASURED] for counts in trials.counts.values())
    tasks = f"{empty} of {len(trials.counts)} tasks" if len(trials.counts) > 1 else "its task"
    left = f" No record is usable for {tasks}." * bool(empty)
    foreign = None if total[outcomes.MEASURED] else _foreign_target(trials, main)
    unsaid = "" if main.error else "Records keep no error text. Tune under `%%tvmdebug` to see the worker's error."
    why = foreign or _MEANINGS.get(main.outcome) or unsaid or "The error above is the worker's own."
    if main.outcome == outcomes.RUN_TIMEOUT and not main.error:
        why += f" AutoTVM also records any exception of its runner as a time-out. {unsaid}"
    title = f"{share} failed" + f": {main.outcome}" * (main.outcome != outcomes.FAILED)
    columns = list(total)
    rows = [[task, *(str(counts[column]) for column in columns)] for task, counts in trials.counts.items()]
    summary = Hint("failed-trials", "tuning-measure", title, why + left, "high", table=[["task", *columns], *rows])
    if scene:
        from tvm_nbdebug.hints.tuning.runs import for_this_machine, longer_limit

        summary.fix = for_this_machine(scene) if foreign else longer_limit(scene, main)
    report.hints = [summary] if foreign else sorted([summary, *own], key=lambda hint: not hint.fix)
    if len(causes) > 1:
        said = [[str(cause.count), cause.outcome, _words(cause)] for cause in causes]
        words = f"{len(causes)} causes", "This report is of the first."
        report.hints.append(
            Hint("trial-causes", "tuning-measure", *words, "high", table=[["trials", "outcome", "error"], *said])
        )
    return report


def _words(cause: FailedTrials) -> str:
    error = cause.report().error
    return " ".join(f"{error.type or ''} {error.message}".split())[:200] if error and cause.error else ""


def _foreign_target(trials: Trials, cause: FailedTrials) -> str | None:
    triple = re.search(r"mtriple=(\w+)", cause.target)
    if not triple or cause.outcome not in (outcomes.RUN_FAILED, outcomes.FAILED):
        return None
    wanted = usual_name(triple[1])
    if trials.is_local and wanted != usual_name():
        why = f"but the trials were run on this {code(usual_name())} machine"
    elif re.search(r"generic ELF|wrong format|wrong ELF|incompatible (?:target|architecture)", cause.error):
        why = "but the machine that ran the trials is of another architecture"
    elif wanted != "x86_64" and (not cause.error or "in load_module" in cause.error):
        why = "and no trial can even be loaded if the machine that runs them is of another architecture"
    else:
        return None
    return f"The target is {code(wanted)}, {why}. Measure on such a device: an `RPCRunner`'s key must be that device's."
