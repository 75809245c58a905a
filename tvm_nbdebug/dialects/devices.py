"""Whether what is built for a target can run here. Asking starts no driver, which would spoil later forks."""

import platform
import re
import sys
from pathlib import Path
from typing import Any

from tvm_nbdebug.dialects.environment import builds_model, target_text
from tvm_nbdebug.dialects.targets import GPU_KINDS, parse_target
from tvm_nbdebug.trial.job import Build

#: A driver's words for a kernel that has touched the wrong memory, after which its context is lost.
ILLEGAL_ADDRESS = r"(?i)illegal.(?:memory|address)|misaligned|launch.fail|DEVICE_LOST|device-side assert"
#: For each runtime, files that are there only with a driver for it.
_DRIVERS = {
    "cuda": ("dev/nvidiactl", "dev/dxg"),
    "rocm": ("dev/kfd",),
    "opencl": ("etc/OpenCL/vendors/*.icd", "System/Library/Frameworks/OpenCL.framework"),
    "vulkan": ("dev/dri/render*", "dev/nvidiactl"),
    "metal": ("System/Library/Frameworks/Metal.framework",),
}
#: Of LLVM's features, those that are instructions, and not advice on how to tune.
_INSTRUCTIONS = re.compile(
    r"avx|ss+e\d|fma|f16c|bmi|amx|lzcnt|popcnt|movbe|gfni|xop|tbm|sve|sme|dotprod|i8mm|b?f16|lse"
)


def runs_here(build: Build) -> bool:
    """Whether it makes a model for this machine's own processor or GPU."""
    return builds_model(build) and _settings(build)["kind"] in ("llvm", *GPU_KINDS) and not needs_emulation(build)


def needs_emulation(build: Build) -> bool:
    """Whether it is for a GPU or a processor that this machine does not have."""
    settings = _settings(build)
    if (kind := settings["kind"]) in GPU_KINDS:
        runtime = "cuda" if kind == "nvptx" else kind
        has_driver = any(next(Path("/").glob(pattern), None) for pattern in _DRIVERS.get(runtime, ()))
        return not has_driver or sys.modules["tvm"].get_global_func(f"device_api.{runtime}", allow_missing=True) is None
    return kind == "llvm" and not _is_this_processor(settings)


def is_for_gpu(build: Build) -> bool:
    return _settings(build)["kind"] in GPU_KINDS


def _settings(build: Build) -> dict[str, Any]:
    text = target_text(build.context.target if build.target is None else build.target) or "llvm"
    return parse_target(text) or {"kind": text.split()[0]}


def _is_this_processor(settings: dict[str, Any]) -> bool:
    machine = {"arm64": "aarch64", "AMD64": "x86_64"}.get(platform.machine(), platform.machine())
    if str(settings.get("mtriple", machine)).replace("arm64", "aarch64").partition("-")[0] != machine:
        return False
    if not settings.keys() & {"mcpu", "mattr"}:
        return True
    tvm = sys.modules["tvm"]
    if not (features := getattr(tvm.target.codegen, "llvm_get_cpu_features", None)):
        return False
    own = features(tvm.target.Target({"kind": "llvm", "mcpu": tvm.target.codegen.llvm_get_system_cpu()}))
    asked = features(tvm.target.Target({key: settings[key] for key in ("kind", "mcpu", "mattr") if key in settings}))
    return all(feature in own for feature in asked if _INSTRUCTIONS.match(feature))
