"""The `tvm-nbdebug` command: wiring only."""

import argparse
import io
import os
import sys
from collections.abc import Sequence
from pathlib import Path

from tvm_nbdebug import check, profile_command
from tvm_nbdebug.bounds import bounded
from tvm_nbdebug.catalog import UnknownHintError, describe_rule, list_rules
from tvm_nbdebug.debugger.tuning import tuning_note
from tvm_nbdebug.export import FORMATS, serialize
from tvm_nbdebug.hints import add_hints
from tvm_nbdebug.render.text import terminal_style
from tvm_nbdebug.report import ReportError
from tvm_nbdebug.trace.files import MAX_BYTES, InputError, read_file
from tvm_nbdebug.trace.tuning.records import read_piped, read_tuning
from tvm_nbdebug.trial import TrialError

NO_FAILURE, UNUSABLE_INPUT = 1, 2


def main(argv: Sequence[str] | None = None) -> int:
    """Run a command and return its exit status."""
    options = _parser().parse_args(argv)
    try:
        status: int = options.run(options)
        sys.stdout.flush()
    except BrokenPipeError:
        # The reader, such as `head`, has all it wants. Python would complain again as it exits.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 0
    except (InputError, ReportError, TrialError, UnknownHintError, OSError) as error:
        print(f"tvm-nbdebug: {error}", file=sys.stderr)
        return UNUSABLE_INPUT
    return status


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="tvm-nbdebug", description="Say what failed in Apache TVM, where and why.")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    explain = commands.add_parser("explain", help="explain a log, a notebook, a report or a tuner's work folder")
    explain.add_argument("file", metavar="FILE", help="a path, or - for standard input")
    explain.add_argument("--format", choices=FORMATS, default="text")
    explain.add_argument("--all", action="store_true", help="with --format json: a list of every failure, not the last")
    explain.set_defaults(run=_explain)

    run = commands.add_parser("run", help="run a script and report on its failure or crash, keeping its exit status")
    run.add_argument("-m", dest="is_module", action="store_true", help="SCRIPT names a module, as with python -m")
    run.add_argument("--investigate", action="store_true", help="go on to find the cause and a fix by experiment")
    run.add_argument("script", metavar="SCRIPT")
    run.add_argument("arguments", metavar="ARGS", nargs=argparse.REMAINDER, help="the script's own arguments")
    run.set_defaults(run=_run)

    check.add_arguments(
        commands.add_parser("check", help="list what blocks an ONNX or PyTorch model in TVM, and repair it")
    )

    profile_command.add_arguments(
        commands.add_parser("profile", help="time an ONNX or PyTorch model by kernel, and find a faster build")
    )

    hints = commands.add_parser("hints", help="list the hints, or describe one")
    hints.add_argument("id", metavar="ID", nargs="?")
    hints.set_defaults(run=_hints)
    return parser


def _explain(options: argparse.Namespace) -> int:
    name = "standard input" if options.file == "-" else options.file
    piped = sys.stdin.buffer.read(MAX_BYTES + 1) if options.file == "-" else None
    if trials := read_tuning(Path(options.file)) if piped is None else read_piped(piped):
        reports = [bounded(note)] if (note := tuning_note(trials)) else []
    elif Path(options.file).is_dir():
        raise InputError(f"{name} is a folder that holds no tuning records of MetaSchedule's")
    else:
        with Path(options.file).open("rb") if piped is None else io.BytesIO(piped) as stream:
            reports = read_file(stream, name)
    if not reports:
        print(f"tvm-nbdebug: {name} holds no failure", file=sys.stderr)
        return NO_FAILURE
    only_last = options.format == "json" and not options.all
    reports = [add_hints(report) for report in (reports[-1:] if only_last else reports)]
    color, width = terminal_style(sys.stdout)
    text = serialize(reports, options.format, as_list=options.all, color=color, width=width)
    sys.stdout.buffer.write(text.encode(errors="backslashreplace"))
    return 0


def _run(options: argparse.Namespace) -> int:
    from tvm_nbdebug.script import run

    return run(options.script, options.arguments, is_module=options.is_module, investigates=options.investigate)


def _hints(options: argparse.Namespace) -> int:
    print(describe_rule(options.id) if options.id else list_rules())
    return 0
