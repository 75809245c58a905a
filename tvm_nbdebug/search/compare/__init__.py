"""Checks a run's numbers against a reference, and finds the first operator at which they go wrong."""

from dataclasses import replace
from typing import Any

from tvm_nbdebug import dialects
from tvm_nbdebug.dialects.environment import target_text
from tvm_nbdebug.dialects.graph import Node
from tvm_nbdebug.dialects.perform import loaded, modules_of
from tvm_nbdebug.live.operator import made_at
from tvm_nbdebug.report import Comparison, OperatorGap
from tvm_nbdebug.search.attempt import attempt
from tvm_nbdebug.search.case import Case
from tvm_nbdebug.search.compare import operators
from tvm_nbdebug.search.compare.expected import explain_expected
from tvm_nbdebug.search.compare.traced import against_the_trace
from tvm_nbdebug.search.compare.values import first_not_finite, index_outside
from tvm_nbdebug.search.finding import conclude, name_operator, notify
from tvm_nbdebug.search.reduce.subject import Subject
from tvm_nbdebug.search.reference import PLAIN, plain_outputs
from tvm_nbdebug.trial.budget import Budget
from tvm_nbdebug.trial.job import Job

SECONDS = 600
#: Looking for an operator's line takes a while, so a longer chart has one only where the numbers differ.
_MOST_LINES = 200
_NEEDS_PASSES = "The model cannot be built without your passes, so the reference has them too, and they are unchecked."


def compare(case: Case, budget: Budget) -> Subject | None:
    """Set the report's `comparison`. Where passes or the build change the numbers, gives what to investigate."""
    from tvm_nbdebug.trial.arrays import arrays_in, difference

    job, report = case.job, case.report
    assert job and job.run  # noqa: PT018
    budget.say("Building the reference")
    actual = list(arrays_in(job.run.outputs)) if job.run.outputs is not None else None
    expected = actual if actual and _is_plain(job) else plain_outputs(job, budget)
    if expected is None and job.steps and (expected := plain_outputs(job, budget, keep_steps=True)) is not None:
        *_, module = modules_of(job := loaded(job))
        job = replace(job, module=module, steps=())
        notify(report, _NEEDS_PASSES)
    if expected is not None and (actual is None or not difference(actual, expected, case.tolerance).agrees):
        budget.say("Running your build again")  # its arrays may have been overwritten since
        outcome = attempt(job, budget)
        actual = outcome.value if outcome.passed else actual
    if actual is None or expected is None:
        reason = "The model cannot be built and run " + (
            "as it is given." if expected else f"{PLAIN}, so there is no reference."
        )
        report.comparison = Comparison("unchecked", "none", summary=reason)
        conclude(report, "The numbers could not be checked", reason, "unknown", "low")
        budget.keep(report)
        return None
    subject = Subject.of(case, loaded(job))
    assert subject
    comparer = _Comparer(case, budget, subject, actual)
    is_wrong = not difference(actual, expected, case.tolerance).agrees and comparer.locate(expected)
    if not is_wrong and against_the_trace(case, actual, budget):
        if case.expectation and not case.differs:
            explain_expected(report, actual, case.expectation)
    elif not is_wrong:
        comparer.explain_agreement(expected, has_reference=not _is_plain(job))
    budget.keep(report)
    return comparer.subject if is_wrong else None


def _is_plain(job: Job) -> bool:
    """Whether the reference would be the very same build."""
    (plain, *others), build = dialects.current().plain_builds, job.build
    is_default = (
        build and not build.options and not build.context.records and target_text(build.target or "llvm") == "llvm"
    )
    return bool(is_default and not job.steps and not others and plain.context.opt_level == 2)


class _Comparer:
    def __init__(self, case: Case, budget: Budget, subject: Subject, actual: list[Any]) -> None:
        self.subject, self._case, self._budget, self._actual = subject, case, budget, actual
        self._report, self._tolerance = case.report, case.tolerance
        has_passes = any(step.name != "InferType" for step in subject.job.steps)
        self._name = f"the module {'from before your passes, ' * has_passes}{PLAIN}"
        self._gaps: dict[Node, OperatorGap] = {}

    def locate(self, expected: list[Any]) -> bool:
        """For outputs that differ from the plain build's. False if that is only rounding."""
        self._differs(None, self._actual, expected)
        if not (exposed := operators.exposing(self.subject)):
            return True
        self._budget.say("Comparing each operator")
        right = operators.values_of(*exposed, self._budget, plainly=True)
        self._measure(operators.values_of(*exposed, self._budget, plainly=False), right)
        suspects = operators.suspects(self._gaps)
        for node in suspects:
            if (wrong := operators.on_right_inputs(self.subject, node, right, self._budget)) is not None:
                self.subject.culprit = node
                self._differs(node, [wrong], [right[node]])
                return True
        if suspects and all(operators.is_growth(node, gap) for node, gap in self._gaps.items()):
            return False
        # Exposing every value has stopped the fusion or the rewrite that goes wrong, so cutting down must find it.
        self.subject.model.flowing = (self.subject.model.flowing or {}) | right
        self._differs(None, self._actual, expected)
        return True

    def explain_agreement(self, expected: list[Any], *, has_reference: bool) -> None:
        """No pass and no schedule is at fault. The inputs, the dtype or the user's own expected values may be."""
        from tvm_nbdebug.trial.arrays import difference, is_finite

        report, model, expectation = self._report, self.subject.model, self._case.expectation
        found = difference(self._actual, expected, self._tolerance)
        words = found.words if found.agrees else f"but for rounding that adds up over its operators: {found.words}"
        self._set("agrees", f"The run agrees with the reference ({words}).")
        if outside := index_outside(model):
            name_operator(self._case, model.graph, outside[0])
            conclude(report, f"An index is outside the table of {outside[0].label}", outside[1], "user")
            return
        is_broken = not all(map(is_finite, self._actual))
        is_unexpected = expectation and not all(
            self._agree(self._actual[i], a) for i, a in expectation.outputs.items() if i < len(self._actual)
        )
        if (is_broken or is_unexpected or not has_reference) and self._against_a_wider_dtype(is_broken, has_reference):
            return
        assert report.comparison
        if expectation:
            explain_expected(report, self._actual, expectation)
        elif report.comparison.verdict == "agrees":
            conclude(report, "The numbers are right", f"They are those of {report.comparison.reference}.", "unknown")

    def _against_a_wider_dtype(self, is_broken: bool, has_reference: bool) -> bool:
        """True if that has settled the matter."""
        self._budget.say("Running the model in a wider dtype")
        model, exposed = self.subject.model, operators.exposing(self.subject)
        wide = exposed and operators.widened(exposed[0], model)
        own = operators.values_of(*exposed, self._budget, plainly=True) if exposed and (wide or is_broken) else {}
        right = operators.values_of(wide[0], exposed[1], self._budget, plainly=True) if exposed and wide and own else {}
        if wide and right:
            self._name = f"the same model in {wide[1]}" if not has_reference else self._name
            self._measure(own, right)
        lost = next((node for node, gap in self._gaps.items() if not operators.is_growth(node, gap)), None)
        last = [node for node in own if node.label != "function"][-1:]
        matters = lost and any(
            not self._agree(own[node], right[node]) and not operators.is_growth(node, self._gaps[node]) for node in last
        )
        origin = first_not_finite(model, (model.flowing or {}) | own) if is_broken else None
        if wide and lost and matters:
            self._name = f"the same model in {wide[1]}"
            node = origin[0] if origin and origin[0] in right else lost
            self._differs(node, [own[node]], [right[node]])
            assert self._report.comparison
            words = f"{origin[1] if origin else self._report.comparison.summary} The same model in {wide[1]} does not."
            conclude(self._report, f"{node.label} needs more precision than {node.dtype}", words, "user")
            return True
        if origin:
            name_operator(self._case, model.graph, origin[0])
            conclude(self._report, f"NaN or Inf begins at {origin[0].name or origin[0].label}", origin[1], "user")
        if not has_reference and right:
            self._set("agrees", "The run agrees with the reference, to within what rounding adds up to.")
        elif not has_reference:
            reason = "This build is the unoptimised one itself, and the model has no wider dtype to compare it with."
            self._report.comparison = Comparison("unchecked", "none", summary=reason)
            if not origin:
                conclude(self._report, "The numbers could not be checked", reason, "unknown", "low")
        return bool(origin)

    def _measure(self, actual: dict[Node, Any], right: dict[Node, Any]) -> None:
        self._gaps = {n: operators.gap(n, actual[n], right[n], self._tolerance) for n in right if n in actual}
        scene = replace(self._case.scene, graph=self.subject.model.graph)
        differing = [node for node, gap in self._gaps.items() if gap.verdict == "differs"]
        for node in self._gaps if len(self._gaps) <= _MOST_LINES else differing[:10]:
            self._gaps[node].made_at = made_at(scene, node)

    def _differs(self, node: Node | None, actual: list[Any], expected: list[Any]) -> None:
        from tvm_nbdebug.trial.arrays import difference

        place = f"First difference at `{node.label}`" if node else "The outputs differ"
        comparison = self._set("differs", f"{place}: {difference(actual, expected, self._tolerance).words}.")
        pairs = (pair for pair in zip(actual, expected, strict=False) if not self._agree(*pair))
        comparison.worst = next((operators.worst(*pair, self._tolerance) for pair in pairs), [])
        if node:
            name_operator(self._case, self.subject.model.graph, node)
        self._budget.keep(self._report)

    def _set(self, verdict: Any, summary: str) -> Comparison:
        for gap in self._gaps.values() if verdict == "agrees" else ():
            gap.verdict = "agrees"
        self._report.comparison = Comparison(verdict, self._name, summary=summary, operators=list(self._gaps.values()))
        return self._report.comparison

    def _agree(self, actual: Any, expected: Any) -> bool:
        from tvm_nbdebug.trial.arrays import difference

        return difference([actual], [expected], self._tolerance).agrees
