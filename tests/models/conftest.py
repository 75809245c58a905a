from importlib.util import find_spec
from pathlib import Path

# These files import what only an environment with TVM has, and only that of current TVM has torch.
_tvm = find_spec("tvm")
collect_ignore_glob = ["test_*"] if not _tvm else ["test_torch*"] * (Path(_tvm.origin).parent / "relay").is_dir()
