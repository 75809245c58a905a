"""Versions, build flags and the target, as a bug report needs them."""

import platform
import sys
from functools import cache
from typing import Any

from tvm_nbdebug.dialects.plain import plain
from tvm_nbdebug.dialects.targets import spell_target

_PACKAGES = ("tvm", "tvm_ffi", "numpy", "onnx", "torch", "tensorflow", "xgboost")
#: Flags that matter when they are off too.
_BACKENDS = ("USE_LLVM", "USE_CUDA", "USE_OPENCL", "USE_VULKAN", "USE_METAL", "USE_ROCM", "USE_RPC")
_SHOWN = ("device", "model", "arch", "mtriple", "mcpu", "mattr", "libs")


def environment() -> dict[str, str]:
    """Only what the program has imported itself."""
    versions = {name: getattr(sys.modules.get(name), "__version__", None) for name in _PACKAGES}
    found = {name: str(version) for name, version in versions.items() if version}
    found |= {"python": platform.python_version(), "platform": f"{platform.system()} {platform.machine()}"}
    return found | (build_flags() if "tvm.support" in sys.modules else {})


@cache
def build_flags() -> dict[str, str]:
    """TVM's `USE_*` options as ON or OFF: their real values are paths on the machine that built it."""
    info = {str(name): str(value) for name, value in sys.modules["tvm.support"].libinfo().items()}
    is_off = {"OFF", "NOT-FOUND", "NONE", "0", "FALSE", ""}
    flags = {
        name: "OFF" if value.upper() in is_off else "ON" for name, value in info.items() if name.startswith("USE_")
    }
    llvm = {"llvm": info["LLVM_VERSION"]} if info.get("LLVM_VERSION", "")[:1].isdigit() else {}
    return llvm | {name: value for name, value in sorted(flags.items()) if value == "ON" or name in _BACKENDS}


def target_text(target: Any) -> str | None:
    """A string, dict or Target, without the many options that TVM fills in."""
    if isinstance(target, str):
        return target
    if isinstance(target, dict):
        kind, attributes = target.get("kind"), target
    elif hasattr(target, "kind"):
        kind, attributes = target.kind.name, {str(name): value for name, value in target.attrs.items()}
    else:
        return None
    shown = {name: plain(attributes[name]) for name in _SHOWN if name in attributes}
    return spell_target({"kind": kind, **shown}) if kind else None
