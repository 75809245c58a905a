"""Experiments on how a model is prepared and built. Each yields the changes that helped."""

import difflib
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any

from tvm_nbdebug import dialects
from tvm_nbdebug.dialects.environment import builds_model, target_text
from tvm_nbdebug.dialects.literal import literal
from tvm_nbdebug.dialects.perform import evaluate
from tvm_nbdebug.dialects.writing.calls import own_settings, shortest
from tvm_nbdebug.fixes import call_sites
from tvm_nbdebug.search.attempt import trial
from tvm_nbdebug.search.experiments.preparing import through
from tvm_nbdebug.search.inquiry import Inquiry
from tvm_nbdebug.trial.job import Change, Job
from tvm_nbdebug.usercode.user_call import call_at

_OTHER_LAYOUTS = {"NCHW": ["NHWC", "HWIO"], "NHWC": ["NCHW", "OIHW"]}


def in_another_layout(inquiry: Inquiry) -> Iterator[Change]:
    for node in inquiry.suspects:
        own = node.attributes.get("data_layout")
        for layout, kernel in (
            _OTHER_LAYOUTS.values() if own in _OTHER_LAYOUTS and "kernel_layout" in node.attributes else ()
        ):
            if [layout, kernel] != [own, own_kernel := node.attributes["kernel_layout"]]:
                old, new = (own, layout) if layout != own else (own_kernel, kernel)
                change = through(
                    inquiry,
                    dialects.current().convert_layout(node.label, layout, kernel),
                    f"Convert `{node.label}` to {new}",
                    f"{node.label} fails in the layout {old}, but not in {new}",
                    f"On this target, `{node.label}` fails for {own} data with {own_kernel} weights. "
                    f"It works for {layout} data with {kernel} weights.",
                )
                yield from filter(inquiry.helps, [replace(change, operator=node)])


def on_another_pipeline(inquiry: Inquiry) -> Iterator[Change]:
    build = inquiry.job.build
    for words, text in dialects.current().other_pipelines(build).items() if build and builds_model(build) else ():
        change = Change(
            f"With {words}",
            partial(_with_pipeline, text),
            "It fails with this pipeline, but not with another",
            f"The same model works with {words}.",
            "tvm",
            write=partial(call_sites.set_argument, inquiry.scene, inquiry.last_site, "relax_pipeline", text),
            caveat="The model then goes through other passes, so its speed may change.",
        )
        yield from inquiry.sweep([change], "pipelines")


def _with_pipeline(text: str, job: Job) -> Job:
    assert job.build
    return job.with_build(options={**job.build.options, "relax_pipeline": evaluate("", text)})


def on_another_executor(inquiry: Inquiry) -> Iterator[Change]:
    build = inquiry.job.build
    if not build or build.function not in ("relay.build", "relay.vm.compile"):
        return
    other, kind = ("relay.vm.compile", "vm") if build.function == "relay.build" else ("relay.build", "graph")
    names = {"vm": "virtual machine", "graph": "graph executor"}
    own = names["graph" if kind == "vm" else "vm"]
    call = call_at(inquiry.scene.program, build.site)

    def write() -> Any:
        if build.given_at:
            return call_sites.set_argument(inquiry.scene, build.given_at, "kind", literal(kind))
        return call and call.source.replace(call.node.func, other)

    change = Change(
        f"Build for the {names[kind]}",
        partial(Job.with_build, function=other, options={}),
        f"It fails only on the {own}",
        f'The same model works on the {names[kind]} (`{other}`, or the executor `"{kind}"`), and not on the {own}.',
        write=write,
        caveat=None if build.given_at else f"The result is then for the {names[kind]}.",
    )
    yield from filter(inquiry.helps, [change])


def without_tuning_records(inquiry: Inquiry) -> Iterator[Change]:
    if any(context.records for context in inquiry.job.contexts):
        change = Change(
            "Without the tuning records",
            partial(Job.with_context, change=partial(replace, records=())),
            "It fails only with these tuning records",
            "The same model works untuned. The records may be for another model, target or version of TVM.",
            layer="tuning",
        )
        yield from filter(inquiry.helps, [change])


def for_another_target(inquiry: Inquiry) -> Iterator[Change]:
    """The nearest kind to one that TVM does not know; else without each option, and then plain LLVM."""
    build = inquiry.job.build
    if not build or build.target is None:
        return
    given = target_text(build.target) or "llvm"
    kind, kinds = given.split()[0], [str(name) for name in dialects.current().tvm.target.Target.list_kinds()]
    settings = trial(partial(_settings, build.target), inquiry.budget).value if given != "llvm" else {}
    for meant in difflib.get_close_matches(kind, kinds, 1) if kind not in kinds and settings is None else ():
        change = _targeting(inquiry, given.replace(kind, meant, 1), f"Target `{meant}`", f"TVM has no target {kind}")
        finding = f"TVM knows no target `{kind}`. The nearest is `{meant}`, and with that the model works."
        yield from filter(inquiry.helps, [replace(change, finding=finding, fault="user", layer="target", caveat=None)])
    for option in [name for name in settings or () if name not in ("kind", "keys")]:
        fewer = {
            name: value for name, value in settings.items() if name != option and (name, option) != ("keys", "device")
        }
        title = f"It fails only with the target's {option}={settings[option]}"
        yield from filter(inquiry.helps, [_targeting(inquiry, fewer, f"Target without `{option}`", title)])
    if kind != "llvm" and kind in kinds:
        change = _targeting(inquiry, "llvm", "Target `llvm`", f"It fails for the target {kind}, but not for llvm")
        yield from filter(inquiry.helps, [replace(change, write=None, tests="target llvm")])


def _settings(target: Any) -> dict[str, Any]:
    return own_settings(dialects.current().tvm.target.Target(target[0] if type(target).__name__ == "Array" else target))


def _targeting(inquiry: Inquiry, target: Any, label: str, title: str) -> Change:
    make, old = dialects.current().tvm.target.Target, inquiry.job.build and inquiry.job.build.target
    host = getattr(old, "host", None) if target != "llvm" else None

    def write() -> Any:
        text = literal(target if isinstance(target, str) else shortest(make(target), target))
        hosted = "" if host is None else f", host={literal(shortest(host, own_settings(host)))}"
        text = f"tvm.target.Target({text}{hosted})" if hosted or text[0] == "{" else text
        return call_sites.set_argument(inquiry.scene, inquiry.last_site, "target", text)

    return Change(
        label,
        lambda job: job.with_build(target=make(target, host)),
        title,
        f"The same model works for `{target_text(target)}`, and not for `{target_text(old)}`.",
        write=write,
        caveat="The code is then for a plainer target than you asked for, and may be slower.",
    )
