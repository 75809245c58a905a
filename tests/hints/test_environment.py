import sys

import pytest

from tvm_nbdebug.dialects import environment
from tvm_nbdebug.dialects.targets import parse_target, spell_target


@pytest.fixture
def support():
    """TVM's `support` module, as other releases and builds have it."""
    import tvm.support

    environment.build_flags.cache_clear()
    yield tvm.support
    environment.build_flags.cache_clear()


@pytest.mark.relay
@pytest.mark.relax
def test_a_tvm_that_does_not_record_its_options_is_asked_for_its_backends(support, monkeypatch):
    monkeypatch.delattr(support, "libinfo")
    found = environment.environment()
    assert (found["tvm"], found["USE_LLVM"], found["USE_ROCM"]) == (sys.modules["tvm"].__version__, "ON", "OFF")


@pytest.mark.relay
def test_a_placeholder_is_not_shown_as_on(support):
    given, flags = support.libinfo(), environment.build_flags()
    placeholders = [name for name, value in given.items() if value == "AUTO" or value.startswith("/path/to/")]
    assert "USE_HEXAGON_SDK" in placeholders
    assert flags.keys().isdisjoint(placeholders)


def test_a_target_reads_back_as_it_was_spelt():
    config = {"kind": "llvm", "model": "3399", "num-cores": 4, "cl-opt": ["-a=1", "-b"], "system-lib": True}
    assert parse_target(spell_target(config)) == config
    assert parse_target("not a target!") is None
