"""A stand-in for a chip vendor's toolchain, whose errors no built-in hint knows. Tutorial 9 uses it."""

import tvm
from tvm import relay


@relay.transform.function_pass(opt_level=0, name="PackWeights")
def pack_weights(function, module, context):
    def check(expr):
        if isinstance(expr, relay.Call) and expr.op == relay.op.get("nn.dense"):
            rows = int(expr.checked_type.shape[-1])
            if rows % 8:
                raise RuntimeError(f"E4107 vpack {rows}/8")

    relay.analysis.post_order_visit(function, check)
    return function


def build(model):
    """Check that the model fits the chip, and build it for the simulator, which is this CPU."""
    packed = tvm.transform.Sequential([relay.transform.InferType(), pack_weights])(model)
    return relay.build(packed, target="llvm")
