from contextlib import suppress
from importlib.util import find_spec
from pkgutil import resolve_name

import pytest

from tvm_nbdebug.dialects.moved_api import REMOVED, RENAMED_MEMBERS, RENAMES, later_names, removal_of


def exists(name):
    """A module is only looked for: under pytest, TVM's tensor intrinsics take minutes to import."""
    with suppress(ImportError, ValueError):
        if find_spec(name):
            return True
    try:
        resolve_name(name)
    except (ImportError, AttributeError):
        return False
    return True


@pytest.mark.relay
@pytest.mark.relax
def test_every_renamed_name_exists_under_one_of_its_names():
    # `tvm.ffi` came and went between the two generations.
    chains = [(old, *new) for old, new in RENAMES.items() if old != "tvm.ffi"]
    lost = [chain for chain in chains if not any(map(exists, chain))]
    if not exists("tvm.relay"):
        lost = [chain for chain in lost if not removal_of(chain[-1])]
    assert lost == []


@pytest.mark.relay
@pytest.mark.relax
def test_every_renamed_member_exists_under_one_of_its_names():
    import tvm
    from tvm import relax, te

    old = exists("tvm.relay")
    function = te.create_prim_func([A := te.placeholder((4,)), te.compute((4,), lambda i: A[i])])
    module = tvm.build(function, target="llvm") if old else tvm.compile(function, target="llvm").mod
    schedule = resolve_name("tvm.tir.Schedule" if old else "tvm.s_tir.Schedule")
    script = resolve_name("tvm.script.tir" if old else "tvm.script.tirx")
    tensor = resolve_name("tvm.nd.NDArray" if old else "tvm.runtime.Tensor")
    x = relax.Var("x", (relax.TensorStructInfo if old else relax.TensorType)((4,), "float32"))
    owners = [module, schedule, script, tensor, tvm.cpu(), tvm.IRModule, x, relax.Function([x], x)]
    members = {name for owner in owners for name in dir(owner)}
    assert [name for name, later in RENAMED_MEMBERS.items() if members.isdisjoint([name, *later])] == []


@pytest.mark.relax
def test_removed_names_are_gone():
    assert [name for name in REMOVED if exists(name)] == []


@pytest.mark.relay
def test_names_last_seen_in_the_last_relay_release_are_in_it():
    names = [name for name, removal in REMOVED.items() if removal.last == "0.19" and name != "tvm.driver.tvmc"]
    assert [name for name in names if not exists(name)] == []


def test_a_member_follows_its_module_unless_it_has_an_entry():
    assert later_names("tvm.tir.IntImm") == ("tvm.tirx.IntImm",)
    assert later_names("tvm.tir.Schedule") == ("tvm.s_tir.Schedule",)
    assert later_names("tvm.tirx") == later_names("tvm.tir.ir_builder.create") == ()
    assert removal_of("tvm.relay.frontend.from_onnx").what == "Relay"
    assert removal_of("tvm.relax") is None
