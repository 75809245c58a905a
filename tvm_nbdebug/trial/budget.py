"""Time, trials, progress and Ctrl-C for one search."""

import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from tvm_nbdebug.trial import TrialError
from tvm_nbdebug.trial.child import start_child
from tvm_nbdebug.trial.messages import Send, ignore

#: A search whose time is up still has to say what it found.
_GRACE_SECONDS = 5
_LOG_SECONDS = 10


class OutOfTimeError(Exception):
    """Ends a search, which has told of all that it found by then."""


class SearchDiedError(TrialError):
    """What the search had handed over by then stands."""


class Budget:
    """A search asks it before each trial, and tells it each result at once, because Ctrl-C ends the search unasked."""

    def __init__(self, seconds: float, send: Send = ignore) -> None:
        self.seconds, self.trials = seconds, 0
        self._deadline, self._send = time.monotonic() + seconds, send

    def __reduce__(self) -> tuple[type, tuple[float]]:
        """A trial in a fresh process gets the time that is left, and nobody to tell."""
        return Budget, (self.left,)

    @property
    def left(self) -> float:
        return max(self._deadline - time.monotonic(), 0)

    def check(self) -> None:
        if not self.left:
            raise OutOfTimeError

    def spend(self, at_most: float = float("inf")) -> float:
        """Count a trial, and give the seconds that it may take."""
        self.check()
        self.trials += 1
        return min(self.left, at_most)

    def say(self, doing: str) -> None:
        """Set the line of progress."""
        self._send(doing)

    def keep(self, result: object) -> None:
        """Hand over a finding."""
        self._send(_Kept(result))


def supervise(
    search: Callable[[Budget], None], seconds: float, keep: Callable[[Any], None], *, to_file: bool = False
) -> bool:
    """Run a search in a confined copy of this process, and give `keep` each result. True if it ran to its end.

    Where this process cannot fork, the search is pickled, and runs in a fresh one. `to_file` is for progress that
    cannot be rewritten in place.
    """
    with (
        _Log() if to_file else _Progress() as progress,
        start_child(
            partial(_work, search, seconds), seconds + _GRACE_SECONDS, overlay=True, tick=progress.tick
        ) as child,
    ):
        for message in child:
            if isinstance(message, TrialError):
                raise message
            if isinstance(message, _Kept):
                keep(message.result)
            elif isinstance(message, str):
                progress.say(message)
            else:
                return True
    if child.fault or child.status:
        raise SearchDiedError(f"a fault of tvm_nbdebug's own ended it ({child.fault or f'exit status {child.status}'})")
    return False


def _work(search: Callable[[Budget], None], seconds: float, send: Send, _: Path) -> None:
    try:
        search(Budget(seconds, send))
        send(True)
    except OutOfTimeError:
        return
    except TrialError as refusal:
        send(refusal)


class _Kept:
    def __init__(self, result: object) -> None:
        self.result = result


class _Progress:
    """Rewrites its line in place with the seconds so far, and wipes it at the end of the `with` block."""

    def __init__(self) -> None:
        self._started = time.monotonic()
        self._doing = self._shown = ""

    def __enter__(self) -> "_Progress":
        return self

    def __exit__(self, *_: object) -> None:
        if self._shown:
            print(f"\r{' ' * len(self._shown)}\r", end="", flush=True)

    def say(self, doing: str) -> None:
        self._doing = "".join(character for character in doing[:100] if character.isprintable())
        self.tick()

    def tick(self) -> None:
        line = f"{self._doing} · {time.monotonic() - self._started:.0f} s".ljust(len(self._shown))
        if self._doing and line != self._shown:
            print(f"\r{line}", end="", flush=True)
            self._shown = line


class _Log(_Progress):
    """Prints a line at the start, and then one every few seconds."""

    _due = 0.0

    def tick(self) -> None:
        if self._doing and (seconds := time.monotonic() - self._started) >= self._due:
            print(f"{self._doing} · {seconds:.0f} s", flush=True)
            self._due = seconds + _LOG_SECONDS
