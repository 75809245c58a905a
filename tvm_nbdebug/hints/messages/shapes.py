"""Shapes, ranks and layouts that do not agree."""

import re

from tvm_nbdebug.hints.messages.clues import failing_frame, in_operator, statement
from tvm_nbdebug.hints.messages.phrases import code, quoted
from tvm_nbdebug.hints.rules import Advice, Evidence, rule


@rule("broadcast", "shape-type-mismatch")
def broadcast(evidence: Evidence) -> Advice | None:
    """The operands of an elementwise operator have shapes that do not broadcast."""
    match = evidence.search(
        r"Incompatible broadcast type TensorType\((\[[^\]]{0,200}\]), \w+\) and TensorType\((\[[^\]]{0,200}\])",
        r"Incompatible broadcast dims: \S+ and \S+ in: (.{1,200}?) and (.+)",
        r"first input shape at dim \d+ is (\S+) and the second input shape at dim \d+ is (\S+), which are not broad",
    )
    if not match:
        return None
    return Advice(
        f"{'Shapes' if match[1][0] in '[(' else 'Sizes'} {code(match[1])} and {code(match[2])} do not broadcast"
        f"{in_operator(evidence)}",
        "Shapes are aligned from the last axis, and each pair of sizes must be equal or hold a 1. Reshape a "
        "per-channel operand so that its size lands on the channel axis. In an imported model, check the input shape "
        "that you gave and the opset: sizes that differ by one usually come from padding or rounding further up.",
    )


@rule("conv-channels", "shape-type-mismatch")
def conv_channels(evidence: Evidence) -> Advice | None:
    """A convolution's data and weight disagree on the number of input channels."""
    match = evidence.search(
        r"input channels \((?P<data>\w+)\) divided by groups \((?P<groups>\d+)\),\s+must match the input channels of "
        r"the weight `(?P<weight>\w+)`",
        r"data channel size is (?P<data>\S+) while the weight input channel size and number of groups are "
        r"(?P<weight>\S+) and (?P<groups>\d+)",
    )
    if not match:
        return None
    return Advice(
        f"The data has {code(match['data'])} channels, but the weight takes {code(match['weight'])}",
        f"The data's channels must equal the weight's input channels times `groups`, here {match['groups']}. Either "
        "the layer before produces another width, or `data_layout` and `kernel_layout` are not the order that the "
        "tensors are really in, such as NHWC data read as NCHW.",
    )


@rule("matmul-inner", "shape-type-mismatch")
def matmul_inner(evidence: Evidence) -> Advice | None:
    """The two sides of a matrix product disagree on the reduced axis."""
    match = evidence.search(
        r"reduction length of the operands.{0,200}?has shape R\.shape\((\[.{0,200}?\])\), while the RHS \S+ has shape "
        r"R\.shape\((\[[^\]]{0,200}\])",
        r"shapes of x and y is inconsistent, +x shape=(\[[^\]]{0,200}\]), y shape=(\[[^\]]{0,200}\])",
        r"input dimension doesn't match, +data shape=(\[[^\]]{0,200}\]), weight shape=(\[[^\]]{0,200}\])",
    )
    if not match:
        return None
    return Advice(
        f"{code(match[1])} cannot be multiplied by {code(match[2])}",
        "`matmul` takes (M, K) and (K, N), while `dense`, `linear` and Relay's `batch_matmul` take the second operand "
        "transposed, as (N, K). Transpose the weight, or correct the width of the layer or flatten before it.",
    )


@rule("reshape-size", "shape-type-mismatch")
def reshape_size(evidence: Evidence) -> Advice | None:
    """A reshape would change the number of elements."""
    match = evidence.search(
        r"Input tensor shape(\(.{0,200}?\)) and reshaped shape(\([^)]{0,200}\))",
        r"old shape is R\.shape\((\[.{0,200}?\])\), with product \S+ "
        r"while the new shape is R\.shape\((\[[^\]]{0,200}\])",
    )
    if not match:
        return None
    return Advice(
        f"{code(match[1])} cannot be reshaped to {code(match[2])}",
        "The two shapes hold different numbers of elements. Use -1 for the axis that should follow the input. An "
        "exported model often has its batch or image size fixed in a reshape, so give it that same size.",
    )


@rule("wrong-rank", "shape-type-mismatch")
def wrong_rank(evidence: Evidence) -> Advice | None:
    """An operator got a tensor with another number of axes than its layout has."""
    match = evidence.search(
        r"Input shape size (?P<got>\d+) mismatch with the expected shape size (?P<wanted>\d+)",
        r"src_shape\.size\(\) == src_axis\.size\(\) \((?P<got>\d+) vs\. (?P<wanted>\d+)\)",
        r"requires the input to be (?P<wanted>\d+)-dim tensor\. However, the given input has ndim (?P<got>\d+)",
        r"axes has (?P<wanted>\d+) elements, but data\.ndim = (?P<got>\d+)",
        r"tensor ndim is (?P<got>\d+) while the given number of axes is (?P<wanted>\d+)",
        r"perm attribute \((?P<wanted>\d+)\) must equal the number of input tensor dimensions \((?P<got>\d+)",
    )
    if not match and re.search(r"\.shape\b", statement(failing_frame(evidence, r"topi/|relay/op/"))):
        match = evidence.search(r"values to unpack \(expected (?P<wanted>\d+)(?:, got (?P<got>\d+))?\)")
    if not match:
        return None
    cause = (
        "A tensor with no axes is usually an input whose shape was never given. Declare it with its full shape, or "
        "pass the shape to the importer under the input's exact name."
        if match["got"] == "0"
        else "Check for a missing or extra batch axis, and that the layout or axis list is meant for this tensor."
    )
    got = match["got"] or "extra"
    return Advice(f"A tensor has {got} axes where {match['wanted']} are needed{in_operator(evidence)}", cause)


@rule("axis-out-of-range", "shape-type-mismatch")
def axis_out_of_range(evidence: Evidence) -> Advice | None:
    """An `axis` argument names an axis that the tensor does not have."""
    match = evidence.search(
        r"the input axis -?\d+ is out of range.+",
        r"Axis out of bounds.+",
        r"only accepts `axis` in \[.+",
        r"Wrong axis \(.+",
    )
    if not match:
        return None
    return Advice(
        f"The axis is out of range{in_operator(evidence)}",
        f"TVM said: {quoted(match[0])} A tensor with n axes takes -n to n - 1. A reduction without `keepdims`, a "
        "`squeeze` or a flatten before this operator may have removed the axis.",
    )


@rule("negative-shape", "shape-type-mismatch")
def negative_shape(evidence: Evidence) -> Advice | None:
    """A tensor has a negative size, usually because a window is larger than its input."""
    if not (match := evidence.search(r"tensor with negative shape ?(-\d+)")):
        return None
    return Advice(
        f"A tensor has the size {match[1]}",
        "A convolution's kernel or a `pool_size` is larger than its input, which type inference lets through: use a "
        "larger input, padding, or `global_avg_pool2d`. A -1 in an input's shape does the same, since it does not "
        "mean a dynamic size here: give the real one.",
    )
