import re

from tests.render import samples
from tvm_nbdebug.render.text import to_text
from tvm_nbdebug.report import Error, Report

COLOUR = re.compile(r"\x1b\[[\d;]*m")


def test_what_where_why_and_the_fix_come_before_the_stack():
    text = to_text(samples.failure())
    parts = [
        "ValueError in TOPI schedule: not enough values to unpack (expected 3, got 2)",
        "nn.conv2d “stem/conv”",
        "src/te/schedule.cc:88",
        "Cell [3], line 9  exe = relay.vm.compile(mod, target=target)",
        "Hint: The fallback config does not fit `tile_co`",
        "with WideTiles():",
        "TE compiler (4 frames, 2 folded)",
        '> 149 │     _, TC, VC = cfg["tile_co"].size',
        "↳ The fallback config does not fit",
    ]
    positions = [text.index(part) for part in parts]
    assert positions == sorted(positions)


def test_the_graph_is_a_tree_with_types_and_marks():
    text = to_text(samples.failure())
    assert "├─ nn.conv2d “stem/conv”  (1, 4, 4, 16) float32  ← fails here" in text
    assert "└─ nn.max_pool2d  (1, 4, 4, 16) float32  (as above)" in text


def test_colour_adds_nothing_but_colour():
    plain, coloured = (to_text(samples.failure(), color=color) for color in (False, True))
    assert "\x1b" not in plain
    assert coloured != plain
    assert COLOUR.sub("", coloured) == plain


def test_control_codes_in_any_field_are_spelled_out():
    text = to_text(samples.with_markup())
    assert "\x1b" not in text
    assert r"\x1b[31m" in text


def test_prose_wraps_to_the_width():
    report = samples.note()
    report.hints[0].explanation = "word " * 100
    assert max(map(len, to_text(report, width=50).splitlines())) <= 50


def test_a_huge_report_stays_short_and_says_what_it_left_out():
    text = to_text(samples.large(frames=5000, passes=2000, ir_lines=2000))
    assert text.count("\n") < 300
    assert "4,920 frames left out" in text
    assert "_schedule_pack" in text


def test_a_report_longer_than_a_screen_ends_with_its_error_and_hint_again():
    assert to_text(samples.failure()).splitlines()[-2:] == [
        "ValueError in TOPI schedule: not enough values to unpack (expected 3, got 2)",
        "Hint, in full above: The fallback config does not fit `tile_co`",
    ]


def test_a_bare_error_is_one_line():
    assert to_text(Report(Error(None, "Check failed"))) == "Error: Check failed"


def test_a_successful_cell_starts_with_its_note():
    assert to_text(samples.note()).startswith("Note: 2 workloads ran untuned\n")


def test_a_fault_that_a_comparison_found_is_the_headline_although_the_numbers_agree():
    report = samples.agreement_with_a_fault()
    assert report.failed
    assert to_text(report).startswith("The input x was never set\n")


def test_an_edit_with_no_cell_shows_with_its_reason():
    text = to_text(samples.edit_alone())
    assert "It would lose" in text
    assert "\n    +" in text
    assert "The whole cell" not in text
