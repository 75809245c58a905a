"""Installs three forks of TVM, each in an environment of its own under .venv/, and checks a few cells on each.

Run it with `make test-forks`. It needs `micromamba`, for Python 3.10 and for the libraries that mera links to.
"""

import subprocess
import sys
import tempfile
from pathlib import Path

from tests.kernel import Kernel, started_kernel
from tvm_nbdebug.render.markdown import to_markdown

CHECKOUT = Path(__file__).resolve().parents[1]
_BASE = CHECKOUT / ".venv" / "forks" / "base"
_RELAY = "import tvm\nfrom tvm import relay\nx = relay.var('x', shape=(1, 4, 8, 8))\n"
_BUILD = "\nlib = relay.build(tvm.IRModule.from_expr(y), 'llvm')"
_PROCESSOR = "import platform; platform.processor = platform.machine"
_RUN = """
import numpy as np
from tvm.contrib import graph_executor
executor = graph_executor.GraphModule(lib["default"](tvm.cpu()))
executor.run(x=np.ones((1, 4, 8, 8), "float32"), w=np.ones((3, 3, 4, 8), "float32"))
"""
#: Each cell, with the layer of its report and words that its first hint must hold.
_RELAY_CELLS = [
    (_RELAY + "y = x + relay.var('b', shape=(3,))" + _BUILD, "type-inference", "Axis 3"),
    (_RELAY + "relay.nn.softmax(x, axis=1.0)", "ffi", "axis"),
    (
        _RELAY + "y = relay.nn.conv2d(x, relay.var('w', shape=(3, 3, 4, 8)), kernel_layout='HWIO')" + _BUILD,
        "te-compiler",
        "OIHW",
    ),
    (
        _RELAY + "f = relay.Function([x], x)\ng, mod = relay.GlobalVar('g'), tvm.IRModule()\nmod[g] = f\n"
        "z = relay.var('z', x.type_annotation)\n"
        "mod['main'] = relay.Function([z], relay.Call(g, [z], type_args=[x.type_annotation]))\n"
        "relay.transform.InferType()(mod)",
        "type-inference",
        "type_args",
    ),
]
_TILELANG = """import tilelang
import tilelang.language as T

@T.prim_func
def clash(a: T.Tensor((16, 16), "float32")):
    with T.Kernel(1, threads=32):
        part = T.alloc_fragment((16, 16), "float32")
        for i, j in T.Parallel(16, 16):
            part[i, j] = part[j, i] + a[i, j]
"""
_TILELANG_CELLS = [
    (_TILELANG + "tilelang.lower(clash, target='c')", "tir", "did not expect this IR"),
    (_TILELANG + "tilelang.tvm.target.Target('lvm')", "target", "llvm"),
]
FORKS = {
    "hhb-tvm": (["hhb-tvm==3.2.3", "tflite", "tqdm", "numpy<2"], _RELAY_CELLS),
    "mera": (["mera-tvm-full", "pyyaml", "tqdm", "onednn-cpu-gomp==2022.0.2", "numpy<1.24"], _RELAY_CELLS),
    "tilelang": (["tilelang==0.1.16"], _TILELANG_CELLS),
}


def environment(name: str, packages: list[str]) -> Path:
    folder = _BASE.with_name(name)
    if not _BASE.exists():
        base = ["python=3.10", "glog=0.5", "libstdcxx"]
        subprocess.run(["micromamba", "create", "-qy", "-p", _BASE, "-c", "conda-forge", *base], check=True)
    if not (folder / "ready").exists():
        subprocess.run([_BASE / "bin/python", "-m", "venv", folder], check=True)
        subprocess.run(
            [folder / "bin/pip", "install", "-q", "--no-compile", "-e", CHECKOUT, "ipykernel", *packages], check=True
        )
        (folder / "ready").touch()
    # mera asks for this in each process, and Debian does not say.
    (folder / "lib/python3.10/site-packages/processor.pth").write_text(_PROCESSOR)
    return folder / "bin/python"


def fault_in(kernel: Kernel, cell: str, layer: str, words: str) -> str | None:
    result = kernel.run(f"%%tvmdebug\n{cell}", faults_expected=True)
    if not (report := result.report):
        return f"no report on {result.error and result.error['evalue'][-200:]}"
    advice = " ".join(f"{hint.title} {hint.explanation}" for hint in report.hints[:1])
    faults = {
        f"the layer is {report.layer}": report.layer != layer,
        f"the hint is {advice!r}": words not in advice,
        "the environment is missing": "tvm" not in report.environment,
        f"it links to a tag of Apache's for {report.environment.get('tvm')}": "apache/tvm/blob/v1"
        in to_markdown(report),
    }
    return "; ".join(fault for fault, holds in faults.items() if holds) or None


def fault_in_searches(kernel: Kernel) -> str | None:
    """Investigate, which also reduces and verifies, and then Compare on the model that its fix builds."""
    kernel.run(f"%%tvmdebug\n{_RELAY_CELLS[2][0]}", faults_expected=True)
    report = kernel.run("%tvmdebug investigate --timeout=200", faults_expected=True).report
    if not report or not (fix := report.hints[0].fix) or fix.status not in ("runs", "matches") or not report.reduced:
        return f"Investigate gave {report and (report.hints[:1], report.notices)}"
    if (error := kernel.run(fix.code + _RUN, faults_expected=True).error) and "architecture" in error["evalue"]:
        return None  # this fork's `llvm` is a RISC-V board
    report = kernel.run("%tvmdebug compare", faults_expected=True).report
    comparison = report and report.comparison
    return None if comparison and comparison.verdict == "agrees" else f"Compare gave {comparison}"


def main() -> None:
    failed = False
    for name in sys.argv[1:] or FORKS:
        packages, cells = FORKS[name]
        python = environment(name, packages)
        with (
            tempfile.TemporaryDirectory() as folder,
            started_kernel(Path(folder), python=python, LD_LIBRARY_PATH=str(_BASE / "lib")) as kernel,
        ):
            faults = {f"cell {number}": fault_in(kernel, *cell) for number, cell in enumerate(cells, 1)}
            faults |= {"searches": fault_in_searches(kernel)} if cells is _RELAY_CELLS else {}
        failed |= any(faults.values())
        for part, fault in faults.items():
            print(f"{name}, {part}: {fault or 'ok'}", flush=True)
    sys.exit(failed)


if __name__ == "__main__":
    main()
