"""The `check` command: wiring only."""

import argparse
import os
import re
import sys
from contextlib import redirect_stdout
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from tvm_nbdebug.dialects.model import Repairs, SourceModel
from tvm_nbdebug.export import FORMATS, serialize
from tvm_nbdebug.render.text import terminal_style
from tvm_nbdebug.report import Report
from tvm_nbdebug.trial import TrialError
from tvm_nbdebug.trial.reference import ModelError

if TYPE_CHECKING:
    from tvm_nbdebug.trial.budget import Budget

BLOCKED = 1
_SHAPE = re.compile(r"(?:(.+?) *[=:] *)?[\[(]?(\d+(?:(?: *[xX,*] *| +)\d+)*,?)?[\])]?")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_model_arguments(parser)
    parser.add_argument("--output", metavar="FILE", type=Path, help="write the repaired model to this new file")
    parser.add_argument("--timeout", metavar="SECONDS", type=float, default=1800)
    parser.set_defaults(run=_run)


def add_model_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "model", metavar="MODEL", type=Path, help="an .onnx file, or a .pt2 file from torch.export.save"
    )
    parser.add_argument("--target", default="llvm", help="as TVM takes it (default: llvm)")
    parser.add_argument(
        "--shape", metavar="[NAME=]1x3x224x224", type=_shape, action="append", default=[], help="of an input"
    )
    parser.add_argument(
        "--inputs", metavar="FILE", type=Path, action="append", default=[], help="real inputs, as .npz or .npy"
    )
    parser.add_argument("--format", choices=FORMATS, default="text")


def _shape(text: str) -> tuple[str | None, tuple[int, ...]]:
    if not (match := _SHAPE.fullmatch(text.strip())) or not text.strip():
        raise argparse.ArgumentTypeError(f"{text!r} is not like input=1x3x224x224 or 1,3,224,224")
    return match[1], tuple(map(int, re.findall(r"\d+", match[2] or "")))


def _run(options: argparse.Namespace) -> int:
    if options.output and options.output.exists():
        raise FileExistsError(f"{options.output} exists already")
    if options.output and not (options.output.parent.is_dir() and os.access(options.output.parent, os.W_OK)):
        raise OSError(f"--output needs a folder that exists and can be written, which {options.output.parent} is not")
    try:
        return _check(options)
    except ModelError as error:
        raise TrialError(str(error)) from error
    except ModuleNotFoundError as error:
        raise TrialError(f"checking this model needs the package {error.name}") from error


def _check(options: argparse.Namespace) -> int:
    from tvm_nbdebug.dialects.environment import environment
    from tvm_nbdebug.dialects.model_files import importer_of, load, named_shapes
    from tvm_nbdebug.search.conclude import Conclusion
    from tvm_nbdebug.trial.budget import supervise

    os.environ.setdefault("TOPHUB_LOCATION", "NONE")  # or old TVM looks for tuning logs
    importer_of(model := load(options.model))
    options.shape = named_shapes(model, options.shape)
    report = Report(None, origin="live", target=options.target, environment=environment())
    conclusion, repairs = Conclusion(report, [], anew=True), list[Repairs]()

    def keep(found: Any) -> None:
        (repairs.append if isinstance(found, Repairs) else conclusion.add)(found)

    with redirect_stdout(sys.stderr):  # the line of progress
        is_over = supervise(
            partial(_search, model, options, report), options.timeout, keep, to_file=not sys.stderr.isatty()
        )
    if not is_over and not report.hints:
        raise TrialError(f"nothing was found out in {options.timeout:g} s: raise --timeout")
    if not is_over:
        conclusion.stop(f"its {options.timeout:g} s had passed, so there may be more. --timeout allows longer")
    try:
        report.notices += [_write(model, next(iter(repairs), None), options.output)] if options.output else []
    finally:  # the report is worth having even if the disk is full
        print_report(report, options.format)
    return BLOCKED if report.hints or not repairs else 0


def print_report(report: Report, format: str) -> None:
    color, width = terminal_style(sys.stdout)
    sys.stdout.buffer.write(serialize([report], format, color=color, width=width).encode(errors="backslashreplace"))


def _search(model: SourceModel, options: argparse.Namespace, report: Report, budget: "Budget") -> None:
    from tvm_nbdebug.dialects.model_files import program_of
    from tvm_nbdebug.search.check import check

    try:
        program = program_of(model, options.shape, options.inputs, options.target)
    except (ModelError, OSError) as error:
        raise TrialError(str(error)) from error
    pinned = {name: shape for name, shape in options.shape.items() if name in model.symbolic_inputs}
    for found in check(report, budget, program, Repairs(pinned)):
        budget.keep(found)


def _write(model: SourceModel, repairs: Repairs | None, path: Path) -> str:
    if repairs is None:
        return "No file was written, since no repair makes the whole model right."
    if repairs.outside:
        return "No file was written: a file cannot hold a node that runs outside TVM, so use the code of the fix."
    model.repaired(repairs).save(str(path))
    return f"The repaired model is in {path}."
