"""Times several things in turn, so that a busy machine slows each of them alike."""

import time
from collections.abc import Callable, Sequence
from statistics import median
from typing import NamedTuple

Clock = Callable[[], float]
#: One side keeps its turn this long, so that the others have not emptied the cache for all of its runs.
_TURN_SECONDS = 0.01
_FEWEST_ROUNDS, _MOST_ROUNDS = 3, 9
#: A smaller gain is not worth a change, even on a quiet machine.
_MARGIN = 1.05
#: A difference that no noise accounts for.
_PLAIN = 3


class Timing(NamedTuple):
    """The seconds of one run: the least of all, and the median of each round's least."""

    least: float
    usual: float

    def beats(self, other: "Timing") -> bool:
        """Whether even its usual time is clearly below the other's best, or both of its times are plainly lower."""
        is_plain = self.least * _PLAIN < other.least and self.usual * _MARGIN < other.usual
        return is_plain or self.usual * _MARGIN < other.least


class KernelCall(NamedTuple):
    """One call to a kernel in one run. `shapes` are those of its tensors, outputs last."""

    name: str
    seconds: float
    shapes: tuple[tuple[int, ...], ...]


def clock_for(threads: int | None) -> Clock:
    """CPU time leaves out other programs' turns, but tells the time of a run only on one thread. None is a device."""
    return time.thread_time if threads == 1 and hasattr(time, "clock_gettime") else time.perf_counter


def race(sides: Sequence[Callable[[], object]], clock: Clock, seconds: float = 1.0) -> list[Timing]:
    """Goes on for about `seconds`, or for longer if that gives too few rounds to tell the two fastest apart."""
    rounds, deadline = list[list[float]](), time.monotonic() + seconds
    while len(rounds) < _MOST_ROUNDS:
        rounds.append([_turn(side, clock) for side in sides])
        first, *others = sorted(map(min, zip(*rounds, strict=True)))
        is_plain = all(other > _PLAIN * first for other in others)
        if time.monotonic() > deadline and (is_plain or len(rounds) >= _FEWEST_ROUNDS):
            break
    return [Timing(min(times), median(times)) for times in zip(*rounds, strict=True)]


def least_of(runs: Sequence[Sequence[KernelCall]]) -> list[KernelCall]:
    """Each call with its least time, over the runs that made the same calls as the last."""
    names = [call.name for call in runs[-1]]
    alike = (run for run in runs if [call.name for call in run] == names)
    return [min(calls, key=lambda call: call.seconds) for calls in zip(*alike, strict=True)]


def _turn(side: Callable[[], object], clock: Clock) -> float:
    times, deadline = list[float](), time.monotonic() + _TURN_SECONDS
    while not times or time.monotonic() < deadline:
        started = clock()
        side()
        times.append(clock() - started)
    return max(min(times), 1e-9)
