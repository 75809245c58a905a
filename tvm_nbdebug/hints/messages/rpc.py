"""RPC: errors raised on the remote side, and connections that fail."""

import re

from tvm_nbdebug.hints.messages.clues import message, specific_advice
from tvm_nbdebug.hints.messages.phrases import code, quoted
from tvm_nbdebug.hints.rules import Advice, Evidence, rule

_TRACKER_QUERY = "`python -m tvm.exec.query_rpc_tracker --host HOST --port PORT`"


@rule("rpc-remote-error", "rpc-remote-error")
def remote_error(evidence: Evidence) -> Advice | None:
    """The RPC server raised an error and sent it back. The cause is on the remote device, not on this machine."""
    match = evidence.search(r"(?:Error|Except) caught from (?:RPC call|session constructor)", r"\bRPCError\b")
    if not match or evidence.search(r"MeasureResult|error_no=|RPCRunner: |RPCSessionTimeoutError"):
        return None
    inner = next(specific_advice(evidence, besides=remote_error), None)
    words = re.sub(r"(?:RPCError: )?(?:Error|Except) caught from RPC call:", "", message(evidence)).strip()
    if words:
        said = f"It said: {quoted(words.splitlines()[-1])}"
    elif evidence.frame(r"rpc/client\.py:load_module"):
        said = "It gave no reason; the usual one is that `remote.upload(path)` was not called in this session."
    else:
        said = "It gave no reason; the same steps on `rpc.LocalSession()`, run on the device, raise the error itself."
    return Advice(
        f"On the remote device: {inner.title}" if inner else "The remote device raised the error",
        f"The connection works, and the RPC server itself failed. {said} Paths, drivers and build flags are the "
        "server's, so any remedy for those applies there.",
        fault=inner.fault if inner else "unknown",
    )


@rule("rpc-session-timeout", "rpc-connection")
def session_timeout(evidence: Evidence) -> Advice | None:
    """The server ended an RPC session because it outlived its `session_timeout`."""
    match = evidence.search(r"Your ([\d.]+s) session has expired", r"RPCSessionTimeoutError|Session timeout when run")
    if not match:
        return None
    return Advice(
        f"The RPC session ran past its {match[1] if match.lastindex else 'time'} limit",
        "The limit covers the whole session, upload and every run included. Pass a larger `session_timeout` to "
        "`rpc.connect` or `tracker.request` (0 means no limit), and connect again.",
    )


@rule("rpc-key", "rpc-connection")
def wrong_key(evidence: Evidence) -> Advice | None:
    """No free RPC server is registered under the key that the client asked for."""
    match = evidence.search(
        r"cannot find server that matches key=(?:client:)?(\S*)",
        r"server already have key=(?:\w+:)?(\S*)",
        r"Cannot request (\S+) after \d+ retry",
    )
    if not match:
        return None
    return Advice(
        f"No free RPC server answers to the key {code(match[1])}" if match[1] else "The RPC server wants a key",
        "The client's `key` must equal the server's `--key`, and a server takes one session at a time. "
        f"With a tracker, {_TRACKER_QUERY} lists the keys and how many devices are free; the address that a device "
        "registered must be reachable from this machine.",
    )


@rule("rpc-unreachable", "rpc-connection")
def unreachable(evidence: Evidence) -> Advice | None:
    """Nothing that speaks TVM's RPC protocol listens at the address."""
    match = evidence.search(
        r"Connect to (\S+) failed",
        r"URL (\S+) is not TVM RPC server",
        r"Failed to connect to server (\(.{1,80}?\))",
        r"(\('[^']{1,80}', \d+\)) is not RPC (?:Tracker|Proxy)",
        r"cannot obtain address of (\S+)",
    )
    if not match and not (evidence.search(r"Connection refused|No route to host") and evidence.frame(r"/rpc/")):
        return None
    return Advice(
        f"No RPC service of the right kind answers at {code(match[1]) if match else 'that address'}",
        "Start the server on the device with `python -m tvm.exec.rpc_server --host 0.0.0.0`, and use the port that "
        "it prints: it moves to the next one when 9090 is taken. `rpc.connect` takes a server's port and "
        "`rpc.connect_tracker` a tracker's. Then check the firewall, and any `adb forward` or SSH tunnel.",
        fault="environment",
    )


@rule("rpc-port-taken", "rpc-connection")
def port_taken(evidence: Evidence) -> Advice | None:
    """An RPC server, tracker or proxy found no free port in its range."""
    if not (match := evidence.search(r"cannot bind to any port in (\[\d+, \d+\))")):
        return None
    return Advice(
        f"No port in {code(match[1])} is free",
        "An earlier server may still be running, such as one from a cell that was interrupted. Stop it, or choose "
        "another range with `port` and `port_end`.",
        fault="environment",
    )


@rule("rpc-dropped", "rpc-connection")
def dropped(evidence: Evidence) -> Advice | None:
    """The RPC server closed the connection, during the handshake or in the middle of a call."""
    if evidence.search(r"sock\.(?:Recv|Send)All\("):
        return Advice(
            "The RPC server hung up during the handshake",
            "Something accepted the connection and closed it without answering. Check that the port is the server's, "
            "not a tracker's or a dead tunnel's, that the keys agree, and that both sides run the same TVM version. "
            "The server's own log says why it closed.",
            fault="environment",
        )
    closed = evidence.search(
        r"Channel closes before we get nee?ded bytes|Socket SockChannel::\w+ Error|RPCCode::kReturn\b",
        r"RPCServerError:|ReturnException|code == RPCCode::",
    )
    reset = evidence.search(r"[Cc]onnection reset|Broken pipe") and evidence.frame(r"/rpc/|RPC")
    if not (closed or reset):
        return None
    return Advice(
        "The RPC server went away in the middle of a call",
        "The server's process crashed, ran out of memory, or was killed at its session timeout; the client cannot "
        "tell which. Read the server's log (`adb logcat` on Android), raise `session_timeout`, and check that the "
        "module was built for that device and that both sides run the same TVM version.",
        fault="environment",
        confidence="medium",
    )


@rule("rpc-local-value", "runtime-input-mismatch")
def local_value(evidence: Evidence) -> Advice | None:
    """A remote function was given a device, tensor or module that belongs to this machine or another session."""
    if not evidence.search(
        r"Can not pass in (?:local (?:device|context)|device with a different remote)",
        r"Cannot pass (?:a non-RPC module|in module into a different)|Need to pass the matched remote",
    ):
        return None
    return Advice(
        "A local value was passed to a remote function",
        "Every device, tensor and module in a remote call must come from the same RPC session. Take the device from "
        "`remote.cpu()` or `remote.cl()`, not `tvm.cpu()`, allocate the tensors on it, and load the module with "
        "`remote.load_module`.",
    )
