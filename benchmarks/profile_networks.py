"""Profile's fix for ResNet-18 and MiniLM, against ONNX Runtime. It needs current TVM and a download."""

from typing import Any

import numpy as np
import onnx
from huggingface_hub import hf_hub_download

from benchmarks.profile import Figure, figures_for, parsed

_SECONDS, _TOKENS = 300, 128


def measure() -> list[Figure]:
    ids = np.random.default_rng(0).integers(1000, 9000, (1, _TOKENS))
    feed = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
    minilm = onnx.load(hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx"))
    models = {"ResNet-18": _resnet(), "MiniLM": (minilm, feed)}
    return [
        row for name, given in models.items() for row in figures_for(name, *given, most=3, gain=10, timeout=_SECONDS)
    ]


def _resnet() -> tuple[Any, dict[str, Any]]:
    """With seeded weights, and its batch norms folded into biases as an export leaves them."""
    nodes: list[str] = []
    weights: dict[str, tuple[int, ...]] = {"classes": (1000, 512)}

    def add(call: str) -> str:
        nodes.append(f"v{len(nodes)} = {call}")
        return f"v{len(nodes) - 1}"

    def convolve(value: str, inputs: int, outputs: int, size: int, stride: int) -> str:
        name = f"w{len(nodes)}"
        weights.update({name: (outputs, inputs, size, size), f"{name}b": (outputs,)})
        return add(f"Conv<pads={[size // 2] * 4}, strides={[stride] * 2}>({value}, {name}, {name}b)")

    value, inputs = add(f"Relu({convolve('x', 3, 64, 7, 2)})"), 64
    value = add(f"MaxPool<kernel_shape=[3, 3], strides=[2, 2], pads=[1, 1, 1, 1]>({value})")
    for outputs in (64, 64, 128, 128, 256, 256, 512, 512):
        stride = outputs // inputs
        inner = convolve(add(f"Relu({convolve(value, inputs, outputs, 3, stride)})"), outputs, outputs, 3, 1)
        shortcut = value if stride == 1 else convolve(value, inputs, outputs, 1, stride)
        value, inputs = add(f"Relu({add(f'Add({inner}, {shortcut})')})"), outputs
    pooled = add(f"Flatten({add(f'GlobalAveragePool({value})')})")
    return parsed((1, 3, 224, 224), " ".join([*nodes, f"y = Gemm<transB=1>({pooled}, classes)"]), weights)
