"""RPC: errors raised on the remote side, and connections that fail."""

import re
from dataclasses import replace

from tvm_nbdebug.hints import Advice, Evidence, need, row, table, text_rule
from tvm_nbdebug.hints.clues import message, user_statement
from tvm_nbdebug.hints.phrases import code, quoted
from tvm_nbdebug.hints.ranking import ranked
from tvm_nbdebug.hints.rules import RULES, Match

_ON_THE_SERVER = "The connection works: the paths, drivers and build flags in question are the RPC server's."


table(
    "rpc-connection",
    row(
        "rpc-session-timeout",
        "The RPC session ran past its $w1|time| limit",
        "The limit covers the whole session, upload and every run included. Pass a larger `session_timeout` to "
        "`rpc.connect` or `tracker.request` (0 means no limit), and connect again.",
        r"Your ([\d.]+s) session has expired",
        r"RPCSessionTimeoutError|Session timeout when run",
    ),
    row(
        "rpc-key",
        "No free RPC server answers to the key $1|that was given|",
        "The client's `key` must equal the server's `--key`, and a server takes one session at a time. With a tracker, "
        "`python -m tvm.exec.query_rpc_tracker --host HOST --port PORT` lists the keys and how many devices are free; "
        "the address that a device registered must be reachable from this machine.",
        r"cannot find server that matches key=(?:client:)?(\S*)",
        r"server already have key=(?:\w+:)?(\S*)",
        r"Cannot request (\S+) after \d+ retry",
    ),
    row(
        "rpc-unreachable",
        "No RPC service of the right kind answers at $1|that address|",
        "Start the server on the device with `python -m tvm.exec.rpc_server --host 0.0.0.0`, and use the port that it "
        "prints: it moves to the next one when 9090 is taken. `rpc.connect` takes a server's port and "
        "`rpc.connect_tracker` a tracker's. Then check the firewall, and any `adb forward` or SSH tunnel.",
        r"Connect to (\S+) failed",
        r"URL (\S+) is not TVM RPC server",
        r"Failed to connect to server (\(.{1,80}?\))",
        r"(\('[^']{1,80}', \d+\)) is not RPC (?:Tracker|Proxy)",
        r"cannot obtain address of (\S+)",
        r"Connection refused|No route to host",
        when=lambda evidence: evidence.frame(r"/rpc/") or need(evidence.parsed("rpc-unreachable")).lastindex,
        fault="environment",
    ),
    row(
        "rpc-dropped",
        "The RPC server hung up during the handshake",
        "Something accepted the connection and closed it without answering. Check that the port is the server's, not a "
        "tracker's or a dead tunnel's, that the keys agree, and that both sides run the same TVM version. The server's "
        "own log says why it closed.",
        r"sock\.(?:Recv|Send)All\(",
        fault="environment",
    ),
    row(
        "rpc-dropped",
        "The RPC server went away in the middle of a call",
        "The server's process crashed, ran out of memory, or was killed at its session timeout; the client cannot tell "
        "which. Read the server's log (`adb logcat` on Android), raise `session_timeout`, and check that the module "
        "was built for that device and that both sides run the same TVM version.",
        r"Channel closes before we get nee?ded bytes|Socket SockChannel::\w+ Error|RPCCode::kReturn\b",
        r"RPCServerError:|ReturnException|code == RPCCode::|[Cc]onnection reset|Broken pipe",
        when=lambda evidence: evidence.frame(r"/rpc/|RPC") or evidence.search(r"RPC|Channel|ReturnException"),
        fault="environment",
        confidence="medium",
    ),
    row(
        "rpc-port-taken",
        "No port in $1 is free",
        "An earlier server may still be running, such as one from a cell that was interrupted. Stop it, or choose "
        "another range with `port` and `port_end`.",
        r"cannot bind to any port in (\[\d+, \d+\))",
        fault="environment",
    ),
)
table(
    "runtime-input-mismatch",
    row(
        "rpc-local-value",
        "A local value was passed to a remote function",
        "Every device, tensor and module in a remote call must come from the same RPC session. Take the device from "
        "`remote.cpu()` or `remote.cl()`, not `tvm.cpu()`, allocate the tensors on it, and load the module with "
        "`remote.load_module`.",
        r"Can not pass in (?:local (?:device|context)|device with a different remote)",
        r"Cannot pass (?:a non-RPC module|in module into a different)|Need to pass the matched remote",
    ),
)


@text_rule(
    "rpc-remote-error",
    "rpc-remote-error",
    r"(?:Error|Except) caught from (?:RPC call|session constructor)",
    r"\bRPCError\b|is not supported by RPC",
)
def remote_error(evidence: Evidence, _: Match) -> Advice | None:
    """The RPC server raised an error and sent it back. The cause is on the remote device, not on this machine."""
    need(not evidence.search(r"MeasureResult|error_no=|RPCRunner: |RPCSessionTimeoutError"))
    if others := ranked(evidence, (rule for rule in RULES.values() if not (rule.live or rule.last_resort))):
        other, inner = others[0]
        explanation = f"{inner.explanation} {_ON_THE_SERVER}"
        return replace(inner, title=f"On the remote device: {inner.title}", explanation=explanation, retells=other.id)
    # A local server prints its reason above the error.
    texts = [message(evidence), *(cause.error.message for cause in evidence.report.causes), evidence.report.output]
    reasons = (re.sub(r"(?:RPCError: )?(?:Error|Except) caught from RPC call:", "", text).strip() for text in texts)
    words = next(filter(None, reasons), "")
    if refused := evidence.search(r"type (\S+) is not supported by RPC", r"RPC cannot handle type (\w+)"):
        remedy = "A remote call carries only numbers, strings, tensors, modules and functions: pass those one by one."
        return Advice(f"RPC cannot carry a value of type {code(refused[1])}", remedy)
    if words:
        said = f"It said: {quoted(words.splitlines()[-1])}"
    elif evidence.frame(r"rpc/client\.py:load_module") and (
        evidence.frame("/measure") or "upload" in user_statement(evidence)
    ):
        said = "It gave no reason for not loading the file. Check that the target's `mtriple` is the device's."
    elif evidence.frame(r"rpc/client\.py:load_module"):
        said = "It gave no reason; the usual one is that `remote.upload(path)` was not called in this session."
    else:
        said = "It gave no reason; the same steps on `rpc.LocalSession()`, run on the device, raise the error itself."
    return Advice("The remote device raised the error", f"{said} {_ON_THE_SERVER}", fault="unknown")
