"""Each live hint and each fix, on the real error in a real kernel."""

import pytest

from tests.hints import relax_cases, relay_cases
from tvm_nbdebug.hints import all_rules
from tvm_nbdebug.hints.rules import FIXERS

#: These need a tuning run or an RPC server, which tests/tuning/ has.
TESTED_WITH_TUNERS = {"empty-database", "records-unused", "tuning-packages", "uploaded-for-other-machine"}
CASES = [
    pytest.param(module.SETUP, case, marks=mark, id=f"{mark.name}-{case.hint}")
    for module, mark in [(relay_cases, pytest.mark.relay), (relax_cases, pytest.mark.relax)]
    for case in module.CASES
]

# Notes in the kernel which fixers gave a fix.
NOTE_FIXERS = """
from tvm_nbdebug import hints as _hints

def _noting(fixer, hints=_hints):
    def noted(evidence, scene):
        fix = fixer(evidence, scene)
        hints.used += [fixer.__name__] * bool(fix)
        return fix
    return __import__("functools").wraps(fixer)(noted)

_hints.used = []
_hints.all_rules()
for _fixers in _hints.rules.FIXERS.values():
    _fixers[:] = [_noting(getattr(_fixer, "__wrapped__", _fixer)) for _fixer in _fixers]
"""


def fixer_of(case):
    all_rules()
    fixers = [fixer.__name__ for fixer in FIXERS.get(case.hint, ()) if case.then]
    assert len(fixers) < 2 or case.fixer is not None, f"name one of {fixers}"
    return "".join(fixers) if case.fixer is None else case.fixer


def hints_of(kernel, cell, isolate=False):
    report = kernel.run(f"%%tvmdebug{' --isolate' * isolate}\n{cell.strip()}").report
    return report, {hint.id: hint for hint in report.hints} if report else {}


@pytest.mark.parametrize(("setup", "case"), CASES)
def test_the_hint_names_the_values_and_its_fix_runs(kernel, setup, case):
    kernel.check(setup + NOTE_FIXERS * bool(fixer_of(case)))
    report, hints = hints_of(kernel, case.cell, case.crashes)
    assert case.hint in hints, report and (report.error, list(hints))
    hint = hints[case.hint]
    words = f"{hint.title} {hint.explanation} {hint.table}"
    assert [word for word in case.says if word not in words] == [], words
    if case.operator:
        assert report.operator.name == case.operator
    assert not (case.no_fix and hint.fix)
    if case.then:
        assert hint.fix, "no fix"
        assert hint.fix.alters_results == case.alters
        assert hint.fix.caveat or not case.alters
        if fixer := fixer_of(case):
            kernel.check(f"assert {fixer!r} in _hints.used, _hints.used")
        kernel.check(hint.fix.code.replace(" --isolate", "", 1))  # as after Verify
        kernel.check(f"assert {case.then}")


@pytest.mark.parametrize(("setup", "case"), CASES)
def test_the_hint_is_silent_on_a_near_miss(kernel, setup, case):
    kernel.check(setup)
    assert case.near_miss[0] in case.cell
    assert case.hint not in hints_of(kernel, case.cell.replace(*case.near_miss))[1]


def test_every_live_rule_and_every_fixer_has_a_case():
    rules = all_rules()
    covered = {case.hint for case in relay_cases.CASES + relax_cases.CASES}
    assert {rule.id for rule in rules if rule.live} - covered == TESTED_WITH_TUNERS
    assert FIXERS.keys() - {rule.id for rule in rules} == set()
    tested = set(map(fixer_of, relay_cases.CASES + relax_cases.CASES))
    assert {fixer.__name__ for fixers in FIXERS.values() for fixer in fixers} - tested == set()
