"""Adds the stopgap's operator to TVM's importers, for good. Only a model that `repair` made holds that operator."""

from collections.abc import Callable
from functools import cache
from importlib import import_module
from typing import Any


@cache
def admit_stopgaps(framework: str) -> None:
    if framework == "ONNX":
        from tvm_nbdebug.dialects.onnx.converter import Converter
        from tvm_nbdebug.dialects.onnx.outside import KIND

        _extend(import_module("tvm.relax.frontend.onnx.onnx_frontend"), "_get_convert_map", lambda: {KIND: Converter})
    else:
        from tvm_nbdebug.dialects.torch.outside import converters

        importer = import_module("tvm.relax.frontend.torch.exported_program_translator").ExportedProgramImporter
        _extend(importer, "create_convert_map", converters)


def _extend(owner: object, name: str, more: Callable[..., dict[str, Any]]) -> None:
    original = getattr(owner, name)
    setattr(owner, name, lambda *args: original(*args) | more(*args))
