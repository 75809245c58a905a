import pytest

from tests.kernel import started_kernel

pytestmark = pytest.mark.torch

MODEL = """
import numpy as np, torch, tvm
from tvm.relax.frontend.torch import from_exported_program

class Head(torch.nn.Module):
    def forward(self, x):
        return torch.digamma(x), (x > 1).cumsum(-1)

class Net(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.linear, self.head = torch.nn.Linear(4, 4), Head()

    def forward(self, input):  # as PyTorch's own modules name it
        return self.head(self.linear(input).exp())

net, x = Net(), torch.randn(3, 4)
program = torch.export.export(net, (x,), dynamic_shapes=[{0: torch.export.Dim("batch")}])
before = str(program.graph)
"""
CELL = """%%tvmdebug
vm = tvm.relax.VirtualMachine(tvm.compile(from_exported_program(program), target="llvm"), tvm.cpu())
outputs = vm["main"](tvm.runtime.tensor(x.numpy()))
"""


def test_blockers_are_named_by_module_and_line_and_repaired_together(tmp_path):
    with started_kernel(tmp_path) as kernel:  # its own, since torch would slow every later fork of the shared one
        kernel.check(MODEL)
        operator = kernel.run(CELL).report.operator
        assert operator.model_name == "head: digamma"
        assert (operator.made_at.function, operator.made_at.line) == ("forward", 6)
        report = kernel.run("%tvmdebug investigate").report
        finding = report.hints[0]
        assert [row[0] for row in finding.table[1:]] == ["`head: digamma`", "`head: cumsum`"]
        assert (finding.fix.status, finding.fix.stopgap) == ("matches", True)
        assert 'widen=["cumsum"], outside=["digamma"]' in finding.fix.code
        kernel.check("x = torch.randn(5, 4)")
        kernel.check(f"{finding.fix.code}\nassert str(program.graph) == before")
        kernel.check("for a, b in zip(outputs, net(x)): np.testing.assert_allclose(a.numpy(), b.detach(), atol=1e-4)")
        assert "digamma" in kernel.run(report.reduced.code).error["evalue"]


def test_a_traced_model_is_compared_with_pytorch(tmp_path):
    traced = """%%tvmdebug
import torch, tvm
from tvm.relax.frontend.torch import from_fx

net, x = torch.nn.Sequential(torch.nn.Linear(4, 3), torch.nn.Dropout(0.9)).train({}), torch.randn(8, 4)
mod = from_fx(torch.fx.symbolic_trace(net), [((8, 4), "float32")])
out = tvm.relax.VirtualMachine(tvm.compile(mod, target="llvm"), tvm.cpu())["main"](tvm.runtime.tensor(x.numpy()))
"""
    with started_kernel(tmp_path) as kernel:
        for is_training, verdict in ((False, "agrees"), (True, "differs")):
            kernel.check(traced.format(is_training))
            comparison = kernel.check("%tvmdebug compare").report.comparison
            assert (comparison.verdict, comparison.reference[:7]) == (verdict, "PyTorch")


STATEFUL = """
import copy, torch, tvm_nbdebug

class Stateful(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.norm = torch.nn.BatchNorm1d(2)
        for name in ("steps", "cache", "quiet", "fixed"):
            self.register_buffer(name, torch.ones(2))

    def forward(self, x):
        self.steps += 1
        self.cache[:1].add_(x[0, 0])
        with torch.no_grad():
            self.quiet.mul_(2)
        total = torch.zeros(2)
        total[0] += x.sum()
        return self.norm(x) + self.norm.running_mean * 2 + self.steps * 2 + self.cache * 2 + self.quiet * 2 + total + self.fixed.exp()

x = torch.randn(3, 2)
for is_functional in (False, True):
    net = Stateful()
    twin, program = copy.deepcopy(net), torch.export.export(net, (x,))
    folded = tvm_nbdebug.repair(program.run_decompositions({}) if is_functional else program, fold=True)
    assert net.steps.tolist() == [1, 1] and "aten.exp" not in str(folded.graph)
    module = folded.module()
    for _ in range(3):
        torch.testing.assert_close(module(x), twin(x))
"""


def test_folding_leaves_out_what_the_model_updates(tmp_path):
    with started_kernel(tmp_path) as kernel:
        kernel.check(STATEFUL)


CACHED = """%%tvmdebug
import torch, tvm
from tvm.relax.frontend.torch import from_exported_program

class Cached(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer("cache", torch.zeros(4))

    def forward(self, x):
        return {}(self.cache.add_(x) + 9)

x = torch.rand(4)
mod = from_exported_program(torch.export.export(Cached(), (x,)))
out = tvm.relax.VirtualMachine(tvm.compile(mod, target="llvm"), tvm.cpu())["main"](tvm.runtime.tensor(x.numpy()))
"""


def test_a_model_whose_state_tvm_drops_neither_agrees_nor_has_a_fix_that_matches(tmp_path):
    with started_kernel(tmp_path) as kernel:
        kernel.check(CACHED.format("torch.exp"))
        comparison = kernel.check("%tvmdebug compare").report.comparison
        assert (comparison.verdict, "updates `cache` in place" in comparison.summary) == ("unchecked", True)
        kernel.run(CACHED.format("torch.digamma"))
        fix = kernel.run("%tvmdebug investigate").report.hints[0].fix
        assert (fix.status, "Only the first call is right" in fix.caveat) == ("runs", True)


DECOMPOSED = """%%tvmdebug
import torch, tvm
from tvm.relax.frontend.torch import from_exported_program

class Net(torch.nn.Module):
    def forward(self, x):
        return torch.nn.functional.gelu(x * 3), torch.nn.functional.softplus(x), x.diff()

x = torch.linspace(-2, 2, 256).reshape(2, 128)
program = torch.export.export(Net(), (x,), dynamic_shapes=[{1: torch.export.Dim("length", min=3)}])
vm = tvm.relax.VirtualMachine(tvm.compile(from_exported_program(program), target="llvm"), tvm.cpu())
outputs = vm["main"](tvm.runtime.tensor(x.numpy()))
"""


def test_a_repair_that_decomposes_and_so_rounds_differently_has_not_failed(tmp_path):
    with started_kernel(tmp_path) as kernel:
        kernel.run(DECOMPOSED)
        fix = kernel.run("%tvmdebug investigate").report.hints[0].fix
        assert (fix.status in ("runs", "matches"), fix.stopgap) == (True, False)
