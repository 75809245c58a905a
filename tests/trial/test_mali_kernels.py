"""The OpenCL kernels that the Mali tile fix generates compute the right convolution, on PoCL."""

import ast
import math
import re
import textwrap

import pytest

from tests.trial.helpers import MALI


@pytest.mark.system
@pytest.mark.relay
def test_the_repaired_kernels_match_numpy(kernel):
    import numpy as np
    import pyopencl as cl

    source, launches = repaired_kernels(kernel)
    random = np.random.default_rng(0)
    x, w = (random.uniform(-1, 1, shape).astype("float32") for shape in [(1, 12, 12, 8), (3, 3, 8, 16)])
    windows = np.lib.stride_tricks.sliding_window_view(np.pad(x, [(0, 0), (1, 1), (1, 1), (0, 0)]), (3, 3), (1, 2))
    expected = np.maximum(np.einsum("nhwcij,ijco->nhwo", windows, w), 0)

    (platform,) = [platform for platform in cl.get_platforms() if "Portable Computing Language" in platform.name]
    context = cl.Context(platform.get_devices()[:1])
    queue, program = cl.CommandQueue(context), cl.Program(context, source).build()
    signatures = {name: re.findall(r"(\w+)(?:,|$)", args) for name, args in re.findall(r"void (\w+)\((.*)\) {", source)}
    buffers = {name: cl.Buffer(context, cl.mem_flags.READ_WRITE, 1 << 20) for n in signatures.values() for name in n}
    cl.enqueue_copy(queue, buffers["p0"], x)
    cl.enqueue_copy(queue, buffers["p1"], w)
    threads = []
    for name, extents in sorted(launches.items()):
        local, groups = ([extents.get(f"{kind}.{axis}", 1) for axis in "xyz"] for kind in ("threadIdx", "blockIdx"))
        arguments = [buffers[parameter] for parameter in signatures[name]]
        cl.Kernel(program, name)(queue, [a * b for a, b in zip(local, groups, strict=True)], local, *arguments)
        threads.append(math.prod(local))
    actual = np.empty_like(expected, order="C")
    cl.enqueue_copy(queue, actual, buffers["T_relu"])

    np.testing.assert_allclose(actual, expected, atol=1e-4)
    assert 1 < max(threads) <= 256


def repaired_kernels(kernel):
    """The fix's OpenCL source, and each kernel's thread and block counts."""
    fix = kernel.run(f"%%tvmdebug\n{textwrap.dedent(MALI)}").report.hints[0].fix
    assert "Fitted" in fix.code
    kernel.check(
        """
        launches = {}

        @tvm.instrument.pass_instrument
        class Launches:
            def run_after_pass(self, module, info):
                for var, function in module.functions.items() if info.name == "tir.LowerDeviceKernelLaunch" else ():
                    def visit(node):
                        if getattr(node, "attr_key", None) == "thread_extent":
                            launches.setdefault(str(var.name_hint), {})[str(node.node.thread_tag)] = int(node.value)

                    tvm.tir.stmt_functor.post_order_visit(function.body, visit)
        """
    )
    kernel.check(
        f"with tvm.transform.PassContext(instruments=[Launches()]):\n{textwrap.indent(fix.code.removeprefix('%%tvmdebug'), '    ')}"
    )
    return ast.literal_eval(
        kernel.check("print((lib.get_lib().imported_modules[0].get_source(), launches))").stream("stdout")
    )
