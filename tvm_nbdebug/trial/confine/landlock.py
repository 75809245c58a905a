"""Refuses writes outside one folder. Linux has had Landlock since 5.13."""

import os
import struct
from pathlib import Path

from tvm_nbdebug.trial.confine import nvidia
from tvm_nbdebug.trial.confine.linux import allowed_devices, call

_CREATE_RULESET, _ADD_RULE, _RESTRICT_SELF = 444, 445, 446
#: Its rights. Version 2 added moving a file, and version 3 truncating one.
_WRITE_FILE, _MAKE_AND_REMOVE, _MOVE, _TRUNCATE = 1 << 1, 0b1_1111_1111 << 4, 1 << 13, 1 << 14


def refuse_writes(folder: Path) -> bool:
    """False if this system has no Landlock."""
    if not (found := version()):
        return False
    rights = _WRITE_FILE | _MAKE_AND_REMOVE | _MOVE * (found >= 2) | _TRUNCATE * (found >= 3)
    ruleset = call("syscall", _CREATE_RULESET, struct.pack("Q", rights), 8, 0)
    writable = [(device, _WRITE_FILE) for device in allowed_devices()]
    writable += [(place, rights & (_WRITE_FILE | _TRUNCATE)) for place in nvidia.writable_folders()]
    for path, allowed in [(folder, rights), *writable]:
        descriptor = os.open(path, os.O_PATH)
        call("syscall", _ADD_RULE, ruleset, 1, struct.pack("=Qi", allowed, descriptor), 0)
        os.close(descriptor)
    call("syscall", _RESTRICT_SELF, ruleset, 0)
    os.close(ruleset)
    return True


def version() -> int:
    """0 if there is none."""
    try:
        return call("syscall", _CREATE_RULESET, None, 0, 1)
    except OSError:
        return 0
