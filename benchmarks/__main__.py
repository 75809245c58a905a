"""`python -m benchmarks NAME...` prints each measure beside its target. `make benchmark` runs them all."""

import os
import sys
from importlib import import_module

os.environ["TOPHUB_LOCATION"] = "NONE"
missed = False
for name in sys.argv[1:]:
    for what, figure, target in import_module(f"benchmarks.{name}").measure():
        missed |= figure > target
        print(f"{what:<76} {figure:>8.3f}  at most {target:<5g} {'MISSED' if figure > target else 'ok'}", flush=True)
sys.exit(missed)
