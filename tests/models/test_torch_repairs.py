"""Each repair of an exported program, and each pair of them, keeps the results at every size that it allows."""

import itertools

import pytest

from tests.kernel import started_kernel

pytestmark = pytest.mark.torch

SETUP = """
import numpy as np, torch, tvm, tvm_nbdebug
from tvm.relax.frontend.torch import from_exported_program

def unaligned(*shape):
    return torch.nn.Parameter(torch.rand(np.prod(shape) + 4).bfloat16()[4:].view(shape))

def exported(net, x, is_dynamic=True):
    return torch.export.export(net, (x,), dynamic_shapes=[{1: torch.export.Dim("n", min=2, max=16)}] if is_dynamic else None)

def built(program):
    vm = tvm.relax.VirtualMachine(tvm.compile(from_exported_program(program), target="llvm"), tvm.cpu())
    return lambda x: torch.from_dlpack(vm["main"](tvm.runtime.tensor(x.numpy()))[0])

class Segments(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.gain = unaligned(1)

    def forward(self, x):
        starts = (torch.diff(x, prepend=x[:, :1] - 1) > 0).cumsum(-1)
        return starts * self.gain.float() + x[:, :2].flip(1).sum() + torch.ones(3).exp().sum()

net, x = Segments(), torch.randn(1, 6)
programs = {False: exported(net, x, False), True: exported(net, x)}
"""
REPAIRS = [
    {"shapes": {"x": (1, 6)}},
    {"fold": True},
    {"keep_types": True},
    {"align": True},
    {"expand": ["diff"]},
    {"unify": ["mul"]},
    {"widen": ["cumsum"]},
    {"tabulate": ["flip"]},
    {"outside": ["cumsum"]},
]


@pytest.fixture(scope="module")
def torch_kernel(tmp_path_factory):
    with started_kernel(tmp_path_factory.mktemp("torch")) as kernel:
        kernel.check(SETUP)
        yield kernel


@pytest.mark.parametrize("is_dynamic", [False, True])
def test_each_repair_and_each_pair_keeps_the_results(torch_kernel, is_dynamic):
    for one, other in itertools.combinations_with_replacement(REPAIRS, 2):
        repairs = one | other
        lengths = [6, 3] if is_dynamic and "shapes" not in repairs else [6]
        torch_kernel.check(
            f"repaired = tvm_nbdebug.repair(programs[{is_dynamic}], **{repairs})\n"
            f"assert ('run_in_pytorch' in str(repaired.graph)) == {'outside' in repairs}, {repairs}\n"
            f"for n in {lengths}: torch.testing.assert_close(repaired.module()(x[:, :n]), net(x[:, :n]), msg={str(repairs)!r})"
        )


@pytest.mark.parametrize(
    ("repairs", "lengths"),
    [
        ("keep_types=True, widen=['cumsum'], tabulate=['flip']", [6, 3]),
        ("outside=['diff', 'cumsum']", [6, 3]),
        ("shapes={'x': (1, 6)}, fold=True, widen=['cumsum']", [6]),
    ],
)
def test_tvm_runs_a_repaired_dynamic_program(torch_kernel, repairs, lengths):
    torch_kernel.check(
        f"run = built(tvm_nbdebug.repair(programs[True], align=True, {repairs}))\n"
        f"for n in {lengths}: torch.testing.assert_close(run(x[:, :n]), net(x[:, :n]))"
    )


def test_unaligned_weights_are_named_though_another_error_hides_them(torch_kernel):
    report = torch_kernel.run("%%tvmdebug\nfrom_exported_program(programs[False])").report
    assert [hint.id for hint in report.hints] == ["weights-unaligned"]


DECODER = """
class Decoder(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.words, self.places, self.mix = unaligned(10, 4), unaligned(20, 4), unaligned(4, 4)

    def forward(self, ids):
        h = torch.nn.functional.embedding(ids, self.words) + self.places[: ids.shape[1]]
        return torch.cat([h @ self.mix, h], -1).float()

decoder, ids = Decoder(), torch.tensor([[1, 2, 3, 7, 5]])
program = exported(decoder, ids)
"""


def test_a_checkpoint_in_bfloat16_with_a_dynamic_length_is_repaired_at_every_length(torch_kernel):
    torch_kernel.check(DECODER)
    assert torch_kernel.run(
        "%%tvmdebug\nvm = tvm.relax.VirtualMachine(tvm.compile(from_exported_program(program), target='llvm'), tvm.cpu())\n"
        "out = vm['main'](tvm.runtime.tensor(ids.numpy()))[0].numpy()"
    ).report
    report = torch_kernel.run("%tvmdebug investigate --timeout 900").report
    fix = report.hints[0].fix
    assert (fix.status, fix.stopgap) == ("matches", False), report.experiments
    assert "keep_types=True, align=True" in fix.code
    assert "shapes=" not in fix.code
    torch_kernel.check("ids = ids[:, :3]")
    torch_kernel.check(f"{fix.code}\nnp.testing.assert_allclose(out, decoder(ids).detach(), rtol=2e-2)")


def test_a_size_that_is_the_larger_of_two_is_settled_by_the_exported_range(torch_kernel):
    torch_kernel.check("""
        class Biased(torch.nn.Module):
            def forward(self, x):
                return x + torch.arange(64.0)[None, max(0, 64 - x.shape[1]) :]

        run = built(tvm_nbdebug.repair(exported(Biased(), x), keep_types=True))
        for n in (6, 3):
            torch.testing.assert_close(run(x[:, :n]), Biased()(x[:, :n]))
    """)


def test_a_random_node_stays_random_outside_tvm(torch_kernel):
    torch_kernel.check("""
        from tvm_nbdebug.dialects.model import open_model

        class Noisy(torch.nn.Module):
            def forward(self, x):
                return x + torch.randn_like(x)

        for keep_types in (False, True):
            repaired = tvm_nbdebug.repair(exported(Noisy(), x), outside=["randn_like"], keep_types=keep_types)
            assert any(part.is_random for part in open_model(repaired).parts)
    """)
