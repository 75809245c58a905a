"""Comparing MiniLM with ONNX Runtime, against its plain import, build and run. It needs current TVM and a download."""

from benchmarks.timing import seconds, timed_kernel

_LOAD = """
import numpy as np, onnx, resource, tvm
from huggingface_hub import hf_hub_download
from tvm import relax
from tvm.relax.frontend.onnx import from_onnx, onnx_frontend

model = onnx.load(hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/{file}.onnx"))
ids = np.array([[101, 7592, 2088, 2003, 2307, 999, 2748, 102]])
feed = dict(input_ids=ids, attention_mask=np.ones_like(ids), token_type_ids=np.zeros_like(ids))
"""
_RUN = """%%tvmdebug
mod = from_onnx(model, shape_dict={name: list(array.shape) for name, array in feed.items()})
vm = relax.VirtualMachine(tvm.compile(mod, target="llvm"), tvm.cpu())
output = vm["main"](*map(tvm.runtime.tensor, feed.values()))
"""
_PLANT = "onnx_frontend.Erf._impl_v13 = classmethod(lambda cls, bb, inputs, *_: relax.op.tanh(inputs[0]))"
_HALVE = """from onnxruntime.transformers.onnx_model import OnnxModel
halved = OnnxModel(model)
halved.convert_float_to_float16(use_symbolic_shape_infer=False, keep_io_types=True)
halved.topological_sort()
model = halved.model"""
_MODELS = {
    "float32": ("model", ""),
    "float32, with tanh for erf": ("model", _PLANT),
    "float16": ("model", _HALVE),
    "int8": ("model_quantized", ""),
}
_MEMORY = "resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / resource.getrusage(resource.RUSAGE_SELF).ru_maxrss"


def measure() -> list[tuple[str, float, float]]:
    figures = []
    for name, (file, change) in _MODELS.items():
        planted = change == _PLANT
        with timed_kernel() as kernel:
            kernel.check(_LOAD.format(file=file) + change)
            kernel.patience = 1800
            plain, report = seconds(kernel, _RUN), kernel.check("%tvmdebug compare --timeout 1800").report
            comparing, memory = (float(kernel.check(figure).value) for figure in ("_times[-1]", _MEMORY))
        assert report.comparison.verdict == ("differs" if planted else "agrees"), report.comparison.summary
        assert not planted or report.operator.name == "Erf"
        what = f"MiniLM in {name}: {'finding a planted fault' if planted else 'agreeing'}"
        figures += [
            (what, comparing / plain, 3.0 if planted else 1.0),
            (f"{what}, the largest process's memory", memory, 2.0),
        ]
    return figures
