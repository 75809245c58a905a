"""Mismatches that the message names."""

import re

from tvm_nbdebug.hints import Advice, Evidence, Match, need, row, rule, table, text_rule
from tvm_nbdebug.hints.clues import failing_frame, in_operator, statement
from tvm_nbdebug.hints.phrases import code

table(
    "shape-type-mismatch",
    row(
        "matmul-inner",
        "$1 cannot be multiplied by $2",
        "`matmul` takes (M, K) and (K, N), while `dense`, `linear` and Relay's `batch_matmul` take the second operand "
        "transposed, as (N, K). Transpose the weight, or correct the width of the layer or flatten before it.",
        r"reduction length of the operands.{0,200}?has shape R\.shape\((\[.{0,200}?\])\), while the RHS \S+ "
        r"has shape R\.shape\((\[[^\]]{0,200}\])",
        r"shapes of x and y is inconsistent, +x shape=(\[[^\]]{0,200}\]), y shape=(\[[^\]]{0,200}\])",
        r"input dimension doesn't match, +data shape=(\[[^\]]{0,200}\]), weight shape=(\[[^\]]{0,200}\])",
    ),
    row(
        "reshape-size",
        "$1 cannot be reshaped to $2",
        "The two shapes hold different numbers of elements. Use -1 for the axis that should follow the input. An "
        "exported model often has its batch or image size fixed in a reshape, so give it that same size.",
        r"Input tensor shape(\(.{0,200}?\)) and reshaped shape(\([^)]{0,200}\))",
        r"old shape is R\.shape\((\[.{0,200}?\])\), with product \S+ "
        r"while the new shape is R\.shape\((\[[^\]]{0,200}\])",
    ),
    row(
        "axis-out-of-range",
        "The axis is out of range$operator",
        "TVM said: $said A tensor with n axes takes -n to n - 1. A reduction without `keepdims`, a `squeeze` or a "
        "flatten before this operator may have removed the axis.",
        r"the input axis -?\d+ is out of range.+",
        r"Axis out of bounds.+",
        r"only accepts `axis` in \[.+",
        r"Wrong axis \(.+",
    ),
    row(
        "broadcast",
        "Sizes $1 and $2 do not broadcast$operator",
        "Shapes are aligned from the last axis, and each pair of sizes must be equal or hold a 1. Reshape a "
        "per-channel operand so that its size lands on the channel axis. In an imported model, check the input shape "
        "that you gave and the opset: sizes that differ by one usually come from padding or rounding further up.",
        r"Incompatible broadcast type TensorType\((\[[^\]]{0,200}\]), \w+\) and TensorType\((\[[^\]]{0,200}\])",
        r"Incompatible broadcast dims: \S+ and \S+ in: (.{1,200}?) and (.+)",
        r"first input shape at dim \d+ is (\S+) and the second input shape at dim \d+ is (\S+), which are not broad",
    ),
    row(
        "index-count",
        "A tensor with $1|several| axes got $2|another number of| indices",
        "Give one index for each axis: there is no slicing or broadcasting inside a kernel.",
        r"Need to provide (\d+) index in tensor(?: slice| but (\d+))",
        r"is (\d+)-dimensional, cannot be indexed with the (\d+)-dimensional",
        r"(?:Tensor|Buffer)Region is not a primitive operand",
    ),
    row(
        "negative-shape",
        "A tensor has the size $w1",
        "A convolution's kernel or a `pool_size` is larger than its input, which type inference lets through: use a "
        "larger input, padding, or `global_avg_pool2d`. A -1 in an input's shape does the same, since it does not mean "
        "a dynamic size here: give the real one.",
        r"tensor with negative shape ?(-\d+)",
    ),
)


@text_rule(
    "conv-channels",
    "shape-type-mismatch",
    r"input channels \((?P<data>\w+)\) divided by groups \((?P<groups>\d+)\),\s+must match the input channels of "
    r"the weight `(?P<weight>\w+)`",
    r"data channel size is (?P<data>\S+) while the weight input channel size and number of groups are "
    r"(?P<weight>\S+) and (?P<groups>\d+)",
)
def conv_channels(_: Evidence, match: Match) -> Advice | None:
    """A convolution's data and weight disagree on the number of input channels."""
    return Advice(
        f"The data has {code(match['data'])} channels, but the weight takes {code(match['weight'])}",
        f"The data's channels must equal the weight's input channels times `groups`, here {match['groups']}. Either "
        "the layer before produces another width, or `data_layout` and `kernel_layout` are not the order that the "
        "tensors are really in, such as NHWC data read as NCHW.",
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
    match = need(match)
    cause = (
        "A tensor with no axes is usually an input whose shape was never given. Declare it with its full shape, or "
        "pass the shape to the importer under the input's exact name."
        if match["got"] == "0"
        else "Check for a missing or extra batch axis, and that the layout or axis list is meant for this tensor."
    )
    got = match["got"] or "extra"
    return Advice(f"A tensor has {got} axes where {match['wanted']} are needed{in_operator(evidence)}", cause)
