"""Adds the stopgap's operator to TVM's importers, for good. Only a model that `repair` made holds that operator."""

import warnings
from collections.abc import Callable
from functools import cache, wraps
from importlib import import_module
from typing import Any

from tvm_nbdebug import dialects
from tvm_nbdebug.dialects.stopgaps import enable_stopgaps

_NEEDS_US = (
    "This model runs some nodes outside TVM. A process that loads the library needs Python, the model's framework and "
    "this version of tvm_nbdebug, and must call tvm_nbdebug.enable_stopgaps() first."
)


@cache
def admit_stopgaps(framework: str) -> None:
    enable_stopgaps()
    _warn_at_export()
    if framework == "ONNX":
        from tvm_nbdebug.dialects.onnx.converter import Converter, convert_for_relay
        from tvm_nbdebug.dialects.onnx.outside import KIND

        home = "tvm.relay.frontend.onnx" if dialects.has_relay() else "tvm.relax.frontend.onnx.onnx_frontend"
        converter = convert_for_relay if dialects.has_relay() else Converter
        _extend(import_module(home), "_get_convert_map", lambda *_: {KIND: converter})
    else:
        from tvm_nbdebug.dialects.torch.outside import converters

        importer = import_module("tvm.relax.frontend.torch.exported_program_translator").ExportedProgramImporter
        _extend(importer, "create_convert_map", converters)


@cache
def _warn_at_export() -> None:
    holds = import_module(f"tvm_nbdebug.dialects.{'relay' if dialects.has_relay() else 'relax'}.outside").holds_stopgap
    module_class = import_module("tvm.runtime").Module
    original = module_class.export_library

    @wraps(original)
    def export_library(library: Any, *args: Any, **kwargs: Any) -> Any:
        if library._collect_from_import_tree(holds):
            warnings.warn(_NEEDS_US, stacklevel=2)
        return original(library, *args, **kwargs)

    module_class.export_library = export_library


def _extend(owner: object, name: str, more: Callable[..., dict[str, Any]]) -> None:
    original = getattr(owner, name)
    setattr(owner, name, lambda *args: original(*args) | more(*args))
