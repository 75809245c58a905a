"""Versions, build flags and the target, as a bug report needs them."""

import platform
import re
import sys
from functools import cache
from typing import Any

from tvm_nbdebug.dialects.plain import plain
from tvm_nbdebug.dialects.targets import spell_target
from tvm_nbdebug.trial.job import Build

_PACKAGES = ("tvm", "tvm_ffi", "numpy", "onnx", "torch", "tensorflow", "xgboost")
#: Flags that matter when they are off too.
_BACKENDS = ("USE_LLVM", "USE_CUDA", "USE_OPENCL", "USE_VULKAN", "USE_METAL", "USE_ROCM", "USE_RPC")
_OFF = {"OFF", "NOT-FOUND", "NONE", "NO", "0", "FALSE", ""}
#: CMake's own placeholders, which do not say that a part was built.
_UNSAID = re.compile(r"(?i)/path/to/|AUTO$")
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
    libinfo = getattr(sys.modules["tvm.support"], "libinfo", _registered_backends)
    info = {str(name): str(value) for name, value in libinfo().items()}
    known = {name: value for name, value in info.items() if name.startswith("USE_") and not _UNSAID.match(value)}
    flags = {name: "OFF" if value.upper() in _OFF else "ON" for name, value in known.items()}
    llvm = {"llvm": info["LLVM_VERSION"]} if info.get("LLVM_VERSION", "")[:1].isdigit() else {}
    return llvm | {name: value for name, value in sorted(flags.items()) if value == "ON" or name in _BACKENDS}


def _registered_backends() -> dict[str, str]:
    """For a TVM that does not record its options. Each of these functions is compiled only under its flag."""
    signs = {flag: f"device_api.{flag.removeprefix('USE_').lower()}" for flag in _BACKENDS}
    find = sys.modules["tvm"].get_global_func
    signs |= {"USE_LLVM": "target.build.llvm"}
    return {flag: "OFF" if find(name, allow_missing=True) is None else "ON" for flag, name in signs.items()}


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


def meta_schedule() -> Any:
    """The package, if the program has imported it. It has moved between versions."""
    return sys.modules.get("tvm.s_tir.meta_schedule") or sys.modules.get("tvm.meta_schedule")


def builds_model(build: Build) -> bool:
    return build.function in ("relay.build", "relay.vm.compile", "relay.create_executor", "relax.build", "tvm.compile")
