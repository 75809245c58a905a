"""What NVIDIA's driver needs as it starts: to name its threads, and a socket to listen on."""

import os
from pathlib import Path

THREADS = Path("/proc/self/task")


def is_installed() -> bool:
    return Path("/dev/nvidiactl").exists()


def writable_folders() -> list[Path]:
    """For Landlock, whose rules also bind later forks, with other ids. It keeps other processes' memory closed."""
    guards_settings = not os.access("/proc/sys/kernel/hostname", os.W_OK)
    return [Path("/proc") if guards_settings else THREADS] if is_installed() else []
