"""The one way to start a child process."""

from collections.abc import Callable

from tvm_nbdebug.trial.fork import ForkedChild, can_fork
from tvm_nbdebug.trial.messages import Child, Work, ignore
from tvm_nbdebug.trial.worker import WorkerChild


def start_child(
    work: Work,
    seconds: float,
    *,
    fresh: bool = False,
    visible: bool = False,
    overlay: bool = False,
    spoils: bool = False,
    tick: Callable[[], None] = ignore,
) -> Child:
    """A confined process that runs `work(send, folder)` for a `with` block. Iterating over it gives what it sends.

    It is a fork where that is safe. Otherwise the work is pickled, and sent to a worker.

    `fresh`: it is a new Python in an empty folder, with nothing of this process but its packages and environment.
    `visible`: the work is the user's own cell, so it is not confined, and what it prints is shown. This needs a fork.
    `overlay`: the work runs the user's statements, so it gets private copies of their folders where it can.
    `spoils`: the work may change its process in any way, so no other work follows it there.
    `tick` is called several times a second while the child is waited for.
    """
    if visible or (can_fork() and not fresh):
        return ForkedChild(work, seconds, visible=visible, overlay=overlay, tick=tick)
    return WorkerChild(work, seconds, fresh=fresh, overlay=overlay, spoils=spoils, tick=tick)
