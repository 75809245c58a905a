"""What a tuning run needs, and what it leaves for a build."""

import ast
import inspect
import re
from collections import defaultdict
from importlib.util import find_spec

from tvm_nbdebug.dialects.literal import literal
from tvm_nbdebug.dialects.targets import parse_target, spell_target
from tvm_nbdebug.fixes.edits import written_anywhere
from tvm_nbdebug.fixes.fixing import fix
from tvm_nbdebug.hints import Advice, Evidence, live_rule, need
from tvm_nbdebug.hints.phrases import code, listed
from tvm_nbdebug.live.databases import empty_query, outcomes, unscheduled
from tvm_nbdebug.live.scene import Scene
from tvm_nbdebug.probe.recording import Lookup
from tvm_nbdebug.report import Fix
from tvm_nbdebug.trace.tuning.records import TuningRecord, read_records
from tvm_nbdebug.trace.tuning.trials import BUILD_TIMEOUT, MEASURED, RUN_TIMEOUT, FailedTrials
from tvm_nbdebug.usercode.names import look_up
from tvm_nbdebug.usercode.user_call import call_at
from tvm_nbdebug.usercode.values import home_of

_MAKERS = {"builder": ["LocalBuilder"], "runner": ["LocalRunner", "RPCRunner", "LocalRPCMeasureContext"]}
_PACKAGES = {
    r"meta_schedule": ("cloudpickle", "psutil", "pandas", "xgboost"),
    r"autotvm|auto_scheduler": ("cloudpickle", "psutil", "tornado", "xgboost"),
}


def longer_limit(scene: Scene, cause: FailedTrials) -> Fix | None:
    """Tune again, with ten times the time for the stage that ran out of it."""
    role = {BUILD_TIMEOUT: "builder", RUN_TIMEOUT: "runner"}.get(cause.outcome)
    given, trials = re.search(r"killed after ([\d.]+)", cause.error), scene.recording.tuning
    if not role or not given or not trials:
        return None
    seconds = str(max(round(10 * float(given[1])), 120))
    edit, tune = None, call_at(scene.program, trials.site)
    if call := scene.last_call_to(*_MAKERS[role]):
        parameters = inspect.signature(call.function).parameters if call.function else {}
        edit = next((call.set(name, seconds) for name in ("timeout", "timeout_sec") if name in parameters), None)
    elif tune and "meta_schedule" in (home := home_of(tune.function)) and not tune.argument(role):
        edit = tune.set(role, f"{home.rpartition('.')[0]}.{role}.Local{role.title()}(timeout_sec={seconds})")
    return fix(scene, edit, caveat="It tunes again, and adds the new records to the old ones.")


def for_this_machine(scene: Scene) -> Fix | None:
    """Tune again for the machine that measures, where that is this one."""
    trials, edits = scene.recording.tuning, []
    for source, node in written_anywhere(scene, lambda node: isinstance(node, ast.Constant | ast.Dict)):
        given = look_up(node, {})
        target = parse_target(given) if isinstance(given, str) else given
        if isinstance(target, dict) and target.get("kind") == "llvm" and "mtriple" in target:
            plain = {name: value for name, value in target.items() if name in ("kind", "num-cores")}
            edits.append(source.replace(node, literal(spell_target(plain) if isinstance(given, str) else plain)))
    edits = [edit for edit in edits if edit.source is edits[-1].source]
    caveat = "The records are then for this machine's processor, and of no use on the other device."
    return fix(scene, edits, caveat=caveat) if trials and trials.is_local and len(edits) == 1 else None


@live_rule("tuning-packages", "tuning-measure")
def tuning_packages(evidence: Evidence, _: Scene) -> Advice | None:
    """A tuner lacks a package. TVM names one on each run, so the hint lists all that are missing."""
    name = need(evidence.search(r"No module named '?(\w+)", r"import of (\w+) halted", r"(XGBoost) is required"))[
        1
    ].lower()
    wanted = need(next((names for tuner, names in _PACKAGES.items() if evidence.frame(tuner)), None))
    need(name in wanted)
    missing = [package for package in wanted if package == name or not find_spec(package)]
    spare = " `xgboost` is only for the default cost model." * ("xgboost" in missing)
    command = code(f"%pip install {' '.join(missing)}")
    return Advice(
        f"The tuner needs {listed(missing)}", f"Run {command}, and then tune again.{spare}", fault="environment"
    )


@live_rule("empty-database", "tuning-measure")
def empty_database(_: Evidence, scene: Scene) -> Advice | None:
    """A `None` came from a MetaSchedule database that has no measured record for the workload."""
    query, database = need(empty_query(scene))
    measured = [is_measured for _, is_measured in outcomes(database)]
    if any(measured):
        why = f"Its {sum(measured)} measured records are for other workloads. Query with the function that was tuned."
    else:
        why = f"All {len(measured)} of its trials failed." if measured else "It is empty."
        why += " To see why, tune under `%%tvmdebug`, or run `tvm-nbdebug explain` on the work folder."
    return Advice(f"{code(query)} gave `None`: the database has no schedule for this workload", why)


@live_rule("records-unused", "fallback-config", on_success=True)
def records_unused(evidence: Evidence, scene: Scene) -> Advice | None:
    """A build was given tuning records, and some workloads used none. The note says why for each."""
    missed = {workload: lookup for workload, lookup in scene.recording.lookups.items() if not lookup.is_found}
    records = defaultdict(list)
    for log in {log for lookup in missed.values() for log in lookup.logs}:
        for record in read_records(log):
            records[record.workload].append(record)
    rows = [[lookup.task, _why_unused(lookup, records[workload])] for workload, lookup in missed.items()]
    rows += [[name, _without_record(count)] for name, count in unscheduled(scene, evidence.report.output)]
    return Advice(
        f"{len(need(rows))} workload{'s' * (len(rows) > 1)} used none of the tuning records",
        "They were built untuned. `tvm-nbdebug explain` on the log or the work folder shows what became of its trials.",
        fault="unknown",
        table=[["workload", "why"], *rows],
        retells="untuned-workloads",
    )


def _why_unused(lookup: Lookup, records: list[TuningRecord]) -> str:
    if measured := [record for record in records if record.outcome == MEASURED]:
        return f"tuned for another target: {measured[0].target}, not {lookup.target}"
    triple = re.search(r"mtriple=(\S+)", records[0].target) if records else None
    return _without_record(len(records)) + (f", with the target {triple[1]}" if triple else "")


def _without_record(trials: int) -> str:
    return {0: "no record", 1: "its one trial failed"}.get(trials, f"all {trials} trials failed")
