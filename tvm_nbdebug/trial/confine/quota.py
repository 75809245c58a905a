"""How much memory and disk a trial may take."""

import os
import shutil
from contextlib import suppress
from pathlib import Path

import psutil

#: Stacks and buffers that are never touched count too, so less than this would stop work that fits.
_LEAST_MEMORY = 4 << 30


def limit(folder: Path) -> None:
    """Cap the memory of this process and of each that it starts, and the size of any file that they write."""
    import resource

    caps = {resource.RLIMIT_FSIZE: disk_bytes(folder)}
    if held := getattr(psutil.Process().memory_info(), "data", None):  # only Linux counts this, or enforces it
        caps[resource.RLIMIT_DATA] = held + memory_bytes()
    for kind, cap in caps.items():
        soft, hard = resource.getrlimit(kind)
        resource.setrlimit(kind, (cap if soft == resource.RLIM_INFINITY else min(cap, soft), hard))


def go_first_when_memory_runs_out() -> None:
    """Have Linux kill this process, or one that it starts, and not the kernel."""
    with suppress(OSError):
        Path("/proc/self/oom_score_adj").write_text("1000")


def memory_bytes() -> int:
    return max(int(psutil.virtual_memory().available * 0.8), _LEAST_MEMORY)


def overlay_bytes() -> int:
    """For the files of an overlay, which are held in memory."""
    return int(psutil.virtual_memory().available // 4)


def disk_bytes(folder: Path) -> int:
    return shutil.disk_usage(folder).free // 4


def bytes_in(folder: Path) -> int:
    total = 0
    for parent, _, files in os.walk(folder):
        for name in files:
            with suppress(OSError):  # removed meanwhile
                total += Path(parent, name).lstat().st_blocks * 512
    return total
