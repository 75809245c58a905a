"""Python packages that are missing, or too new for this TVM."""

from tvm_nbdebug.hints.messages.phrases import code
from tvm_nbdebug.hints.rules import Advice, Evidence, rule


@rule("onnx-too-new", "version-skew")
def onnx_too_new(evidence: Evidence) -> Advice | None:
    """This TVM's ONNX importer needs `onnx.mapping`, which onnx 1.19 removed."""
    if not evidence.search(
        r"No module named 'onnx\.mapping'|module 'onnx' has no attribute 'mapping'|import name 'mapping' from 'onnx'"
    ):
        return None
    return Advice(
        "The installed onnx is too new for this TVM",
        "onnx is installed, whatever TVM's message suggests, but 1.19 removed `onnx.mapping`. "
        'Run `pip install "onnx<1.19"` and restart the kernel.',
        fault="environment",
    )


@rule("numpy-too-new", "version-skew")
def numpy_too_new(evidence: Evidence) -> Advice | None:
    """This TVM uses a NumPy alias that the installed NumPy has removed."""
    match = evidence.search(r"`np\.(\w+)` was removed in the NumPy 2", r"module 'numpy' has no attribute '(\w+)'")
    if not (match and evidence.frame(r"(?:^|/)tvm/") and evidence.report.layer != "user"):
        return None
    limit = "1.24" if match[1] in ("int", "float", "bool", "object", "str") else "2"
    return Advice(
        "The installed NumPy is too new for this TVM",
        f'TVM uses {code("np." + match[1])}, which NumPy removed. Run `pip install "numpy<{limit}"`, or update TVM.',
        fault="environment",
    )


@rule("numpy-scalar-as-tensor", "version-skew")
def numpy_scalar_as_tensor(evidence: Evidence) -> Advice | None:
    """From NumPy 2.6 a scalar looks like a tensor to tvm-ffi, so TVM's own arithmetic on sizes fails."""
    if not evidence.search(r"calling: `\w+\._Op\w+\(.{0,200}but got `ffi\.Tensor`") or not evidence.frame(r"/topi/"):
        return None
    return Advice(
        "TVM took one of its own NumPy scalars for a tensor",
        'NumPy 2.6 lets scalars be exported as tensors, which this TVM does not expect. Run `pip install "numpy<2.6"`.',
        fault="environment",
    )


@rule("package-missing", "library-load")
def package_missing(evidence: Evidence) -> Advice | None:
    """A part of TVM needs a Python package that TVM does not install, such as an importer's framework."""
    match = evidence.search(r"No module named '(?!xgboost|tvm|topi|nnvm|vta)(\w+)'")
    if not (match and evidence.frame(r"/tvm/\w+/") and evidence.report.layer != "user"):
        return None
    return Advice(
        f"This part of TVM needs the package {code(match[1])}",
        "TVM does not install the frameworks that it imports from, nor the packages behind RPC and tuning. Install it "
        "in the environment that runs TVM.",
        fault="environment",
    )
