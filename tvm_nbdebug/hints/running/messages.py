"""Inputs that are not what a compiled function was built for."""

import re

from tvm_nbdebug.hints import Advice, Evidence, Match, need, row, rule, table, text_rule
from tvm_nbdebug.hints.phrases import code, quoted

_RECOMPILE = "Pass an input of that kind, or compile again for the one that you have."

table(
    "runtime-input-mismatch",
    row(
        "input-count",
        "The kernel takes $1 arguments",
        "A kernel returns nothing: allocate its outputs and pass them after the inputs, as in $2|its declaration|. To "
        "call a Relax model, go through `relax.VirtualMachine` instead.",
        r"num_args should be (\d+)",
        r"Expected (\d+) arguments when calling:\s+`([^`]{0,2000})",
    ),
    row(
        "input-count",
        "The model did not get all of its inputs, or got too many",
        "TVM said: $said Pass one value for each parameter. Weights that were not bound into the module are parameters "
        "too, and follow the data: `vm[name](x, *params)`.",
        r"Invoking function (\w+) (?:expects|requires) \d+(?: arguments \(([^)]{0,9000})\), but (\d+) arguments)?",
        r"No inputs set for stateful call of \w+|Input has not been set for function \w+",
        r"The number of provided parameters doesn't match the number of arguments",
    ),
    row(
        "input-name",
        "The model has no $w1 $2",
        "They count from 0, and there are $3.",
        r"< (input|output)(?:s|_nodes)_\.size\(\) \((\d+) vs\. (\d+)\)",
    ),
    row(
        "input-name",
        "The model has no input $1|of that name|",
        "Inputs keep the names that they had in the imported model, and bound weights are no longer inputs. "
        "`module.get_input_info()` lists them.",
        r"Could not find '([^']{0,200})' in (?:graph|model)'s inputs",
        r"(?<!\S)(\S{1,200}) is not a valid input name",
        r'cannot find "([^"]{0,200})" among input',
        r"'NoneType' object has no attribute 'copyfrom'",
    ),
    row(
        "tensor-check",
        "A tensor is not what the kernel expects",
        "The kernel said: $said Tensors that share a named size must agree on it, so look for one that was padded, "
        "sliced or converted apart from the others.",
        r"Root cause: \w+ mismatch",
        r"Tensor match failed|Check failed: (?:old_t|internal)->(?:shape|ndim|device|ctx)",
        r"input \w+ (?:shape|dtype|ndim|device_\w+|strides)\S{0,8} (?:mismatch, )?expected",
    ),
)


@text_rule(
    "kernel-argument",
    "runtime-input-mismatch",
    r"Argument (?P<what>\S+) has an unsatisfied constraint(?:: \(?(?P<wanted>\w+) ==)?",
    r"(?<!\S)(?P<what>\S{1,200}\.(?:ndim|dtype)) is expected to (?:equal|be) (?P<wanted>\w+)",
    r"(?<!\S)(?P<what>\S{1,200}\.strides): expected to be (?P<wanted>compact)",
    r"(?:Invalid|Mismatched) (?P<what>\w+\.\S+) on argument #\d+ when calling:\s+`[^`]{0,2000}`,\s+"
    r"expected (?P<wanted>.+)",
    r"Mismatched (?P<what>type on argument #\d+) when calling:\s+`[^`]{0,2000}`,\s+expected (?P<wanted>.+)",
    r"Expect (?P<what>arg\[\d+\]) to be (?P<wanted>\w+)",
    r"(?P<what>device_type) need to be (?P<wanted>\d+)",
)
def kernel_argument(evidence: Evidence, match: Match) -> Advice | None:
    """A compiled kernel got a tensor of another shape, dtype, device or memory layout than it was built for."""
    what, wanted = match["what"], match["wanted"]
    if "device" not in what and evidence.frame(r"graph_executor\.py:run$"):
        explanation = "The graph executor allocated that tensor itself, so the kernel and its operator disagree."
        return Advice(f"A kernel refuses `{what}`", explanation, fault="unknown", confidence="medium")
    if "device" in what:
        wanted = {"1": "cpu", "2": "cuda", "4": "opencl", "7": "vulkan", "8": "metal", "10": "rocm"}.get(wanted, wanted)
        remedy = "Allocate every tensor, and create the executor, on the device that the target names."
    elif "dtype" in what:
        remedy = "Convert the array with `astype`: NumPy makes `float64` and `int64` unless told otherwise."
    elif "strides" in what:
        remedy = "Copy the view into contiguous memory, with `np.ascontiguousarray` or `.contiguous()`."
    elif "arg" in what and "." not in what:
        remedy = "Pass TVM tensors for the kernel's buffers, in the order that it declares them."
    else:
        remedy = f"Check the order of the arguments; outputs are passed in too. {_RECOMPILE}"
    title = f"{code(what)} must be {code(wanted)}" if wanted else f"{code(what)} is not the compiled value"
    return Advice(title, f"The kernel checks each argument against what it was compiled for. {remedy}")


@text_rule(
    "model-input",
    "runtime-input-mismatch",
    r"ErrorContext\(fn=(\w+), loc=([^,]{1,40}), (?:param=([^,]{1,80}), )?"
    r"annotation=(.{1,400}?)\) +((?:match_cast|expect).+)",
)
def model_input(evidence: Evidence, match: Match) -> Advice | None:
    """A value in the Relax virtual machine does not match its annotation."""
    annotation, problem = match[4], match[5]
    sizes = evidence.search(r"input_shape\[i\] == \S+ \((\d+) vs\. (\d+)\)")
    axis = re.search(r"shape\[(\d+)\]", problem)
    found = f"Axis {axis[1]} is {sizes[1]}, not {sizes[2]}." if sizes and axis else f"TVM said: {quoted(problem)}"
    if "previous populated value" in problem:
        found += " An earlier argument has set that symbolic size, and every argument that shares it must agree."
    return Advice(
        f"{code(match[3] or match[2])} of {code(match[1])} must be {code(annotation)}", f"{found} {_RECOMPILE}"
    )


@rule("copy-size", "runtime-input-mismatch")
def copy_size(evidence: Evidence) -> Advice | None:
    """An array was copied into a tensor of another size, as `set_input` does."""
    if match := evidence.search(r"array shape do not match the shape of \w+ (\([^)]{0,200}\)) vs (\([^)]{0,200}\))"):
        return Advice(
            f"The array has shape {code(match[1])}, but the tensor has {code(match[2])}",
            f"Check for a missing batch axis, the image size, and NHWC against NCHW. {_RECOMPILE}",
        )
    need(evidence.search(r"CopyFromTo: The size (?:in bytes )?must exactly match|Copy(?:From|To)Bytes: size mismatch"))
    sizes = evidence.search(r"\w_size == \w+ \((\d{1,20}) vs\. (\d{1,20})\)")
    given, wanted = map(int, sizes.groups()) if sizes else (0, 0)
    causes = {2.0: "twice as large, as `float64` is against `float32`", 0.25: "a quarter, as `uint8` is of `float32`"}
    cause = causes.get(given / wanted) if wanted else None
    remedy = (
        f"The source is exactly {cause}: convert it with `astype`." if cause else "Compare their shapes and dtypes."
    )
    return Advice(
        f"{given} bytes were copied into a tensor of {wanted}" if sizes else "A copy's two sides differ in size",
        f"The input or weight does not have the shape or dtype that the model was compiled for. {remedy}",
    )
