"""Matrix products and convolutions, which are most of a model's arithmetic."""

import math
import re

from tvm_nbdebug.dialects.graph import Node


def is_product(label: str) -> bool:
    return bool(re.search("conv|dense|matmul", label))


def operations(node: Node, outputs: int | None = None) -> float | None:
    """The multiplications and additions of a product or a convolution. `outputs` stands in for a symbolic size."""
    if not is_product(node.label) or len(node.inputs) < 2 or not (weight := node.inputs[1].shape):
        return None
    is_transposed = "transpose" in node.label
    elements = size_of(node.inputs[0] if is_transposed else node) or outputs
    if layout := node.attributes.get("kernel_layout"):
        summed = [size for size, axis in zip(weight, layout, strict=False) if axis != "OI"[is_transposed]]
    else:
        data = node.inputs[0].shape or ("?",)
        summed = [data[-2] if node.attributes.get("transpose_a") else data[-1]]
    sizes = [size for size in summed if isinstance(size, int)]
    return 2.0 * elements * math.prod(sizes) if elements and sizes == summed else None


def size_of(node: Node) -> int | None:
    """Its elements. None if a size is symbolic."""
    sizes = [size for size in node.shape or () if isinstance(size, int)]
    return math.prod(sizes) if node.shape is not None and len(sizes) == len(node.shape) else None
