"""`tvm_nbdebug.replace_operator`, on both IRs."""

import numpy as np
import pytest

import tvm_nbdebug
from tvm_nbdebug import dialects


def operators():
    import tvm

    if hasattr(tvm, "compile"):
        from tvm import relax

        return relax.op, relax.const
    from tvm import relay

    return relay, relay.const


def module_of(shape, *layers):
    import tvm

    if not hasattr(tvm, "compile"):
        x = y = tvm.relay.var("x", shape=shape)
        for layer in layers:
            y = layer(y)
        return tvm.IRModule.from_expr(tvm.relay.Function([x], y)).with_attr("origin", "test")
    builder = tvm.relax.BlockBuilder()
    x = y = tvm.relax.Var("x", tvm.relax.TensorType(shape, "float32"))
    with builder.function("main", [x]):
        with builder.dataflow():
            for layer in layers:
                y = builder.emit(layer(y))
            y = builder.emit_output(y)
        builder.emit_func_output(y)
    return builder.get().with_attr("origin", "test")


def graph_of(module):
    graph = dialects.current().graph()
    graph.read_module(module)
    graph.infer_types()
    return graph


def labels(module):
    return [node.label for node in graph_of(module).operators()]


@pytest.mark.relay
@pytest.mark.relax
def test_only_the_numbered_calls_change_and_the_given_module_stays():
    op, const = operators()
    weight = const(np.arange(4, dtype="float32"))
    module = module_of((4,), op.exp, lambda x: op.add(x, weight), op.exp, op.exp)
    before = str(module)
    changed = tvm_nbdebug.replace_operator(module, "exp", lambda x: op.negative(op.tanh(x)), at=[1])
    assert labels(changed) == ["exp", "add", "tanh", "negative", "exp"]
    assert graph_of(changed).operators("add")[0].inputs[1].expr.same_as(weight)
    assert changed.attrs["origin"] == "test"
    assert str(module) == before
    assert labels(tvm_nbdebug.replace_operator(module, "exp", op.tanh)) == ["tanh", "add", "tanh", "tanh"]
    assert labels(tvm_nbdebug.replace_operator(module, "exp", lambda x: x)) == ["add"]


@pytest.mark.relay
@pytest.mark.relax
def test_original_keeps_the_other_attributes_and_later_types_follow():
    op, const = operators()
    weight = const(np.ones((2, 3, 3, 3), "float32"))
    module = module_of((1, 3, 8, 8), lambda x: op.nn.conv2d(x, weight, padding=(1, 1)), op.exp)
    changed = tvm_nbdebug.replace_operator(
        module, "nn.conv2d", lambda data, weight, original: original(data, weight, strides=(2, 2))
    )
    assert graph_of(changed).operators("exp")[0].shape == (1, 2, 4, 4)
    assert graph_of(module).operators("exp")[0].shape == (1, 2, 8, 8)


@pytest.mark.relay
@pytest.mark.relax
def test_a_model_thousands_deep():
    op, _ = operators()
    changed = tvm_nbdebug.replace_operator(module_of((4,), *[op.exp] * 3000), "exp", op.tanh, at=[0])
    assert labels(changed) == ["tanh"] + ["exp"] * 2999


@pytest.mark.relay
@pytest.mark.relax
def test_bad_arguments_are_named():
    op, _ = operators()
    module = module_of((4,), op.exp)
    with pytest.raises(ValueError, match="its operators are exp"):
        tvm_nbdebug.replace_operator(module, "log", op.tanh)
    with pytest.raises(ValueError, match="no 1"):
        tvm_nbdebug.replace_operator(module, "exp", op.tanh, at=[1])
    with pytest.raises(TypeError, match="not NoneType"):
        tvm_nbdebug.replace_operator(module, "exp", lambda x: None)


@pytest.mark.relay
def test_ill_typed_relay_is_mended():
    op, const = operators()
    module = module_of((4,), lambda x: op.add(x, const(np.ones(4, "int32"))), op.exp)
    assert graph_of(module).ill_typed
    changed = tvm_nbdebug.replace_operator(module, "add", lambda a, b: a + op.cast(b, "float32"))
    assert str(op.transform.InferType()(changed)["main"].ret_type) == "Tensor[(4), float32]"
