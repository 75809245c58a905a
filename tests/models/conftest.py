from importlib.util import find_spec

# These files import what only an environment with TVM has. `make test-torch` fails if it then finds no test.
collect_ignore_glob = ["test_*"] if not find_spec("tvm") else ["test_torch*"] * (not find_spec("torch"))
