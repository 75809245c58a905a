"""MetaSchedule databases that had nothing to give."""

import ast
from typing import Any

from tvm_nbdebug.dialects import current
from tvm_nbdebug.dialects.environment import meta_schedule
from tvm_nbdebug.live.scene import Scene, assigned
from tvm_nbdebug.trace.tuning.records import FAILED_SECONDS
from tvm_nbdebug.usercode.names import called_name, look_up

_QUERIES = ("compile_tir", "query", "query_schedule", "query_ir_module", "query_tuning_record")


def empty_query(scene: Scene) -> tuple[str, Any] | None:
    """The query that gave the `None` on which the user's statement failed, and its database."""
    source, running = scene.running
    if not source or not running or "None" not in str(scene.error):
        return None
    for part in (part for part in ast.walk(running) if isinstance(part, ast.Name | ast.Call)):
        call = assigned(scene, source, part)[1] if look_up(part, scene.variables) is None else None
        if isinstance(call, ast.Call) and called_name(call) in _QUERIES:
            given = [getattr(call.func, "value", None), *call.args, *(keyword.value for keyword in call.keywords)]
            for value in (look_up(node, scene.variables) for node in given):
                if hasattr(type(value), "get_all_tuning_records"):
                    return called_name(call), value
    return None


def outcomes(database: Any) -> list[tuple[Any, bool]]:
    """Each record's function, and whether its trial was measured."""
    return [
        (
            record.workload.mod["main"],
            any(float(getattr(s, "value", s)) < FAILED_SECONDS for s in record.run_secs or ()),
        )
        for record in database.get_all_tuning_records()
    ]


def unscheduled(scene: Scene, output: str) -> list[tuple[str, int]]:
    """The functions for which a database had no schedule, each with its number of failed trials."""
    database, left = _left_by_relay(scene, output) or _left_by_relax(scene) or (None, {})
    failed = [function for function, ran in outcomes(database) if not ran] if database is not None else []
    return [(name, sum(_is_same(function, other) for other in failed)) for name, function in left.items()]


def _left_by_relax(scene: Scene) -> tuple[Any, dict[str, Any]] | None:
    if not scene.recording.applied_database:
        return None
    database, functions = scene.recording.applied_database
    folders = [call.arguments.get("work_dir") for call in scene.recording.calls_to("MetaScheduleApplyDatabase")]
    if database is None and folders and folders[-1]:
        database = meta_schedule().database.JSONDatabase(work_dir=str(folders[-1]), allow_missing=False)
    kernels = {name: function for name, function in functions.items() if type(function).__name__ == "PrimFunc"}
    return database, {n: f for n, f in kernels.items() if not any("is_scheduled" in key for key in f.attrs.keys())}  # noqa: SIM118


def _left_by_relay(scene: Scene, output: str) -> tuple[Any, dict[str, Any]] | None:
    """Relay only warns of each by name, so the functions are extracted again."""
    calls = scene.recording.calls_to("compile_relay")
    if not calls or "Cannot find workload" not in output:
        return None
    given = calls[-1].arguments
    database, wanted = given["database"], ("mod", "target", "params", "opt_level", "pass_config", "disabled_pass")
    tasks = meta_schedule().relay_integration.extract_tasks(**{name: given[name] for name in wanted if name in given})
    missed = (task for task in tasks if not database.query_tuning_record(task.dispatched[0], task.target, "main"))
    return database, {str(task.task_name): task.dispatched[0]["main"] for task in missed}


def _is_same(function: Any, recorded: Any) -> bool:
    """A record's function has another name."""
    return current().equal(*(one.without_attr("global_symbol") for one in (function, recorded)))
