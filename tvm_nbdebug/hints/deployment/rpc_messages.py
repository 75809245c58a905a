"""RPC: errors raised on the remote side, and connections that fail."""

import re
from dataclasses import replace

from tvm_nbdebug.hints import Advice, Evidence, need, rule, text_rule
from tvm_nbdebug.hints.clues import message
from tvm_nbdebug.hints.phrases import code, quoted
from tvm_nbdebug.hints.ranking import ranked
from tvm_nbdebug.hints.rows import Row, table
from tvm_nbdebug.hints.rules import RULES, Match

_ON_THE_SERVER = "The connection works: the paths, drivers and build flags in question are the RPC server's."
_TRACKER_QUERY = "`python -m tvm.exec.query_rpc_tracker --host HOST --port PORT`"


table(
    "rpc-connection",
    Row(
        "rpc-session-timeout",
        (r"Your ([\d.]+s) session has expired", r"RPCSessionTimeoutError|Session timeout when run"),
        "The RPC session ran past its $w1|time| limit",
        "The limit covers the whole session, upload and every run included. Pass a larger `session_timeout` to "
        "`rpc.connect` or `tracker.request` (0 means no limit), and connect again.",
    ),
    Row(
        "rpc-port-taken",
        r"cannot bind to any port in (\[\d+, \d+\))",
        "No port in $1 is free",
        "An earlier server may still be running, such as one from a cell that was interrupted. Stop it, or choose "
        "another range with `port` and `port_end`.",
        fault="environment",
    ),
)
table(
    "runtime-input-mismatch",
    Row(
        "rpc-local-value",
        (
            r"Can not pass in (?:local (?:device|context)|device with a different remote)",
            r"Cannot pass (?:a non-RPC module|in module into a different)|Need to pass the matched remote",
        ),
        "A local value was passed to a remote function",
        "Every device, tensor and module in a remote call must come from the same RPC session. Take the device from "
        "`remote.cpu()` or `remote.cl()`, not `tvm.cpu()`, allocate the tensors on it, and load the module with "
        "`remote.load_module`.",
    ),
)


@text_rule(
    "rpc-remote-error",
    "rpc-remote-error",
    r"(?:Error|Except) caught from (?:RPC call|session constructor)",
    r"\bRPCError\b",
)
def remote_error(evidence: Evidence, match: Match) -> Advice | None:
    """The RPC server raised an error and sent it back. The cause is on the remote device, not on this machine."""
    if evidence.search(r"MeasureResult|error_no=|RPCRunner: |RPCSessionTimeoutError"):
        return None
    others = ranked(evidence, (rule for rule in RULES.values() if not (rule.live or rule.last_resort)))
    if others:
        other, inner = others[0]
        explanation = f"{inner.explanation} {_ON_THE_SERVER}"
        return replace(inner, title=f"On the remote device: {inner.title}", explanation=explanation, retells=other.id)
    words = re.sub(r"(?:RPCError: )?(?:Error|Except) caught from RPC call:", "", message(evidence)).strip()
    if words:
        said = f"It said: {quoted(words.splitlines()[-1])}"
    elif evidence.frame(r"rpc/client\.py:load_module"):
        said = "It gave no reason; the usual one is that `remote.upload(path)` was not called in this session."
    else:
        said = "It gave no reason; the same steps on `rpc.LocalSession()`, run on the device, raise the error itself."
    return Advice("The remote device raised the error", f"{said} {_ON_THE_SERVER}", fault="unknown")


@text_rule(
    "rpc-key",
    "rpc-connection",
    r"cannot find server that matches key=(?:client:)?(\S*)",
    r"server already have key=(?:\w+:)?(\S*)",
    r"Cannot request (\S+) after \d+ retry",
)
def wrong_key(_: Evidence, match: Match) -> Advice | None:
    """No free RPC server is registered under the key that the client asked for."""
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
    need(closed or reset)
    return Advice(
        "The RPC server went away in the middle of a call",
        "The server's process crashed, ran out of memory, or was killed at its session timeout; the client cannot "
        "tell which. Read the server's log (`adb logcat` on Android), raise `session_timeout`, and check that the "
        "module was built for that device and that both sides run the same TVM version.",
        fault="environment",
        confidence="medium",
    )
