import logging
import os

import pytest

from tests.kernel import started_kernel

os.environ["TOPHUB_LOCATION"] = "NONE"
# IPython 7 keeps its cells in linecache.
FORGET_CELLS = """
getattr(get_ipython().compile, "_filename_map", {}).clear()
getattr(__import__("linecache"), "_ipython_cache", {}).clear()
"""


@pytest.fixture(autouse=True)
def no_swallowed_faults(request, caplog):
    """The product logs its own faults and carries on. In a test, one is a failure unless `caplog` is asked for."""
    caplog.set_level(logging.DEBUG, logger="tvm_nbdebug")
    yield
    if "caplog" not in request.function.__code__.co_varnames:
        faults = [record for record in caplog.get_records("call") if record.name.startswith("tvm_nbdebug")]
        assert not faults, "\n".join(logging.Formatter().format(record) for record in faults)


@pytest.fixture(scope="session")
def shared_kernel(tmp_path_factory):
    with started_kernel(tmp_path_factory.mktemp("kernel")) as kernel:
        yield kernel


@pytest.fixture
def kernel(shared_kernel):
    """A real kernel with the extension loaded and no variables. Importing TVM is slow, so tests share the process."""
    shared_kernel.check(f"%reload_ext tvm_nbdebug\n%reset -f\n{FORGET_CELLS}")
    return shared_kernel
