"""Experiments that put the module through one more pass. Each yields the changes that helped."""

from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial
from types import SimpleNamespace
from typing import Any

from tvm_nbdebug import dialects
from tvm_nbdebug.dialects.literal import UnwritableError
from tvm_nbdebug.dialects.perform import evaluate, loaded, lowered_precision, modules_of
from tvm_nbdebug.fixes import call_sites
from tvm_nbdebug.search.attempt import trial
from tvm_nbdebug.search.inquiry import Inquiry
from tvm_nbdebug.search.script import pass_text
from tvm_nbdebug.search.wording import code, listed
from tvm_nbdebug.trial import InapplicableError
from tvm_nbdebug.trial.job import Change, Context, Job, Step

#: These are meant to change what a model computes, or tune it, whatever one trial may show.
_NOT_NEUTRAL = ("Gradient", "FastMath", "Quantiz", "Tuning", "DivToMul")
#: A pass for training keeps the results of all operators but these.
_TRAINED = ("nn.batch_norm", "nn.dropout")
_MOST_NAMED = 4


def before_a_step(inquiry: Inquiry) -> Iterator[Change]:
    """Each of TVM's passes before the user's last that the failure needs, which must then still do its work."""
    if inquiry.job.steps and not inquiry.differs:
        yield from _with_each(inquiry, _candidates(inquiry), inquiry.job.steps[-1])


def a_step_again(inquiry: Inquiry) -> Iterator[Change]:
    """A pass may leave work for a second run of itself. But one that changes the results is wrong at its first."""
    for step in inquiry.job.steps[-2:] if inquiry.job.build and not inquiry.differs else ():
        with suppress(UnwritableError):
            change = Change(
                f"Run `{step.name}` twice",
                partial(_repeated, step),
                f"{step.name} needs a second run",
                f"The model works when `{step.name}` runs once more: its first run leaves work undone.",
                write=partial(
                    call_sites.add_pass, inquiry.scene, step.site, step.position, pass_text(step, inquiry.scene)
                ),
            )
            yield from inquiry.sweep([change], "passes")


def tidied(inquiry: Inquiry) -> Iterator[Change]:
    """Before the build, with each pass that the error names or that is known to keep the results."""
    return _with_each(inquiry, [name for name in _candidates(inquiry) if min(_rank(inquiry, name)) == 0])


def with_any_pass(inquiry: Inquiry) -> Iterator[Change]:
    return _with_each(
        inquiry, [name for name in _candidates(inquiry) if min(_rank(inquiry, name)) and not inquiry.is_slow]
    )


def through(inquiry: Inquiry, template: str, label: str, title: str, finding: str) -> Change:
    """Put the module through a template just before the user's last call."""
    write = partial(call_sites.wrap_module, inquiry.scene, inquiry.last_site, template)
    return Change(label, partial(with_template, template), title, finding, "tvm", write=write)


def with_template(template: str, job: Job) -> Job:
    """Refuses a template that changes nothing, which spares a build."""
    index = len(job.steps) if job.build else next(i for i, s in enumerate(job.steps) if s.site == job.steps[-1].site)
    return _inserted(template, job, index)


def _candidates(inquiry: Inquiry) -> list[str]:
    if inquiry.flaw or not dialects.current().is_model(inquiry.model.module):
        return []
    avoided = [*_NOT_NEUTRAL, *["Training"] * bool(inquiry.model.graph.operators(*_TRAINED))]
    names = [n for n in dialects.current().passes_without_arguments() if not any(word in n for word in avoided)]
    return sorted(names, key=partial(_rank, inquiry))


def _rank(inquiry: Inquiry, name: str) -> tuple[bool, bool]:
    report = inquiry.case.report
    is_named = report.error and name in report.error.message and name != inquiry.baseline.failed_pass
    return not is_named, name not in dialects.current().tidying_passes


def _with_each(inquiry: Inquiry, names: list[str], step: Step | None = None) -> Iterator[Change]:
    if not step and not inquiry.job.build:
        return
    dialect, scene, place = dialects.current(), inquiry.scene, f"before `{step.name}`" if step else "first"

    def running(name: str) -> Change:
        text = f"{dialect.package}.transform.{name}()"
        template = f"{text}({dialect.typed})"
        is_held = step and step.position is not None  # a `Sequential` sees to the types
        return Change(
            f"Run `{name}` {place}",
            partial(_with_neutral_pass, template, step),
            f"The model needs {name} {place}".replace("`", ""),
            f"The model works when `{name}` runs {place}.",
            write=partial(call_sites.add_pass, scene, step.site, step.position, text)
            if step and is_held
            else partial(call_sites.wrap_module, scene, step.site if step else inquiry.last_site, template),
        )

    for change in inquiry.sweep(map(running, names), "of TVM's passes"):
        labels = [node.label for node in inquiry.suspects]
        effect = trial(partial(_effect, change, inquiry.job, labels), inquiry.budget).value
        yield replace(change, finding=f"{change.finding} {effect or ''}".strip())


def _with_neutral_pass(template: str, step: Step | None, job: Job) -> Job:
    """Refuses a pass that changes the model's inputs or precision, or that leaves the step nothing to do."""
    dialect, index = dialects.current(), _place_of(step, job)
    changed = _inserted(template, job, index)
    *_, before, after = modules_of(replace(changed, steps=changed.steps[: index + 1]))
    is_same_model = dialect.input_names(before) == dialect.input_names(after)
    if not is_same_model or lowered_precision(Job(module=before, steps=changed.steps[index : index + 1])):
        raise InapplicableError("it makes another model")
    with suppress(Exception):  # which the trial itself will show
        *_, done = modules_of(Job(module=after, steps=changed.steps[index + 1 : index + 2]))
        is_same_model = not (step and dialect.changes_nothing(lambda _: done, after))
    if not is_same_model:
        raise InapplicableError("it leaves that pass nothing to do")
    return changed


def _repeated(step: Step, job: Job) -> Job:
    index = _place_of(step, job)
    return replace(job, steps=(*job.steps[: index + 1], *job.steps[index:]))


def _place_of(step: Step | None, job: Job) -> int:
    places = (index for index, other in enumerate(job.steps) if step and other.transform is step.transform)
    return next(places, len(job.steps))


def _inserted(template: str, job: Job, index: int) -> Job:
    def transform(module: Any) -> Any:
        return evaluate("", template.replace("{}", "given"), given=module)

    vars(transform)["info"] = SimpleNamespace(name=template.partition("(")[0].rpartition(".")[2])
    step = Step(transform, replace(Context(), opt_level=job.contexts[index].opt_level))
    *_, module = modules_of(replace(job, steps=job.steps[:index]))
    if dialects.current().changes_nothing(transform, module):
        raise InapplicableError("it changes nothing")
    return replace(job, steps=(*job.steps[:index], step, *job.steps[index:]))


def _effect(change: Change, job: Job, suspects: list[str]) -> str:
    """What the added pass does to the operators, or to the types at those that the failure needs."""
    changed = change.apply(job := loaded(job))
    index = next(index for index, step in enumerate(changed.steps) if step not in job.steps)
    *_, before, after = map(dialects.current().read, modules_of(replace(changed, steps=changed.steps[: index + 1])))
    old, new = (Counter(node.label for node in graph.operators()) for graph in (before, after))
    gone, come = _named(list(old - new)), _named(list(new - old))
    if gone or come:
        return (
            f"It turns {gone} into {come}." if gone and come else f"It removes {gone}." if gone else f"It adds {come}."
        )
    for was, now in zip(before.operators(*suspects), after.operators(*suspects), strict=True):
        for (role, one), (_, other) in zip(was.operands, now.operands, strict=False):
            if was.label == now.label and (one.type_text, one.kind) != (other.type_text, other.kind):
                return f"`{role}` of `{now.label}` is then {other.type_text or 'untyped'}, from {code(other.label)}."
    return "The module has the same kinds of operator afterwards."


def _named(labels: list[str]) -> str:
    return listed([*map(code, labels[:_MOST_NAMED]), *["others"] * (len(labels) > _MOST_NAMED)]) if labels else ""
