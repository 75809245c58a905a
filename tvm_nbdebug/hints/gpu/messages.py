"""What TVM and the GPU's driver say of a kernel."""

import re

from tvm_nbdebug.dialects.devices import ILLEGAL_ADDRESS
from tvm_nbdebug.hints import Advice, Evidence, Match, need, row, rule, table, text_rule, unless
from tvm_nbdebug.hints.clues import line_of, user_statement
from tvm_nbdebug.hints.phrases import code, listed, quoted

_BIND = (
    'Split a loop and `bind` its parts to "blockIdx.x" and "threadIdx.x" (through `te.thread_axis` in a TE schedule), '
    "in every stage. For a Relax module, apply `DefaultGPUSchedule` or DLight's `ApplyDefaultSchedule` inside "
    "`with target:`."
)
_RESOURCES = (
    r"OUT_OF_RESOURCES|INVALID_WORK_(?:GROUP|ITEM)_SIZE|too many resources requested|uses too much shared data"
    r"|Failed to set the allowed dynamic shared memory size to \d+|GPU constraint\(s\) violated"
    r"|Allocation exceed bound of memory tag|memory allocation limit has been exceeded"
    r"|is greater than the allowed maximum|exceeds the (?:maximum|limit)\w* (?:of |number of )?(?:shared|thread)"
    r"|bytes of shared memory, (?:but|which)"
)
_MEMORY = (
    r"[Oo]ut of memory|OUT_OF_(?:DEVICE_|HOST_)?MEMORY|MEM_OBJECT_ALLOCATION_FAILURE|std: ?:bad_alloc|OutOfMemory"
    r"|Failed to allocate \d+ bytes|Insufficient GPU memory|CL_INVALID_BUFFER_SIZE"
)
#: A driver's error, and what it usually means. The first that fits wins.
_DRIVER_ERRORS = {
    r"CL_INVALID_IMAGE_SIZE": "A texture is larger than the device allows. Lower the target's `texture_spatial_limit`.",
    r"CL_INVALID_CONTEXT": "The OpenCL context is gone, or another's: a fork cannot use its parent's, so use `spawn`.",
    r"no kernel image|CUDA_ERROR_(?:NO_BINARY|INVALID_(?:PTX|IMAGE|SOURCE))|NoBinaryForGpu|SharedObjectInitFailed": (
        "The kernel was compiled for another GPU architecture, or with more shared memory than this one has. Set the "
        "target's `arch` (`mcpu` for ROCm) to this GPU's, and compile again."
    ),
    r"^CUDA.*(?:UNSUPPORTED_PTX_VERSION|driver version is insufficient|forward compatibility|unsupported toolchain)": (
        "The CUDA toolkit is newer than the driver. Update the driver, or compile with a toolkit no newer than the "
        "version that `nvidia-smi` shows."
    ),
    r"^(?:CU|cu).*(?:NOT_INITIALIZED|initialization error|INVALID_CONTEXT|DEINITIALIZED)": (
        "CUDA is not usable in this process or thread. That happens after a fork of a process that had used the GPU "
        "(start workers with `spawn`), when the inputs are not on the GPU, or when `nvidia-smi` itself fails."
    ),
    r"(?i)no cuda-capable|NO_DEVICE|No OpenCL|invalid device (?:id|ordinal)|NOT_FOUND_KHR|INCOMPATIBLE_DRIVER": (
        "The driver sees no such device. Check that the vendor's own tool lists it, the device's index, and that a "
        "container or a `*_VISIBLE_DEVICES` variable does not hide it."
    ),
    ILLEGAL_ADDRESS: (
        "A kernel faulted, and maybe an earlier one than this call. Check index inputs and buffer sizes. This "
        "process's GPU context is lost, so all that uses the GPU here will fail until it is restarted. Investigate "
        "works in a fresh process, and checks the memory of your own kernels."
    ),
    r"OpenCL build error|BUILD_PROGRAM_FAILURE": (
        "The device's own compiler rejected the kernel, and its log follows the message. Check that the device has "
        "the extensions that the model's dtypes need, such as `cl_khr_fp16`."
    ),
}


table(
    "gpu-runtime",
    row(
        "no-gpu-found",
        "TVM sees no GPU",
        "The error: $said Run `tvm.cuda().exist`, or the same for your kind of device. If it is false while the "
        "vendor's own tool lists the GPU, this TVM was built without that runtime. To compile for another machine, "
        "name the target and its `arch` in full.",
        r"Cannot detect local \w+ GPU|is not found on your local environment|No available device detected",
        r"No CUDA or HIP[\w ]{0,20} available|Cannot detect device `",
        fault="environment",
        confidence="medium",
    ),
)
table(
    "gpu-unbound",
    row(
        "no-device-module",
        "The build made no GPU kernel",
        f"Only loops bound to threads become device code, and a CPU target has none at all. {_BIND}",
        r"^IndexError",
        when=lambda evidence: re.search(r"\.import(?:s|ed_modules)\[", user_statement(evidence)),
        confidence="medium",
    ),
)
table(
    "device-resource-limit",
    row(
        "cache-full",
        "The attention cache is full",
        "Its capacity is fixed when it is created, and all live sequences share it. Remove finished sequences, send "
        "fewer or shorter ones at once, or create it with a larger total sequence length.",
        r"The KV cache is full",
    ),
)


@text_rule(
    "unbound-kernel",
    "gpu-unbound",
    r"Did you forget to bind|is directly accessed by host memory|Direct host side access to device memory",
    r"Memory verification failed",
)
def unbound_kernel(evidence: Evidence, _: Match) -> Advice | None:
    """A function built for a GPU has loops that are not bound to GPU threads."""
    buffers = listed(re.findall(r"Variable `([^`]{1,80})` is directly accessed", evidence.text))
    return Advice(
        "The GPU kernel has no thread binding",
        f"Code outside any bound loop runs on the host, which cannot touch {buffers or 'GPU memory'}. {_BIND}",
    )


@text_rule("out-of-memory", "device-resource-limit", _MEMORY)
def out_of_memory(evidence: Evidence, match: Match) -> Advice | None:
    """The device, the host or a fixed workspace could not provide the memory asked for."""
    size = evidence.search(r"allocate (\d{1,20}) bytes")
    amount = f"{int(size[1]) / 2**20:,.1f} MiB" if size else "memory"
    if evidence.frame(r"WorkspaceMemoryResource|thrust"):
        return Advice(
            f"Thrust's workspace cannot provide {amount}",
            "The workspace is sized when the model is compiled, so free GPU memory does not help. Sort fewer elements "
            "at once, with a smaller batch, or compile again with a larger workspace.",
            fault="tvm",
        )
    return Advice(
        f"Could not allocate {amount}",
        f"The allocator said: {quoted(match[0])} Check that no shape is larger than you meant. Then use a smaller "
        "batch, context length or dtype, and free what other processes and earlier cells hold.",
        fault="environment",
    )


@rule("kernel-too-large", "device-resource-limit")
def kernel_too_large(evidence: Evidence) -> Advice | None:
    """A kernel asks for more threads, registers or shared memory than one block can have."""
    block = evidence.search(r"block=\((\d{1,9}),(\d{1,9}),(\d{1,9})\)")
    threads = int(block[1]) * int(block[2]) * int(block[3]) if block else 0
    match = evidence.search(r"Used \w+ [\w ]{1,40}\(\d+\) is greater than the allowed maximum", _RESOURCES)
    need(match or threads > 1024)
    said = f"The error: {quoted(line_of(match))}" if match else "A GPU allows at most 1024 threads in a block."
    return Advice(
        f"A block of {threads} threads is too much for the device" if threads else "The kernel exceeds a device limit",
        f"{said} Use smaller tiles or fewer threads for each block. For TVM's own schedules, set the target's "
        "`max_num_threads` and `max_shared_memory_per_block` to the device's, and drop records tuned on another GPU.",
    )


@text_rule(
    "driver-error",
    "gpu-runtime",
    r"\b(?:CUDA_ERROR|VK_ERROR|CUBLAS_STATUS|CUDNN_STATUS)_(?!SUCCESS)[A-Z_]+|\bhipError[A-Z]\w+",
    r"OpenCL Error, code=-?\d+:? ?\w*|OpenCL build error|No OpenCL device|Invalid device id -?\d+",
    r"Fail to compile metal (?:source|lib)",
    r"(?:CUDA(?: Runtime Error)?|ROCM HIP|Vulkan Error|cuDNN): [a-zA-Z].+",
)
def driver_error(evidence: Evidence, match: Match) -> Advice | None:
    """The GPU driver refused a module or a launch. The hint says what its error code usually means."""
    need(unless("out-of-memory", "kernel-too-large")(evidence))
    meaning = next((text for pattern, text in _DRIVER_ERRORS.items() if re.search(pattern, match[0])), None)
    return Advice(
        f"The GPU driver reported {code(match[0])}",
        meaning or "Check that the target describes this GPU, and that every tensor is on it and has no empty axis.",
        fault="environment",
        confidence="high" if meaning else "medium",
    )
