"""Runs a script in a new Python and an empty folder, so that it has nothing of this process but its packages."""

import json
import os
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

from tvm_nbdebug.dialects.perform import run_as_main
from tvm_nbdebug.search.attempt import FOREVER, trial
from tvm_nbdebug.trial.budget import Budget, OutOfTimeError
from tvm_nbdebug.trial.failure import DIFFERS, Failure


def failure_afresh(script: str, budget: Budget) -> Failure | None:
    paths = [path for path in sys.path if Path(path).resolve() != Path.cwd()]
    environment = os.environ | {"PYTHONPATH": os.pathsep.join([*paths, str(Path(__file__).parents[3])])}
    with tempfile.TemporaryDirectory() as folder:
        run = partial(subprocess.run, capture_output=True, text=True, cwd=folder, env=environment)
        try:
            done = run([sys.executable, "-m", __name__], input=script, timeout=budget.spend())
        except subprocess.TimeoutExpired:
            raise OutOfTimeError from None
    fields = json.loads(done.stdout.splitlines()[-1]) if not done.returncode else None
    return Failure(*fields) if fields else None


if __name__ == "__main__":
    source = sys.stdin.read()
    found = trial(lambda: bool(run_as_main(source, "<reduced>.py")), Budget(FOREVER)).failure
    print(json.dumps(DIFFERS if found and found.place == "assert_array_compare" else found))
