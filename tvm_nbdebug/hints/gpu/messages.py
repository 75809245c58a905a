"""What TVM and the GPU's driver say of a kernel."""

import re

from tvm_nbdebug.hints import Advice, Evidence, need, rule, text_rule
from tvm_nbdebug.hints.clues import error_type, line_of, message, raised_in, user_statement
from tvm_nbdebug.hints.phrases import code, listed, quoted
from tvm_nbdebug.hints.rows import Row, table
from tvm_nbdebug.hints.rules import Match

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
    r"NO_BINARY_FOR_GPU|no kernel image|INVALID_(?:PTX|IMAGE|SOURCE)|NoBinaryForGpu|SharedObjectInitFailed": (
        "The kernel was compiled for another GPU architecture, or with more shared memory than this one has. Set the "
        "target's `arch` (`mcpu` for ROCm) to this GPU's, and compile again."
    ),
    r"UNSUPPORTED_PTX_VERSION|driver version is insufficient|forward compatibility|unsupported toolchain": (
        "The CUDA toolkit is newer than the driver. Update the driver, or compile with a toolkit no newer than the "
        "version that `nvidia-smi` shows."
    ),
    r"NOT_INITIALIZED|initialization error|INVALID_CONTEXT|DEINITIALIZED": (
        "CUDA is not usable in this process or thread. That happens after a fork of a process that had used the GPU "
        "(start workers with `spawn`), when the inputs are not on the GPU, or when `nvidia-smi` itself fails."
    ),
    r"(?i)no cuda-capable|NO_DEVICE|No OpenCL|invalid device (?:id|ordinal)|NOT_FOUND_KHR|INCOMPATIBLE_DRIVER": (
        "The driver sees no such device. Check `nvidia-smi`, `clinfo` or `vulkaninfo`, the device's index, "
        "`CUDA_VISIBLE_DEVICES`, and that a container was given the GPU."
    ),
    r"(?i)illegal.(?:memory|address)|misaligned|launch.fail|DEVICE_LOST|device-side assert": (
        "A kernel faulted, and maybe an earlier one than this call. Check index inputs and buffer sizes, and run under "
        "`compute-sanitizer`. Restart the process, since the device context stays broken."
    ),
    r"OpenCL build error|BUILD_PROGRAM_FAILURE|compile metal": (
        "The device's own compiler rejected the kernel, and its log follows the message. Check that the device has "
        "the extensions that the model's dtypes need, such as `cl_khr_fp16`."
    ),
}


table(
    "gpu-runtime",
    Row(
        "no-gpu-found",
        (
            r"Cannot detect local \w+ GPU|is not found on your local environment|No available device detected",
            r"No CUDA or HIP[\w ]{0,20} available",
        ),
        "TVM sees no GPU",
        "The error: $said Run `tvm.cuda().exist`, or the same for your kind of device. If it is false while the "
        "vendor's own tool lists the GPU, this TVM was built without that runtime. To compile for another machine, "
        "name the target and its `arch` in full.",
        fault="environment",
        confidence="medium",
    ),
)
table(
    "device-resource-limit",
    Row(
        "cache-full",
        r"The KV cache is full",
        "The attention cache is full",
        "Its capacity is fixed when it is created, and all live sequences share it. Remove finished sequences, send "
        "fewer or shorter ones at once, or create it with a larger total sequence length.",
    ),
)


@rule("unbound-kernel", "gpu-unbound")
def unbound_kernel(evidence: Evidence) -> Advice | None:
    """A function built for a GPU has loops that are not bound to GPU threads."""
    if not evidence.search(
        r"Did you forget to bind|is directly accessed by host memory|Direct host side access to device memory",
        r"Memory verification failed",
    ):
        return None
    buffers = listed(re.findall(r"Variable `([^`]{1,80})` is directly accessed", evidence.text))
    return Advice(
        "The GPU kernel has no thread binding",
        f"Code outside any bound loop runs on the host, which cannot touch {buffers or 'GPU memory'}. {_BIND}",
    )


@rule("no-device-module", "gpu-unbound")
def no_device_module(evidence: Evidence) -> Advice | None:
    """A built module has no device code to show, because no loop was bound to GPU threads."""
    if error_type(evidence) != "IndexError" or not re.search(
        r"\.import(?:s|ed_modules)\[0\]", user_statement(evidence)
    ):
        return None
    return Advice(
        "The build made no GPU kernel",
        f"Only loops bound to threads become device code, and a CPU target has none at all. {_BIND}",
        confidence="medium",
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
    if not match and threads <= 1024:
        return None
    said = f"The error: {quoted(line_of(match))}" if match else "CUDA allows 1024 threads in a block."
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
    if evidence.advice("out-of-memory") or evidence.advice("kernel-too-large"):
        return None
    meaning = next((text for pattern, text in _DRIVER_ERRORS.items() if re.search(pattern, match[0])), None)
    return Advice(
        f"The GPU driver reported {code(match[0])}",
        meaning
        or "Check that the target describes this GPU, that the driver is at least as new as the toolkit, and that "
        "every tensor is on the device and has no empty axis.",
        fault="environment",
        confidence="high" if meaning else "medium",
    )


@rule("threads-on-cpu", "target-config")
def threads_on_cpu(evidence: Evidence) -> Advice | None:
    """A schedule with GPU thread bindings was built for a CPU."""
    need(message(evidence) == "not implemented" and raised_in(evidence, r"codegen_llvm\.cc"))
    return Advice(
        "The schedule binds GPU threads, but the target is a CPU",
        "Build it for a GPU target, or use `parallel` and `vectorize` in place of `bind`.",
    )
