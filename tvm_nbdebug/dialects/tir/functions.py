"""The TIR functions of what a build was given."""

import sys
from typing import Any

from tvm_nbdebug.dialects.tir.reading import functions_in, kind_of
from tvm_nbdebug.trial.job import Build


def kernels_in(module: Any, build: Build | None) -> dict[str, Any]:
    """By the names that a call knows them by. A TE schedule becomes a function, and nothing is lowered."""
    if type(module).__module__ == "tvm.te.schedule":
        options = build.options if build else {}
        name = options.get("name", "default_function")
        to_module = sys.modules["tvm.driver.build_module"].schedule_to_module
        return functions_in(to_module(module, options["args"], name, options.get("binds")))
    found = functions_in(module) if kind_of(module) == "IRModule" else {"main": module}
    return {_symbol(function) or name: function for name, function in found.items() if kind_of(function) == "PrimFunc"}


def entry_in(kernels: dict[str, Any], entry: str) -> str | None:
    """The one that a call of this name runs."""
    marked = (
        name for name, function in kernels.items() if any("is_entry_func" in key for key in _attributes(function))
    )
    public = [name for name, function in kernels.items() if _symbol(function)] or list(kernels)
    return entry if entry in kernels else next(marked, public[0] if len(public) == 1 else None)


def inserts_barriers(build: Build | None) -> bool:
    """Whether its pipeline puts barriers between the uses of shared memory. TIRx's leaves that to the author."""
    if not build:
        return True
    pipeline = build.options.get("tir_pipeline", build.options.get("pipeline"))
    return pipeline not in ("tirx", "trn") and not any("ThreadSync" in name for name in build.context.disabled_pass)


def _attributes(function: Any) -> dict[str, Any]:
    return {str(key): function.attrs[key] for key in function.attrs.keys()} if function.attrs else {}  # noqa: SIM118


def _symbol(function: Any) -> str:
    return str(_attributes(function).get("global_symbol", ""))
