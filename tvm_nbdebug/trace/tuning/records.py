"""The files that tuners write, read without TVM: logs of records, and MetaSchedule's work folder."""

import io
import json
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from tvm_nbdebug.trace.tuning.trials import FAILED, MEASURED, Trials, numbered_outcome, worded_outcome

#: MetaSchedule records a trial that failed with a time of 1e10 seconds.
FAILED_SECONDS = 1e9
_RECORD_START = re.compile(r'\ufeff?\s*(?:\{\s*"(?:input|i)"\s*:\s*\[|\[\d+,\s*\[\[\[)')
_TRIAL = re.compile(r"\[Task #\d+: (.{1,300}?)\] Trial #\d+: (?:Error in (building|running):|GFLOPs)")
#: The candidate is printed below its error.
_CANDIDATE = re.compile(r"# from tvm\.script|@(?:I|tvm\.script)\.ir_module|\d{4}-\d\d-\d\d \d\d:\d\d:\d\d \[")
_HEAD_LINES, _LONGEST_LINE, _MOST_ERROR_LINES = 20, 1 << 20, 2000


class TuningRecord(NamedTuple):
    """`workload` is the same for every implementation of one operator."""

    task: str
    workload: str
    outcome: str
    target: str


def read_tuning(path: Path) -> Trials | None:
    """The trials in a tuner's log or work folder; None if the path is neither."""
    trials = Trials()
    is_folder = path.is_dir()
    logs = sorted([*path.glob("logs/*task_*.log"), *path.glob("*task_*.log")]) if is_folder else [path]
    for log in (log for log in logs if "meta_schedule" in log.name and log.is_file()):
        for task, stage, error in _logged(_lines(log)):
            trials.add(task, worded_outcome(error, stage == "building") if stage else MEASURED, error)
    records = read_records(path / "database_tuning_record.json" if is_folder else path)
    if not trials.counts:
        return _counted(records)
    if first := next(records, None):
        for cause in trials.causes.values():
            cause.target = first.target
    return trials


def read_records(path: Path) -> Iterator[TuningRecord]:
    return _records(_lines(path) if path.is_file() else ())


def read_piped(data: bytes) -> Trials | None:
    """The trials in a log of records that is not in a file; None if it is no such log."""
    return _counted(_records(io.TextIOWrapper(io.BytesIO(data), json.detect_encoding(data), errors="replace")))


def _counted(records: Iterable[TuningRecord]) -> Trials | None:
    trials = Trials()
    for record in records:
        trials.add(record.task, record.outcome, target=record.target)
    return trials if trials.counts else None


def _records(lines: Iterable[str]) -> Iterator[TuningRecord]:
    """A line that is not a record, such as the last of a run that was killed, is passed over."""
    found = False
    for number, line in enumerate(lines):
        if _RECORD_START.match(line):
            with suppress(ValueError, LookupError, TypeError, RecursionError):
                yield _record(json.loads(line.lstrip("\ufeff")))
                found = True
        if not found and number >= _HEAD_LINES:
            return


def _record(data: Any) -> TuningRecord:
    if isinstance(data, list):
        workload, (_, seconds, target, *_) = data
        outcome = MEASURED if seconds and min(seconds) < FAILED_SECONDS else FAILED
        options = [f"-{name}={target[name]}" for name in ("mtriple", "mcpu", "arch") if name in target]
        return TuningRecord(f"workload {workload}", str(workload), outcome, " ".join([target["kind"], *options]))
    if "input" in data:
        target, name, arguments = data["input"][:3]
        return TuningRecord(*autotvm_task(name, arguments), numbered_outcome(data["result"][1]), str(target))
    key, target = data["i"][0][:2]
    return TuningRecord(sketch_task(key), str(key), numbered_outcome(data["r"][1]), str(target))


def autotvm_task(name: str, arguments: Iterable[Any]) -> tuple[str, str]:
    """A task as tables show it, and its workload. Both are the same from a log as from a running tuner."""
    values = json.loads(json.dumps(list(arguments), default=str))
    shapes = [tuple(value[1]) for value in values if isinstance(value, list) and value[:1] == ["TENSOR"]]
    inputs = " ".join(map(str, shapes)) or ", ".join(map(str, values))
    return f"{name} {inputs}"[:200], inputs if shapes else f"{name} {inputs}"


def sketch_task(key: str) -> str:
    """An auto-scheduler workload key, whose first item is a function's name or a long hash."""
    return re.sub(r"([0-9a-f]{8})[0-9a-f]{24}", r"\1", re.sub(r'^\[|\]$|"', "", key))[:200]


def _logged(lines: Iterable[str]) -> Iterator[tuple[str, str | None, str]]:
    trial, error, is_open = None, list[str](), False
    for line in lines:
        if found := _TRIAL.search(line):
            if trial:
                yield trial[1], trial[2], "".join(error)
            trial, error, is_open = found, [], True
        elif is_open := is_open and not _CANDIDATE.match(line) and len(error) < _MOST_ERROR_LINES:
            error.append(line)
    if trial:
        yield trial[1], trial[2], "".join(error)


def _lines(path: Path) -> Iterator[str]:
    with path.open("rb") as stream:
        encoding = json.detect_encoding(stream.read(4))
    with path.open(encoding=encoding, errors="replace") as text:
        yield from iter(lambda: text.readline(_LONGEST_LINE), "")
