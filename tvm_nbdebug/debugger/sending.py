"""Sends what a report came from to a fresh process, as values. What cannot be sent is named."""

import ast
import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NoReturn

from tvm_nbdebug.debugger.host import Host
from tvm_nbdebug.debugger.report_store import Isolated, Live
from tvm_nbdebug.dialects.literal import UnwritableError
from tvm_nbdebug.dialects.perform import evaluate, one_by_one
from tvm_nbdebug.live.scene import Scene
from tvm_nbdebug.live.scheduling import failed_scheduling
from tvm_nbdebug.probe.recording import Recording
from tvm_nbdebug.search.script import pass_text
from tvm_nbdebug.trace.exception import entries
from tvm_nbdebug.trial import UNSENT, TrialError, pickling
from tvm_nbdebug.trial.job import Job, Run, Step
from tvm_nbdebug.usercode.code import UserCode
from tvm_nbdebug.usercode.names import Names
from tvm_nbdebug.usercode.source import Source


@dataclass(repr=False)
class _Unsent:
    """Stands for a variable that could not be sent, and says so when it is used."""

    name: str

    def _refuse(self, *_: object, **__: object) -> NoReturn:
        raise RuntimeError(f"{self.name} {UNSENT}")

    __call__ = __getitem__ = __iter__ = _refuse

    def __getattr__(self, name: str) -> Any:
        raise AttributeError(f"{vars(self).get('name')} {UNSENT}")


def packed(origin: Live | Isolated) -> tuple[bytes, list[str]]:
    """What `unpacked` takes, and the variables of the user's cell that are left behind."""
    host = origin.host
    shared = {"namespace": host.namespace}
    program = origin.scene.program if isinstance(origin, Live) else host.program(None)
    texts = [source.text for source in program.sources] + ([] if isinstance(origin, Live) else [origin.cell.text])
    values = host.namespace | (origin.variables if isinstance(origin, Live) else {})
    variables = {name: values[name] for name in _words(" ".join(texts)) & values.keys() - {"get_ipython", "In", "Out"}}
    unsent = {name for name, value in variables.items() if not pickling.can_send(value, shared)}
    passes = {name: _recipe(name, name, program) for name in unsent if _is_pass(variables[name])}
    variables |= {name: _Unsent(name) for name in {*unsent, "get_ipython"}}
    sent: Any = _scene(origin.scene, shared) if isinstance(origin, Live) else (_python(origin), origin.stage)
    left = (unsent - passes.keys()) & _words("".join(texts[-1:]))
    return pickling.dumps((variables, passes, sent), shared), sorted(left)


def unpacked(data: bytes) -> Live | Isolated:
    namespace: dict[str, Any] = {"__name__": "__main__"}
    variables, passes, sent = pickling.loads(data, {"namespace": namespace})
    namespace |= variables
    for name, recipe in passes.items():
        with suppress(TrialError):  # it then says so when it is used
            namespace[name] = pickling.made_by(recipe)
    host = Host(namespace, partial(_program, namespace))
    if not isinstance(sent, Scene):
        return Isolated(host, *sent)
    if sent.job:
        steps = tuple(replace(step, transform=pickling.made_by(step.transform)) for step in sent.job.steps)
        sent.job = replace(sent.job, steps=steps)
    return Live(host, sent)


def _scene(scene: Scene, shared: dict[str, Any]) -> Scene:
    """Without its frames. A pass does not pickle, so it is made again from the user's code for it."""
    program = UserCode(**{name: vars(scene.program)[name] for name in UserCode.__dataclass_fields__})
    program.sources, program.modules = [replace(source) for source in program.sources], {}
    job = scene.job and _with_makers(scene.job, scene)
    if job and job.run and not pickling.can_send(job.run, shared):  # its arrays are on a GPU whose context is lost
        job = replace(job, run=Run(job.run.entry, site=job.run.site))
    if job:
        parts = {
            "tuning records or PassContext settings": job.contexts,
            "model": [job.source, job.module],
            "build": job.build,
        }
        if lost := next((name for name, part in parts.items() if not pickling.can_send(part, shared)), None):
            raise TrialError(f"this kernel cannot fork safely, and its {lost} {UNSENT}")
    sent = Scene(None, Recording(made=scene.recording.made), program, job=job, expectation=scene.expectation)
    sent.scheduling = failed_scheduling(scene)
    if not job and pickling.can_send(scene.graph, shared):  # an operator that could not be made is only there
        sent.graph, sent.culprit, sent.origin = scene.graph, scene.culprit, scene.origin
    return sent


def _with_makers(job: Job, scene: Scene) -> Job:
    """A `Sequential` of the user's is made again pass by pass, and one of TVM's as a whole."""

    def makers(steps: tuple[Step, ...]) -> list[Step]:
        return [replace(step, transform=_maker(step, scene)) for step in steps]

    sent = []
    for step in job.steps:
        try:
            sent += makers(one_by_one(Job(steps=(step,))).steps)
        except TrialError:
            sent += makers((step,))
    return replace(job, steps=tuple(sent))


def _maker(step: Step, scene: Scene) -> Any:
    try:
        text = pass_text(step, scene)
    except UnwritableError:
        raise TrialError(f"this kernel cannot fork safely, and the pass {step.name} {UNSENT}") from None
    return _recipe(step.name, text, scene.program)


def _recipe(name: str, text: str, program: UserCode) -> Callable[[], Any]:
    """What makes a pass again, from the user's expression for it and the definitions that this needs."""
    code = program.definitions(Names(ast.parse(text)).reads, public=None)  # it is shared with nobody
    return partial(_made, name, code, text, program.namespace)


def _made(name: str, code: str, text: str, namespace: dict[str, Any]) -> Any:
    try:
        made = evaluate(code, text, **namespace)
        made.info  # noqa: B018 (a stand-in refuses this)
    except Exception as error:
        raise TrialError(f"this kernel cannot fork safely, and the pass {name} {UNSENT} ({error})") from None
    return made


def _is_pass(value: Any) -> bool:
    return any(kind.__name__ == "Pass" and kind.__module__.startswith("tvm.") for kind in type(value).__mro__)


def _python(isolated: Isolated) -> Any:
    return isolated.cell._replace(text=isolated.host.source("", isolated.cell).text)


def _program(namespace: dict[str, Any], error: BaseException | None) -> UserCode:
    top = next(iter(entries(error.__traceback__)), None) if error else None
    sources = [Source.of_file(top.tb_frame.f_code.co_filename)] if top else []
    return UserCode(sources, namespace, top.tb_lineno if top else None, can_fix=bool(top))


def _words(text: str) -> set[str]:
    return set(re.findall(r"[^\W\d]\w*", text))
