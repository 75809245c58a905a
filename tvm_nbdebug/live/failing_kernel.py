"""The kernel that a Relax build failed or stalled on. All are compiled at once, so TVM seldom names it."""

import time
from typing import NamedTuple

from tvm_nbdebug.live.scene import Scene
from tvm_nbdebug.probe import forget_watches
from tvm_nbdebug.trace.exception import first_line
from tvm_nbdebug.trial.child import start_child
from tvm_nbdebug.trial.fork import can_fork
from tvm_nbdebug.trial.messages import Send

#: The report waits for it.
_SECONDS = 3


class _Tried(NamedTuple):
    name: str
    started: float
    #: None while it is being compiled.
    fails: bool | None


def failing_kernel(scene: Scene) -> str | None:
    """The name of the first that gives the same error when it is compiled alone."""
    return next((tried.name for tried in _one_by_one(scene) if tried.fails), None)


def slow_kernel(scene: Scene) -> str | None:
    """The name of one that alone takes most of the time that there is, after another has ended."""
    tried = _one_by_one(scene)
    is_slow = tried[1:] and tried[-1].fails is None and time.monotonic() - tried[-1].started > _SECONDS / 2
    return tried[-1].name if is_slow else None


def _one_by_one(scene: Scene) -> list[_Tried]:
    """In a copy of this process. The smallest kernel shows that the copy works, and then the largest go first."""
    linking, job, error, tvm = scene.frame(r"^tvm\.relax\.vm_build:_vmlink$"), scene.job, scene.error, scene.tvm
    if not linking or linking.locals.get("tir_mod") is None or not job or not job.build or not error or not can_fork():
        return []
    kernels, target, context = linking.locals["tir_mod"], linking.locals.get("target"), job.build.context
    build = getattr(getattr(tvm, "tirx", None) or tvm.tir, "build", tvm.build)

    def search(send: Send, _: object) -> None:
        forget_watches()
        smallest, *others = sorted(kernels.functions.items(), key=lambda pair: len(str(pair[1])))
        for name, function in (smallest, *reversed(others)):
            send(tried := _Tried(str(name.name_hint), time.monotonic(), None))
            try:
                with scene.dialect.entered(context):
                    build(tvm.IRModule({name: function}), target=target)
            except Exception as again:
                if _last_words(again) == _last_words(error):
                    return send(tried._replace(fails=True))
            send(tried._replace(fails=False))
        return None

    with start_child(search, _SECONDS) as child:
        return list({tried.name: tried for tried in child}.values())


def _last_words(error: BaseException) -> tuple[type, str]:
    """Older TVM puts its frames before the message."""
    return type(error), first_line(str(error).rpartition("Error: ")[2])
