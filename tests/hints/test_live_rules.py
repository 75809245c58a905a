"""Each live hint and each fix, on the real error in a real kernel."""

import pytest

from tests.hints import relax_cases, relay_cases
from tvm_nbdebug.hints import all_rules
from tvm_nbdebug.hints.rules import FIXERS

CASES = [
    pytest.param(module.SETUP, case, marks=mark, id=f"{mark.name}-{case.hint}")
    for module, mark in [(relay_cases, pytest.mark.relay), (relax_cases, pytest.mark.relax)]
    for case in module.CASES
]


def hints_of(kernel, cell):
    report = kernel.run(f"%%tvmdebug\n{cell.strip()}").report
    return report, {hint.id: hint for hint in report.hints} if report else {}


@pytest.mark.parametrize(("setup", "case"), CASES)
def test_the_hint_names_the_values_and_its_fix_runs(kernel, setup, case):
    kernel.check(setup)
    report, hints = hints_of(kernel, case.cell)
    assert case.hint in hints, report and (report.error, list(hints))
    hint = hints[case.hint]
    words = f"{hint.title} {hint.explanation} {hint.table}"
    assert [word for word in case.says if word not in words] == [], words
    if case.operator:
        assert report.operator.name == case.operator
    if case.then:
        assert hint.fix, "no fix"
        kernel.check(hint.fix.code)
        kernel.check(f"assert {case.then}")


@pytest.mark.parametrize(("setup", "case"), CASES)
def test_the_hint_is_silent_on_a_near_miss(kernel, setup, case):
    kernel.check(setup)
    assert case.near_miss[0] in case.cell
    assert case.hint not in hints_of(kernel, case.cell.replace(*case.near_miss))[1]


def test_every_live_rule_and_every_fixer_has_a_case():
    rules = all_rules()
    covered = {case.hint for case in relay_cases.CASES + relax_cases.CASES}
    assert {rule.id for rule in rules if rule.live} - covered == set()
    assert FIXERS.keys() - {rule.id for rule in rules} == set()
    tested = {fixer for id in covered for fixer in FIXERS.get(id, ())}
    assert {fixer.__name__ for fixers in FIXERS.values() for fixer in fixers if fixer not in tested} == set()
