"""What Profile measured, as words and a table. labextension/src/model/timings.ts is its twin."""

import math

from tvm_nbdebug.report import KernelTime, Profile

_BAR = 12
_OPERATORS = 3


def time_text(seconds: float) -> str:
    """Two or three digits, such as "158 ms" or "2.2 ms"."""
    scale, unit = (1, "s") if seconds >= 1 else (1e3, "ms") if seconds >= 1e-3 else (1e6, "µs")
    return f"{_rounded(seconds * scale)} {unit}"


def times(ratio: float) -> str:
    return f"{_rounded(ratio)} times"


def percent(share: float) -> str:
    return "<1%" if share < 0.01 else f"{math.floor(100 * share + 0.5)}%"


def _rounded(value: float) -> str:
    return str(math.floor(value + 0.5)) if value >= 9.95 else f"{math.floor(10 * value + 0.5) / 10:.1f}"


def headline(profile: Profile) -> str:
    """Such as "158 ms a run, 73 times ONNX Runtime's 2.2 ms"."""
    own, theirs = f"{time_text(profile.seconds)} a run", profile.reference_seconds
    return f"{own}, {times(profile.seconds / theirs)} {profile.reference}'s {time_text(theirs)}" if theirs else own


def share(kernel: KernelTime, profile: Profile) -> float:
    """Of the time in all kernels."""
    return kernel.seconds / (sum(other.seconds for other in profile.kernels) or 1)


def operators_text(kernel: KernelTime, limit: int = _OPERATORS) -> str:
    more = len(kernel.operators) - limit
    return ", ".join(kernel.operators[:limit]) + f" and {more} more" * (more > 0)


def rate(kernel: KernelTime) -> str:
    """Such as "2.1 GFLOP/s", or nothing where the operations are not known."""
    if not kernel.operations or not kernel.seconds:
        return ""
    return f"{_rounded(kernel.operations / kernel.seconds / 1e9)} GFLOP/s"


def rows(profile: Profile, limit: int) -> list[list[str]]:
    """A header and the slowest kernels. A column that is empty is left out."""
    table = [["Kernel", "Operators", "Time", "Share", "", "Calls", "Rate", profile.reference or "", "Why"]]
    for kernel in profile.kernels[:limit]:
        part, theirs = share(kernel, profile), kernel.reference_seconds
        figures = [time_text(kernel.seconds), percent(part), "█" * math.floor(_BAR * part + 0.5), str(kernel.calls)]
        last = [rate(kernel), "" if theirs is None else time_text(theirs), ", ".join(kernel.reasons)]
        table.append([short_name(kernel), operators_text(kernel), *figures, *last])
    filled = [index for index in range(len(table[0])) if any(row[index] for row in table[1:])]
    return [[row[index] for index in filled] for row in table]


def short_name(kernel: KernelTime) -> str:
    return kernel.name.removeprefix("tvmgen_default_").removeprefix("vm_mod_")
