"""Parts of TVM that this build was made without."""

import re

from tvm_nbdebug.hints import Advice, Evidence, need, rule, text_rule
from tvm_nbdebug.hints.phrases import code, listed
from tvm_nbdebug.hints.rules import Match

_OWN_FLAG = (
    "cudnn cublas cutlass thrust curand miopen rocblas hipblas nnpack dnnl mkl mps nccl coreml tflite clml "
    "arm_compute_lib llvm cuda opencl opengl vulkan metal rocm hexagon micro rpc"
)
#: A word in a backend's or function's name, and the CMake flag that builds it. The first that occurs wins.
_FLAGS = {
    "cblas": "USE_BLAS",
    "contrib_random": "USE_RANDOM",
    "contrib_sort": "USE_SORT",
    "tensorrt": "USE_TENSORRT_RUNTIME",
    "graph_executor_cuda_graph": "USE_GRAPH_EXECUTOR_CUDA_GRAPH",
    "graph_executor_debug": "USE_PROFILER",
    "graph_runtime_debug": "USE_GRAPH_RUNTIME_DEBUG",
    **{word: f"USE_{word.upper()}" for word in _OWN_FLAG.split()},
    **dict.fromkeys(("gpu", "ptx", "cubin"), "USE_CUDA"),
    **dict.fromkeys(("nvptx", "ll"), "USE_LLVM"),
    "cl": "USE_OPENCL",
}


def flag_for(name: str) -> str | None:
    """The CMake flag behind a backend, loader or global function, if it is an optional part of TVM."""
    # A fused kernel's name holds its operators' names, which say nothing about the build.
    if "fused" in name:
        return None
    words = re.sub(r"[\W_]+", "_", f"_{name.lower()}_")
    return next((flag for word, flag in _FLAGS.items() if f"_{word}_" in words), None)


@text_rule(
    "codegen-not-built",
    "backend-not-built",
    r"(?:target\.build\.|codegen\.build_)(\w+) is not enabled",
    r"Target (\w+)(?: [^\n]{0,200}?)? is not enabled",
    r"\b(CUDA|LLVM) is not (?:enabled|available)",
)
def codegen_not_built(evidence: Evidence, match: Match) -> Advice | None:
    """This TVM was built without the code generator that the target needs."""
    return Advice(
        f"This TVM has no {code(match[1].lower())} code generator",
        f"The target is valid, but its generator was left out of the build. {_rebuild(evidence, flag_for(match[1]))}",
        fault="environment",
    )


@text_rule("device-not-built", "backend-not-built", r"Device API (\w+) is not enabled")
def device_not_built(evidence: Evidence, match: Match) -> Advice | None:
    """This TVM runtime was built without the device's API, so it cannot allocate or run there."""
    return Advice(
        f"This TVM runtime cannot use {code(match[1])} devices",
        "Running needs the device's runtime, which a build can lack even when it generates code for it. "
        + _rebuild(evidence, flag_for(match[1])),
        fault="environment",
    )


@text_rule(
    "loader-not-built",
    "backend-not-built",
    r"Binary was created using \{?([\w.]+)\}? but a loader",
    r"loadbinary_(\w{1,40})\)? is not present",
    r"load_from_bytes\.([\w.]{1,60}) is not (?:enabled|registered)",
    r"(?:loadfile_|load_from_file\.)(ptx|cubin|cl|vulkan|metal|ll)\)",
)
def loader_not_built(evidence: Evidence, match: Match) -> Advice | None:
    """A compiled module holds code for a backend that the loading runtime was built without."""
    # The loaders of TVM's own formats are in every build of their age: see `module-format`.
    if re.search(r"Factory|Executable|metadata|const_loader", match[1]):
        return None
    return Advice(
        f"This runtime cannot load {code(match[1])} modules",
        "The model is fine, but the runtime that loads it, on the device or in the app, lacks that backend. "
        + _rebuild(evidence, flag_for(match[1])),
        fault="environment",
    )


@rule("feature-not-built", "backend-not-built")
def feature_not_built(evidence: Evidence) -> Advice | None:
    """A function of an optional library is not registered. This often shows as an `AttributeError` on `_ffi_api`."""
    match = evidence.search(
        r"Cannot find (?:global )?function '?([\w.]+)",
        r"module '[\w.]*(?:_ffi_api|codegen|_make)' has no attribute '(\w*llvm\w*)'",
        r"module '(tvm\.(?:rpc|micro))\.(?:_ffi_api|base)' has no attribute",
        r"has no attribute '(llvm_\w+)'|name '_(?:Connect|ServerLoop)' is not defined",
    )
    name = (match[1] or "rpc").rstrip(".") if match else ""
    told = evidence.search(r"(?:[Pp]lease|not built|Did you|Set) [^\n]{0,40}?\b(USE_[A-Z_]+)")
    flag = need(told[1] if told else flag_for(name))
    missing = f"{code(name)} is missing because that part" if name else "The call needs a part that"
    return Advice(
        f"This TVM was built without `{flag}`",
        f"{missing} was not compiled in. {_rebuild(evidence, flag)}",
        fault="environment",
    )


def _rebuild(evidence: Evidence, flag: str | None) -> str:
    setting = f"`set({flag} ON)`" if flag else "its `USE_*` flag on"
    enabled = [name for name, value in evidence.report.environment.items() if name in _FLAGS.values() and value == "ON"]
    has = f"This build has {listed(enabled)}." if enabled else "`tvm.__file__` shows which TVM Python imports."
    return f"Rebuild TVM with {setting} in `build/config.cmake`, or install a build that has it. {has}"
