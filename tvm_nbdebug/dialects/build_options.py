"""The CMake flags behind the optional parts of TVM."""

import re

_OWN_FLAG = (
    "cudnn cublas cutlass thrust curand miopen rocblas hipblas nnpack dnnl mkl mps nccl coreml tflite "
    "llvm cuda opencl opengl vulkan metal rocm hexagon micro rpc"
)
#: A word in a backend's or function's name, and the CMake flag that builds it. The first that occurs wins.
FLAGS = {
    "cblas": "USE_BLAS",
    "contrib_random": "USE_RANDOM",
    "contrib_sort": "USE_SORT",
    "tensorrt": "USE_TENSORRT_RUNTIME",
    "clml": "USE_CLML_GRAPH_EXECUTOR",
    "arm_compute_lib": "USE_ARM_COMPUTE_LIB_GRAPH_EXECUTOR",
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
    return next((flag for word, flag in FLAGS.items() if f"_{word}_" in words), None)


def setting(flag: str) -> str:
    """The line of `config.cmake` that turns a flag on. `USE_BLAS` takes a library's name, and fails on ON."""
    return f"set({flag} {'openblas' if flag == 'USE_BLAS' else 'ON'})"
