"""Damage leaves the frames unchanged, and no text makes the parser raise."""

from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.trace.damage import DAMAGE, OTHERS, PREFIXES
from tvm_nbdebug.report import Report
from tvm_nbdebug.trace.log import read_log
from tvm_nbdebug.trace.message import split_message

LOGS = {path.stem: path.read_text(encoding="utf-8") for path in sorted((Path(__file__).parent / "logs").iterdir())}
#: As Python and TVM print them, with no other tool's layout around them.
PLAIN = ["callback-chained", "macos-bt", "rpc-callback-old", "rpc-nested", "schedule-error", "segfault", "llvm-abort"]
seeded = settings(derandomize=True, deadline=None, database=None, max_examples=200)


def outline(text):
    return [
        (report.error.type, report.layer, [(f.language, f.function, f.file, f.line) for f in report.frames])
        for report in read_log(text)
    ]


@pytest.mark.parametrize("name", PLAIN)
@pytest.mark.parametrize("damage", sorted(DAMAGE))
def test_each_damage_leaves_the_frames_unchanged(damage, name):
    assert outline(DAMAGE[damage](LOGS[name])) == outline(LOGS[name])


@pytest.mark.parametrize("name", sorted(set(LOGS) - set(PLAIN)))
def test_wrapping_at_spaces_leaves_other_tools_frames_unchanged(name):
    assert outline(DAMAGE["wrap at spaces"](LOGS[name])) == outline(LOGS[name])


@seeded
@given(
    st.sampled_from(sorted(set(LOGS) - {"android-tombstone", "pytest-long"})),
    st.sampled_from(sorted(PREFIXES)),
    st.sampled_from(sorted(set(OTHERS) - {"bom"})),
)
def test_damage_under_a_prefix_leaves_the_frames_unchanged(name, prefix, other):
    assert outline(PREFIXES[prefix](OTHERS[other](LOGS[name]))) == outline(LOGS[name])


def test_a_path_broken_at_uneven_columns_gains_no_space():
    rows = ['  File "/home/me/venv/lib/python3.8/site-packages/tvm/rel', 'ay/op.py", line 3, in f']
    rows += ["    value = function(first_argument, second_argument, thi", "rd)"]
    rows += ["    value = function(first_argument, second_argument, fourt", "h)", "TVMError: no"]
    assert read_log("\n".join(rows))[0].frames[0].file.endswith("/tvm/relay/op.py")


def test_a_traceback_on_one_line():
    assert outline(" ".join(LOGS["macos-bt"].split())) == outline(LOGS["macos-bt"])


def test_a_windows_path_is_not_unescaped():
    log = 'Traceback (most recent call last):\\n  File "C:\\nnvm\\top.py", line 3, in f\\n    g()\\nNNVMError: no'
    assert read_log(log)[0].frames[0].file == "C:\\nnvm\\top.py"


@pytest.mark.parametrize("damage", ["prose", "fence"])
def test_what_people_write_stays_out_of_the_message(damage):
    (report,) = read_log(DAMAGE[damage](LOGS["schedule-error"]))
    assert report.error.message.endswith("The loop is a reduction")


@seeded
@given(st.sampled_from(PLAIN), st.data())
def test_a_cut_log_keeps_the_frames_before_the_cut(name, data):
    lines = LOGS[name].split("\n")
    head = "\n".join(lines[: data.draw(st.integers(1, len(lines)))])
    whole = {f.function for report in read_log(LOGS[name]) for part in (report, *report.causes) for f in part.frames}
    assert {frame.function for report in read_log(head) for frame in report.frames} <= whole


LINES = sorted({line for text in LOGS.values() for line in text.split("\n")})
fragments = st.builds(
    lambda line, start, end: line[start:end], st.sampled_from(LINES), st.integers(0, 9), st.integers(0, 200)
)
jumbles = st.lists(st.sampled_from(LINES) | fragments | st.text(max_size=12), max_size=25).map("\n".join)


@settings(seeded, max_examples=1000)
@given(jumbles)
def test_any_text_gives_valid_reports(text):
    for report in read_log(text):
        assert Report.from_json(report.to_json()) == report
        assert report.layer
    assert split_message("TVMError", text)[0].error.type


@pytest.mark.parametrize("name", ["ipython-5", "ipython-9", "gdb", "diagnostics", "uncaught-ffi"])
@pytest.mark.parametrize("damage", ["wrap at 57", "wrap at 80"])
def test_wrapping_at_a_column_leaves_other_tools_frames_unchanged(damage, name):
    assert outline(DAMAGE[damage](LOGS[name])) == outline(LOGS[name])
