"""TVMScript that reads the same on both TVMs."""

import textwrap
from importlib.util import find_spec
from pathlib import Path

import pytest

_SPEC = find_spec("tvm")
IS_RELAX = bool(_SPEC) and (Path(_SPEC.origin).parent / "tirx").is_dir()
IMPORTS = f"import numpy as np, tvm\nfrom tvm.script import {'tirx' if IS_RELAX else 'tir'} as T\n"
BUILD, TENSOR, EMPTY = (
    ("tvm.compile", "tvm.runtime.tensor", "tvm.runtime.empty")
    if IS_RELAX
    else ("tvm.build", "tvm.nd.array", "tvm.nd.empty")
)
both_tvms = [pytest.mark.relay, pytest.mark.relax]


def spelt(code):
    """Code in the words of TVM 0.19, for this TVM."""
    code = textwrap.dedent(code).strip("\n")
    if IS_RELAX:
        code = code.replace("T.block(", "T.sblock(").replace("T.alloc_buffer", "T.sblock_alloc_buffer")
        code = code.replace("@T.prim_func\n", "@T.prim_func(s_tir=True)\n").replace("get_block", "get_sblock")
        code = code.replace("tvm.tir.", "tvm.s_tir.").replace("tvm.build", BUILD)
    return code.replace("tvm.nd.array", TENSOR).replace("tvm.nd.empty", EMPTY)


def source(body, **buffers):
    """A function `f` of these buffers. A shape alone is of float32."""
    kinds = {name: kind if isinstance(kind[0], tuple) else (kind, "float32") for name, kind in buffers.items()}
    parameters = ", ".join(f"{name}: T.Buffer({shape}, {dtype!r})" for name, (shape, dtype) in kinds.items())
    lines = textwrap.indent(textwrap.dedent(body).strip("\n"), "    ")
    return IMPORTS + spelt(f"@T.prim_func\ndef f({parameters}):\n{lines}") + "\n"


def defined(code):
    """The variables of some code, whose lines TVMScript can read."""
    import linecache

    file = f"<kernel {hash(code):x}>.py"
    linecache.cache[file] = (len(code), None, code.splitlines(keepends=True), file)
    exec(compile(code, file, "exec"), variables := {"__name__": "kernel"})
    return variables
