"""The explorer words and groups a report as Python does. The same reports hold both to the same result."""

import dataclasses

import nbformat
import pytest

from scripts.run_tutorials import TUTORIALS
from tests.browser.lab import expect, saved_cell
from tests.render import samples
from tvm_nbdebug.render import wording
from tvm_nbdebug.render.actions import offered
from tvm_nbdebug.render.findings import Scale
from tvm_nbdebug.render.markdown import to_markdown
from tvm_nbdebug.report import MIME_TYPE, Comparison, Report

pytestmark = pytest.mark.system

FAILURES = {
    "failure": samples.failure(),
    "markup": samples.with_markup(),
    "large": samples.large(),
    "run time": samples.at_run_time(),
    "wrong numbers": samples.wrong_numbers(operators=70),
    "markup in numbers": samples.with_markup(samples.wrong_numbers),
    "memory faults": samples.memory_faults(),
    "markup in faults": samples.with_markup(samples.memory_faults),
    "investigated": samples.investigated(),
    "swept": samples.swept(),
    "assertion": samples.failed_assertion(),
    "explained": samples.explained_assertion(),
    "profiled": samples.profiled(),
    "markup in a profile": samples.profiled(samples.MARKUP),
    "edit alone": samples.edit_alone(),
    "tuning": dataclasses.replace(samples.at_run_time(), in_tuning_trials=True),
    "agrees, with a fault": samples.agreement_with_a_fault(),
    "private": samples.private(),
}


def assert_same(lab, explorer, report):
    """The bug report holds all the wording, the folding of the stack, and what sharing leaves out."""
    explorer.get_by_role("button", name="Copy bug report").click()
    expect(explorer).to_contain_text("Copied")
    assert lab.clipboard() == to_markdown(report)
    labels = [action.label for action in offered(report) if report.id.isalnum()]
    expect(explorer.locator(".tvm-failure .tvm-actions > button")).to_have_text(labels)


@pytest.mark.parametrize("report", FAILURES.values(), ids=FAILURES)
def test_the_bug_report_and_the_buttons_are_the_same(lab, report):
    assert_same(lab, lab.show(saved_cell(report)), report)


def test_they_are_the_same_for_the_first_failure_of_each_tutorial(lab):
    for path in TUTORIALS:
        outputs = [output for cell in nbformat.read(path, 4).cells for output in cell.get("outputs", [])]
        reports = [Report.from_json(o.data[MIME_TYPE]) for o in outputs if MIME_TYPE in o.get("data", {})]
        for report in [report for report in reports if report.failed][:1]:
            assert_same(lab, lab.show(saved_cell(report)), report)


def test_a_note_has_the_same_line(lab):
    notes = [samples.note(), samples.nested_passes(), samples.agreement(), Report(None)]
    notes.append(Report(None, comparison=Comparison("unchecked", "none", faults=[])))
    lab.show(*map(saved_cell, notes))
    expect(lab.explorers).to_have_text([wording.headline(note) for note in notes])


def test_the_chart_has_the_same_scale(lab):
    report = samples.wrong_numbers(operators=70)
    gaps, explorer = report.comparison.operators, lab.show(saved_cell(report))
    scale = Scale(gaps)
    expect(explorer.locator(".tvm-tick")).to_have_text([label for _, label in scale.ticks])
    tops = explorer.locator(".tvm-point").evaluate_all("all => all.map(p => parseFloat(p.getAttribute('cy')))")
    assert tops == pytest.approx([100 * (1 - scale.height(gap)) for gap in gaps])
