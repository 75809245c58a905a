"""Tuning logs, read where there is no TVM."""

import json

import pytest

from tvm_nbdebug.cli import main
from tvm_nbdebug.debugger.tuning import tuning_note
from tvm_nbdebug.trace.tuning.records import read_tuning


def log(path, *errors, task="conv", encoding="utf-8", newline="\n", tail=""):
    given = ["cuda -keys=cuda,gpu", task, [["TENSOR", [1, 3], "float32"]], {}]
    lines = [json.dumps({"input": given, "config": {}, "result": [[1.0], error, 1, 1]}) for error in errors]
    path.write_bytes((newline.join(["# a comment", *lines]) + newline + tail).encode(encoding))
    return path


@pytest.mark.parametrize(
    "form", [{}, {"encoding": "utf-8-sig"}, {"encoding": "utf-16"}, {"newline": "\r\n"}, {"tail": '{"input": ["cu'}]
)
def test_trials_are_counted_by_task_and_grouped_by_cause(tmp_path, form):
    trials, causes = tuning_note(read_tuning(log(tmp_path / "log", 0, 1, 4, 7, 7, **form))).hints
    assert trials.title == "3 of 5 tuning trials failed: run timed out"
    assert trials.table[1] == ["conv (1, 3)", "1", "1", "1", "2"]
    assert [row[:2] for row in causes.table[1:]] == [["2", "run timed out"], ["1", "run failed"]]


def test_invalid_configs_are_a_failure_only_if_a_task_has_nothing_else(tmp_path):
    assert main(["explain", str(log(tmp_path / "log", 0, 1, 1))]) == 1
    assert tuning_note(read_tuning(log(tmp_path / "log", 1, 1))).hints[0].title.endswith("invalid config")


def test_other_files_and_folders_are_not_tuning_logs(tmp_path, capsys):
    (tmp_path / "text").write_text('{"input": ["a question"]}\n')
    assert read_tuning(tmp_path / "text") is None
    assert main(["explain", str(tmp_path)]) == 2
    assert "holds no tuning records" in capsys.readouterr().err


def test_a_log_can_be_piped(tmp_path, capsys, monkeypatch):
    with log(tmp_path / "log", 0, 7).open() as stream:
        monkeypatch.setattr("sys.stdin", stream)
        assert main(["explain", "-"]) == 0
    assert "1 of 2 tuning trials failed" in capsys.readouterr().out
