"""A process of its own for some work with TVM."""

from functools import partial
from pathlib import Path

from tvm_nbdebug.trial import TrialError
from tvm_nbdebug.trial.fork import Child, can_fork
from tvm_nbdebug.trial.messages import Send, Work
from tvm_nbdebug.trial.worker import RemoteChild

UNSENT = "cannot be sent to a fresh process"


def child_for(work: Work, seconds: float, *, spoils: bool = False) -> Child | RemoteChild:
    """A fork where that is safe, and otherwise a fresh process that is sent the work."""
    if can_fork():
        return Child(work, seconds)
    from tvm_nbdebug.dialects import pickling

    try:
        data = pickling.dumps(work, {})
    except Exception as error:  # an object's own `__reduce__` may raise anything
        raise TrialError(f"a trial's values {UNSENT} ({error})") from error
    return RemoteChild(partial(_unpickled, data), seconds, spoils=spoils)


def _unpickled(data: bytes, send: Send, folder: Path) -> None:
    from tvm_nbdebug.dialects import pickling

    pickling.loads(data, {})(send, folder)
