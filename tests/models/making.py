"""Small ONNX models, and the cells that put one through the installed TVM."""

import numpy as np
import onnx
from onnx import helper, numpy_helper

import tvm_nbdebug.dialects


def node(kind, inputs, outputs, **attributes):
    return helper.make_node(kind, inputs.split(), outputs.split(), f"/{outputs.split()[0]}", **attributes)


def model_of(nodes, feed, constants=None, opset=17, outputs=("y",)):
    inputs = [
        helper.make_tensor_value_info(n, helper.np_dtype_to_tensor_dtype(a.dtype), a.shape) for n, a in feed.items()
    ]
    weights = [numpy_helper.from_array(np.asarray(value), name) for name, value in (constants or {}).items()]
    graph = helper.make_graph(nodes, "net", inputs, [onnx.ValueInfoProto(name=name) for name in outputs], weights)
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", opset)], ir_version=10)
    return onnx.shape_inference.infer_shapes(model)


def floats(*shape, seed=0):
    return np.random.default_rng(seed).normal(size=shape).astype("float32")


def cell(kernel, folder, model, feed):
    """Loads `model` and `feed` in the kernel, and gives the watched cell that sets `outputs`."""
    import tvm  # noqa: F401

    onnx.save(model, folder / "model.onnx")
    np.savez(folder / "feed.npz", **feed)
    kernel.check(
        f"import numpy as np, onnx, tvm\nmodel = onnx.load(r'{folder}/model.onnx')\nfeed = dict(np.load(r'{folder}/feed.npz'))"
    )
    if tvm_nbdebug.dialects.has_relay():
        importing = "from tvm import relay\nmod, params = relay.frontend.from_onnx(model)"
        running = "result = tvm.runtime.vm.VirtualMachine(relay.vm.compile(mod, 'llvm', params=params), tvm.cpu()).run(**feed)"
    else:
        importing = "from tvm.relax.frontend.onnx import from_onnx\nmod = from_onnx(model)"
        running = "vm = tvm.relax.VirtualMachine(tvm.compile(mod, target='llvm'), tvm.cpu())\nresult = vm['main'](*map(tvm.runtime.tensor, feed.values()))"
    return f"%%tvmdebug\n{importing}\n{running}\noutputs = [t.numpy() for t in ([result] if hasattr(result, 'numpy') else result)]"


ASSERT_RIGHT = """
import onnxruntime
for ours, theirs in zip(outputs, onnxruntime.InferenceSession(model.SerializeToString()).run(None, feed), strict=True):
    np.testing.assert_allclose(ours, theirs, rtol=1e-4, atol=1e-5)
"""
