"""This machine's processor as a target."""

import platform
import sys
from typing import Any

from tvm_nbdebug.dialects.writing.calls import own_settings
from tvm_nbdebug.trial.job import Build


def target_of(build: Build) -> Any:
    """As a `Target`. Of several, the first."""
    given = build.context.target if build.target is None else build.target
    given = given[0] if type(given).__name__ in ("list", "Array") else given
    return sys.modules["tvm"].target.Target("llvm" if given is None else given)


def for_this_processor(target: Any) -> Any | None:
    """The target with this machine's `mcpu`. None if it has that already, or is not LLVM's for this architecture."""
    ask = getattr(sys.modules["tvm"].target.codegen, "llvm_get_system_cpu", None)
    if target.kind.name != "llvm" or not ask or (name := str(ask())) in ("generic", target.attrs.get("mcpu")):
        return None
    settings = own_settings(target)
    is_ours = settings.get("mtriple", platform.machine()).startswith(platform.machine())
    return type(target)(settings | {"mcpu": name}, target.host) if is_ours else None


def vector_bits(target: Any) -> int:
    """The width of its vectors of floats."""
    has = getattr(sys.modules["tvm"].target.codegen, "target_has_features", None)
    is_x86 = target.kind.name == "llvm" and platform.machine() in ("x86_64", "AMD64")
    return next((bits for bits, name in ((512, "avx512f"), (256, "avx")) if has and is_x86 and has(name, target)), 128)
