"""A fix changes only what it says, where a Relax model fails while it is being made."""

import pytest

from tests.live.test_fixes_do_no_harm import first_fix

pytestmark = pytest.mark.relax

SETUP = """
import tvm
from tvm import relax
from tvm.relax.frontend import nn
from tvm.script import relax as R
"""


def test_a_layer_that_a_call_replaced_stays(kernel):
    model = """
class Net(nn.Module):
    def __init__(self):
        self.first, self.activation, self.second = nn.Linear(4, 8), nn.ReLU(), nn.Linear(6, 2)
    def forward(self, x):
        return self.second(self.activation(self.first(x)))

def use_silu(net):
    net.activation = nn.SiLU()

model = Net()
"""
    export = 'mod, _ = model.export_tvm({"forward": {"x": nn.spec.Tensor((1, 4), "float32")}})'
    fix = first_fix(kernel, SETUP, model, "use_silu(model)", export)
    assert {"Net", "model"} <= set(fix.rebinds)
    kernel.check(f"{fix.code}\nassert 'silu' in mod.script() and 'relu' not in mod.script()")


def test_a_helper_is_not_edited_for_one_of_its_calls(kernel):
    cell = """
x, square, last = (relax.Var(n, R.Tensor(s, "float32")) for n, s in [("x", (1, 6)), ("a", (6, 6)), ("b", (3, 6))])
builder = relax.BlockBuilder()
def layer(y, weight):
    return builder.emit(relax.op.matmul(y, weight))
with builder.function("main", [x, square, last]):
    builder.emit_func_output(layer(layer(x, square), last))
"""
    assert first_fix(kernel, SETUP, cell) is None
    assert first_fix(kernel, cell.replace("layer(x, square)", "x"))


def test_a_layer_is_converted_with_the_weights_that_are_bound_to_it(kernel):
    model = """
import numpy as np
class Net(nn.Module):
    def __init__(self):
        self.first, self.second = nn.Linear(4, 8), nn.Linear(8, 2, dtype="float16")
    def forward(self, x):
        return self.second(self.first(x))

model = Net()
"""
    load = "for weight in model.parameters():\n    weight.data = np.full([int(size) for size in weight.shape], 3, weight.dtype)"
    export = 'mod, _ = model.export_tvm({"forward": {"x": nn.spec.Tensor((1, 4), "float32")}})'
    kernel.check(first_fix(kernel, SETUP, model, load, export).code)
    kernel.check("assert all((p.data.numpy() == 3).all() and p.dtype == 'float32' for p in model.parameters())")
