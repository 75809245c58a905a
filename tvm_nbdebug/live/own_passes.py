"""The passes that the user wrote in Python, and the first of them that broke the module."""

import difflib
import linecache
import re
import sys
from types import FrameType
from typing import Any, NamedTuple

from tvm_nbdebug import dialects
from tvm_nbdebug.dialects.perform import build_with_hooks
from tvm_nbdebug.trace.libraries import is_library
from tvm_nbdebug.trial.child import start_child
from tvm_nbdebug.trial.job import Checkpoint, Job
from tvm_nbdebug.trial.messages import Send
from tvm_nbdebug.usercode.code import UserCode

_SECONDS = 20
_LONGEST_DIFF = 20_000


class Broken(NamedTuple):
    name: str
    flaw: str
    diff: str


def is_own(name: str, program: UserCode) -> bool:
    """A pass is named after its function or class, or by `name=`."""
    word = re.escape(name)
    pattern = rf"(?:def|class) {word}\b|name\s*=\s*['\"]{word}['\"]"
    return name == "<lambda>" or any(re.search(pattern, source.text) for source in program.all_sources)


def is_tvms(name: str) -> bool:
    """Whether TVM has a pass of this name."""
    modules = [module for path, module in sys.modules.copy().items() if re.match(r"tvm\..*transform$", path)]
    return any(hasattr(module, name.rpartition(".")[2]) for module in modules)


def users_function_in(name: str, job: Job) -> str | None:
    """The first function of the user's that runs inside this pass of a job. Only a trial calls it."""
    found = list[str]()

    def note(frame: FrameType, event: str, _: object) -> None:
        file = frame.f_code.co_filename
        if event == "call" and not found and not is_library(file) and linecache.getlines(file):
            found.append(frame.f_code.co_name)

    def run_before_pass(_: object, __: Any, info: Any) -> None:
        if info.name == name:
            sys.setprofile(note)

    def run_after_pass(_: object, __: Any, info: Any) -> None:
        if info.name == name:
            sys.setprofile(None)

    build_with_hooks(job, run_before_pass=run_before_pass, run_after_pass=run_after_pass)
    sys.setprofile(None)
    return next(iter(found), None)


def first_broken(checkpoints: tuple[Checkpoint, ...], program: UserCode) -> Broken | None:
    """The first of the user's passes that broke the module. It looks in a child, since that can crash."""
    own = [checkpoint for checkpoint in checkpoints if is_own(checkpoint.name, program)]

    def check(send: Send, _: object) -> None:
        flaw_in = dialects.current().flaw_in
        for name, before, after in own:
            if (flaw := flaw_in(after)) and not flaw_in(before):
                send(Broken(name, flaw, ""))
                send(Broken(name, flaw, _diff(before, after)))
                return

    if not own:
        return None
    with start_child(check, _SECONDS) as child:
        return next(reversed(list(child)), None)


def _diff(before: Any, after: Any) -> str:
    lines = difflib.unified_diff(str(before).splitlines(), str(after).splitlines(), lineterm="")
    return "\n".join(list(lines)[2:])[:_LONGEST_DIFF]
