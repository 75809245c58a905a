import logging
import os

import pytest

os.environ["TOPHUB_LOCATION"] = "NONE"


@pytest.fixture(autouse=True)
def no_swallowed_faults(request, caplog):
    """The product logs its own faults and carries on. In a test, one is a failure unless `caplog` is asked for."""
    caplog.set_level(logging.DEBUG, logger="tvm_nbdebug")
    yield
    if "caplog" not in request.function.__code__.co_varnames:
        faults = [record for record in caplog.get_records("call") if record.name.startswith("tvm_nbdebug")]
        assert not faults, "\n".join(logging.Formatter().format(record) for record in faults)
