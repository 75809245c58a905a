"""Refuses the system calls that reach out of a trial without a write to a file."""

import ctypes
import platform
import struct
import sys
from collections.abc import Collection, Iterable
from errno import EACCES, ENOSYS, EPERM
from functools import cache
from typing import NamedTuple

from tvm_nbdebug.trial.confine import nvidia
from tvm_nbdebug.trial.confine.linux import call


class _Calls(NamedTuple):
    """One processor's numbers for them."""

    processor: int
    socket: int
    #: `connect`, `accept` and `accept4`.
    connecting: tuple[int, ...]
    truncate: int
    #: Those that send a signal to the process that is their first argument.
    signalling: tuple[int, ...]
    #: Those that change a file's mode, owner, times or extended attributes.
    attributes: tuple[int, ...]


_CALLS = {
    "x86_64": _Calls(
        0xC000003E,
        41,
        (42, 43, 288),
        76,
        (62, 129, 234),
        (*range(90, 95), 132, 188, 189, 190, 197, 198, 199, 235, 260, 261, 268, 280),
    ),
    "aarch64": _Calls(0xC00000B7, 198, (203, 202, 242), 45, (129, 131, 138), (5, 6, 7, 14, 15, 16, 52, 53, 54, 55, 88)),
}
_PIDFD_SEND_SIGNAL, _FCHMODAT2 = 424, 452
_GET_SECCOMP, _SET_SECCOMP, _NO_NEW_PRIVILEGES, _FILTER = 21, 22, 38, 2
#: A filter is a BPF program. Each step is a code, how far to jump if true and if false, and a value.
_Step = tuple[int, int, int, int]
_LOAD, _IF_EQUAL, _IF_AT_LEAST, _NEGATE, _AND, _ANSWER = 0x20, 0x15, 0x35, 0x84, 0x54, 0x06
#: `AF_UNIX`, `SOCK_SEQPACKET`, and the bits of a socket's type that are no flags.
_LOCAL, _PACKETS, _KIND_BITS = 1, 5, 0xF
#: Where a filter finds each part of a call.
_NUMBER, _PROCESSOR, _FIRST_ARGUMENT, _SECOND_ARGUMENT = 0, 4, 16, 24
_ALLOW = (_ANSWER, 0, 0, 0x7FFF_0000)
#: A filter has at most 4,096 steps.
_PROCESSES_PER_FILTER = 2000


@cache
def is_available() -> bool:
    try:
        return sys.platform == "linux" and platform.machine() in _CALLS and call("prctl", _GET_SECCOMP) >= 0
    except OSError:
        return False


def refuse_sockets_and_signals(protected: Collection[int]) -> None:
    """No socket can be made, and no signal reaches these processes or process groups. A fork keeps the refusal."""
    calls, ids = _CALLS[platform.machine()], sorted(protected)
    for start in range(0, len(ids), _PROCESSES_PER_FILTER):
        steps = _socket_steps(calls) + _errors([_PIDFD_SEND_SIGNAL], ENOSYS)
        steps += [(_IF_EQUAL, len(calls.signalling) - i, 0, number) for i, number in enumerate(calls.signalling)]
        steps += [_ALLOW, (_LOAD, 0, 0, _SECOND_ARGUMENT), (_IF_EQUAL, 0, 1, 0), _ALLOW]  # signal 0 only asks
        steps += [(_LOAD, 0, 0, _FIRST_ARGUMENT), (_IF_AT_LEAST, 0, 1, 1 << 31), (_NEGATE, 0, 0, 0)]
        _install(steps + _errors(ids[start : start + _PROCESSES_PER_FILTER], EPERM))


def _socket_steps(calls: _Calls) -> list[_Step]:
    """NVIDIA's driver may make its local socket of packets, which can then be connected to nothing."""
    if not nvidia.is_installed():
        return _errors([calls.socket], EACCES)
    is_local = [(_LOAD, 0, 0, _FIRST_ARGUMENT), (_IF_EQUAL, 0, 4, _LOCAL)]
    is_of_packets = [(_LOAD, 0, 0, _SECOND_ARGUMENT), (_AND, 0, 0, _KIND_BITS), (_IF_EQUAL, 0, 1, _PACKETS)]
    making = [*is_local, *is_of_packets, _ALLOW, _failure(EACCES)]
    return [*_errors(calls.connecting, EACCES), (_IF_EQUAL, 0, len(making), calls.socket), *making]


def skip_file_attributes() -> None:
    """Landlock allows changes to them. They are skipped, since refusing them would fail every `shutil.copy`."""
    calls = _CALLS[platform.machine()]
    _install(_errors([calls.truncate], EACCES) + _errors([*calls.attributes, _FCHMODAT2], 0))


def _errors(values: Iterable[int], error: int) -> list[_Step]:
    """Steps that answer with this error if the value that was loaded is one of these."""
    return [step for value in values for step in ((_IF_EQUAL, 0, 1, value), _failure(error))]


def _failure(error: int) -> _Step:
    return _ANSWER, 0, 0, 0x0005_0000 | error


def _install(steps: list[_Step]) -> None:
    """The steps start with the call's number loaded."""
    processor = _CALLS[platform.machine()].processor
    start = [(_LOAD, 0, 0, _PROCESSOR), (_IF_EQUAL, 1, 0, processor), _failure(EACCES), (_LOAD, 0, 0, _NUMBER)]
    program = [*start, *steps, _ALLOW]
    code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *step) for step in program))
    call("prctl", _NO_NEW_PRIVILEGES, 1, 0, 0, 0)
    call("prctl", _SET_SECCOMP, _FILTER, struct.pack("HP", len(program), ctypes.addressof(code)), 0, 0)
