"""The `check` command: wiring only."""

import argparse
import os
import re
import sys
from contextlib import redirect_stdout
from io import StringIO
from pathlib import Path
from typing import TYPE_CHECKING

from tvm_nbdebug.dialects.model import Model, ModelError
from tvm_nbdebug.export import FORMATS, serialize
from tvm_nbdebug.render.text import terminal_style
from tvm_nbdebug.trial import TrialError

if TYPE_CHECKING:
    from tvm_nbdebug.search.models.check import Checked
    from tvm_nbdebug.trial.budget import Budget

BLOCKED = 1


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "model", metavar="MODEL", type=Path, help="an .onnx file, or a .pt2 file from torch.export.save"
    )
    parser.add_argument("--target", default="llvm", help="as TVM takes it (default: llvm)")
    parser.add_argument(
        "--shape", metavar="NAME=1x3x224x224", type=_shape, action="append", default=[], help="of an input"
    )
    parser.add_argument("--inputs", metavar="FILE.npz", type=Path, help="real inputs, by name or in order")
    parser.add_argument("--output", metavar="FILE", type=Path, help="write the repaired model to this new file")
    parser.add_argument("--timeout", metavar="SECONDS", type=float, default=1800)
    parser.add_argument("--format", choices=FORMATS, default="text")
    parser.set_defaults(run=_run)


def _shape(text: str) -> tuple[str, tuple[int, ...]]:
    if not (match := re.fullmatch(r"(.+)=(\d+(?:[x,]\d+)*)?", text)):
        raise argparse.ArgumentTypeError(f"{text!r} is not like input=1x3x224x224")
    return match[1], tuple(map(int, re.findall(r"\d+", match[2] or "")))


def _run(options: argparse.Namespace) -> int:
    if options.output and options.output.exists():
        raise FileExistsError(f"{options.output} exists already")
    try:
        return _check(options)
    except ModelError as error:
        raise TrialError(str(error)) from error
    except ModuleNotFoundError as error:
        raise TrialError(f"checking this model needs the package {error.name}") from error


def _check(options: argparse.Namespace) -> int:
    from tvm_nbdebug.search.models.check import check, importer_of, load
    from tvm_nbdebug.trial.budget import supervise

    os.environ.setdefault("TOPHUB_LOCATION", "NONE")  # or old TVM looks for tuning logs
    model, found = load(options.model), list["Checked"]()
    importer_of(model)

    def search(budget: "Budget") -> None:
        try:
            check(model, dict(options.shape), options.inputs, options.target, budget)
        except (ModelError, OSError) as error:
            raise TrialError(str(error)) from error

    with redirect_stdout(sys.stderr if sys.stderr.isatty() else StringIO()):  # the line of progress
        is_over = supervise(search, options.timeout, found.append)
    if not found:
        raise TrialError(f"nothing was found out in {options.timeout:g} s: raise --timeout")
    report = found[-1].report
    report.notices += (
        [] if is_over else [f"It stopped after {options.timeout:g} s, so there may be more: raise --timeout."]
    )
    report.notices += [_write(model, found[-1], options.output)] if options.output else []
    color, width = terminal_style(sys.stdout)
    sys.stdout.buffer.write(
        serialize([report], options.format, color=color, width=width).encode(errors="backslashreplace")
    )
    return BLOCKED if report.hints or found[-1].repairs is None else 0


def _write(model: Model, checked: "Checked", path: Path) -> str:
    if checked.repairs is None:
        return "No file was written, since no repair makes the whole model right."
    if checked.repairs.outside:
        return "No file was written: a file cannot hold a node that runs outside TVM, so use the code of the fix."
    model.repaired(checked.repairs).save(str(path))
    return f"The repaired model is in {path}."
