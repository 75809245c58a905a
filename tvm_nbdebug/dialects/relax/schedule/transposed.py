"""Computes a strided transposed convolution as an ordinary one, with an output channel for each phase of the stride.

TVM spreads the input out with zeros and multiplies by them all, which no schedule of its loops can avoid.
"""

import math
from typing import Any

from tvm import relax, te, tirx
from tvm.relax import op

#: For each operator, the ordinary one, and the spatial axes in its usual layout.
_ORDINARY = {"relax.nn.conv1d_transpose": (op.nn.conv1d, "W"), "relax.nn.conv2d_transpose": (op.nn.conv2d, "HW")}


def with_ordinary_convolutions(module: Any) -> Any:
    """The module, with the transposed convolutions that this suits rewritten."""
    return relax.transform.LegalizeOps(dict.fromkeys(_ORDINARY, _without_zeros))(module)


def _without_zeros(builder: Any, call: Any) -> Any:
    """What gives the same result with less work, or else the call itself."""
    (convolve, axes), attrs, (data, weight) = _ORDINARY[call.op.name], call.attrs, call.args
    shapes: list[Any] = [getattr(value.ty.shape, "values", None) for value in (weight, call)]
    layouts = [attrs.data_layout, attrs.out_layout, attrs.kernel_layout]
    if (
        None in shapes
        or not all(isinstance(size, tirx.IntImm) for size in shapes[0])
        or layouts != [f"NC{axes}", f"NC{axes}", f"IO{axes}"]
        or {int(attrs.groups), *map(int, attrs.dilation)} != {1}
        or max(strides := [*map(int, attrs.strides)]) == 1
        or min(map(int, attrs.padding)) < 0
    ):
        return call
    (inputs, outputs, *window), (batch, _, *sizes) = map(int, shapes[0]), shapes[1]
    taps = [math.ceil(size / stride) for size, stride in zip(window, strides, strict=True)]
    places = range(2, 2 + len(axes))
    extra = [n * stride - size for n, stride, size in zip(taps, strides, window, strict=True)]
    weight = op.nn.pad(weight, [0, 0, 0, 0, *_interleaved([0] * len(axes), extra)])
    weight = op.reshape(weight, [inputs, outputs, *_interleaved(taps, strides)])
    tap_axes = range(2, 2 + 2 * len(axes), 2)
    weight = op.permute_dims(weight, [1, *(axis + 1 for axis in tap_axes), 0, *tap_axes])
    weight = op.reshape(weight, [outputs * math.prod(strides), inputs, *taps])
    for axis in places:
        weight = op.flip(weight, axis)
    # One more place at the end holds what `output_padding` adds.
    after = [n - 1 + bool(int(more)) for n, more in zip(taps, attrs.output_padding, strict=True)]
    phases = convolve(data, weight, padding=[*(n - 1 for n in taps), *after], out_dtype=str(call.ty.dtype))
    starts = [*map(int, attrs.padding)][: len(axes)]

    def gathered(phases: Any) -> Any:
        def element(n: Any, channel: Any, *indices: Any) -> Any:
            moved = [index + start for index, start in zip(indices, starts, strict=True)]
            for index, stride in zip(moved, strides, strict=True):
                channel = channel * stride + index % stride
            return phases(n, channel, *(index // stride for index, stride in zip(moved, strides, strict=True)))

        return te.compute([batch, outputs, *sizes], element, "interleave")

    return builder.call_te(gathered, builder.emit(phases), primfunc_name_hint="interleave")


def _interleaved(first: list[int], second: list[int]) -> list[int]:
    return [number for pair in zip(first, second, strict=True) for number in pair]
