"""The `profile` command: wiring only."""

import argparse
import os
import sys
from contextlib import redirect_stdout, suppress
from io import StringIO

from tvm_nbdebug.check import add_model_arguments, print_report
from tvm_nbdebug.trial import TrialError
from tvm_nbdebug.trial.job import Job
from tvm_nbdebug.trial.reference import ModelError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_model_arguments(parser)
    parser.add_argument("--timeout", metavar="SECONDS", type=float, help="default: 60")
    parser.set_defaults(run=_run)


def _run(options: argparse.Namespace) -> int:
    from tvm_nbdebug.debugger import searches
    from tvm_nbdebug.debugger.host import Host
    from tvm_nbdebug.usercode.code import UserCode

    os.environ.setdefault("TOPHUB_LOCATION", "NONE")  # or old TVM looks for tuning logs
    try:
        report = searches.new_profile(Host({}, lambda _: UserCode()), _job(options), UserCode())
    except ModelError as error:
        raise TrialError(str(error)) from error
    except ModuleNotFoundError as error:
        raise TrialError(f"profiling this model needs the package {error.name}") from error
    # Ctrl-C keeps the best so far.
    with suppress(KeyboardInterrupt), redirect_stdout(sys.stderr if sys.stderr.isatty() else StringIO()):
        searches.profile(report, options.timeout)
    if not report.profile:
        raise TrialError("it was interrupted before the model had been timed")
    print_report(report, options.format)
    return 0


def _job(options: argparse.Namespace) -> Job:
    from tvm_nbdebug.dialects.jobs import job_for
    from tvm_nbdebug.dialects.model_files import importer_of, load, named_shapes, program_of, read_target

    importer_of(model := load(options.model))
    program = program_of(model, named_shapes(model, options.shape), options.inputs, options.target)
    return job_for(program.model.native, program.feed, read_target(options.target), {})
