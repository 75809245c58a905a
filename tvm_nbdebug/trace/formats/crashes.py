"""A dying process: uncaught C++ exceptions, signals, LLVM's fatal errors, and the dumps that follow them."""

import re

from tvm_nbdebug.report import Error
from tvm_nbdebug.trace.formats import errors
from tvm_nbdebug.trace.tokens import Break, ErrorLine, Heading, Token

SIGNALS = {
    "SIGSEGV": "Segmentation fault",
    "SIGABRT": "Aborted",
    "SIGFPE": "Floating point exception",
    "SIGILL": "Illegal instruction",
    "SIGBUS": "Bus error",
}
OTHER_THREAD = "Another thread"

_UNCAUGHT = re.compile(
    r"terminat(?:e called after throwing an instance of '|ing (?:with|due to) uncaught exception of type )"
    r"(?:\w+::)*(?P<type>\w+)'?(?:: ?(?P<message>.*))?"
)
_FATAL = re.compile(r"(?:Fatal Python error|Windows fatal exception): (.*)")
_THREAD = re.compile(r"(?:Current thread|(?P<other>Thread)|Stack) (?:0x.*)?\(most recent call first\)")
_SHELL = re.compile(
    rf"(?:\S+: line \d+: +\d+ |\[\d+\] +\d+ |zsh: )?(?P<name>{'|'.join(SIGNALS.values())}|Abort trap)"
    r"(?:: \d+| *\(core dumped\)|$|  )",
    re.IGNORECASE,
)
_SIGNAL = re.compile(rf"(?:signal \d+[ :(]+|received signal |died with <Signals\.)({'|'.join(SIGNALS)})")
_LLVM = re.compile(r"LLVM ERROR: |UNREACHABLE executed|(?:\S+: )?\S+:\d+: .*Assertion [`'].*failed|Assertion failed: ")


def is_signal(error: Error) -> bool:
    """Whether the error says only that the process died."""
    return error.message in (*SIGNALS.values(), "access violation")


def read(line: str) -> list[Token]:
    if line.startswith("!!!!!!!") and "Segfault" in line:
        return [ErrorLine(None, SIGNALS["SIGSEGV"]), Heading(trailing=True)]
    if line.startswith("what():"):
        return [errors.raised(None, line.removeprefix("what():").strip())]
    if line.startswith("Abort message: '"):
        reason = line.removeprefix("Abort message:").strip(" '")
        return [*(errors.read(reason) or [ErrorLine(None, reason)]), *[Break()] * line.endswith("'")]
    if found := _UNCAUGHT.search(line):
        return [errors.raised(found["type"], found["message"] or "")]
    if found := _THREAD.match(line):
        return [ErrorLine(None, OTHER_THREAD), Heading(trailing=True)] if found["other"] else [Heading(trailing=True)]
    if found := _FATAL.match(line):
        return [ErrorLine(None, found[1].replace("Floating-point", "Floating point")), Break()]
    if found := _SHELL.match(line):
        return [ErrorLine(None, found["name"].capitalize().replace("Abort trap", SIGNALS["SIGABRT"])), Break()]
    if found := _SIGNAL.search(line):
        return [ErrorLine(None, SIGNALS[found[1]]), Break()]
    return [ErrorLine(None, line, quotable=True)] if _LLVM.match(line) else []
