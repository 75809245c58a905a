"""Mistakes on current TVM. Each cell runs after `SETUP`."""

from tests.hints.case import ONNX, Case, relax_case

SETUP = (
    """
import numpy as np
import tvm
from tvm import relax, te
from tvm.relax.frontend import nn
from tvm.relax.frontend.onnx import from_onnx
from tvm.script import ir as I, relax as R, tirx as T

def var(name, shape, dtype="float32"):
    return relax.Var(name, R.Tensor(shape, dtype))

def module(inputs, y):
    builder = relax.BlockBuilder()
    with builder.function("main", inputs):
        with builder.dataflow():
            result = builder.emit_output(y)
        builder.emit_func_output(result)
    return builder.get()

def shape_of(mod):
    return tuple(map(int, mod["main"].ret_ty.shape.values))

def machine(mod):
    return relax.VirtualMachine(tvm.compile(mod, "llvm"), tvm.cpu())

def ones(*shape):
    return tvm.runtime.tensor(np.ones(shape, "float32"))

def row_sums():
    A, r = te.placeholder((16, 32), name="A"), te.reduce_axis((0, 32), name="r")
    return te.create_prim_func([A, te.compute((16,), lambda i: te.sum(A[i, r], axis=r), name="total")])

x = var("x", (1, 4, 6, 6))
"""
    + ONNX
)

LOOPS = "sch = tvm.s_tir.Schedule(row_sums())\nrow, column = sch.get_loops(sch.get_sblock('total'))\n"
KERNEL = """
@T.prim_func(s_tir=True)
def double(A: T.Buffer((4,), "float32"), B: T.Buffer((4,), "float32")):
    for i in range(4):
        with T.sblock("B"):
            v = T.axis.spatial(4, i)
            B[v] = A[v] * 2.0
"""
CALLS_KERNEL = (
    "@I.ir_module\nclass Net:"
    + KERNEL.replace("\n", "\n    ")
    + """
    @R.function
    def main(x: R.Tensor((4,), "float32")):
        cls = Net
        y = R.call_tir(cls.double, (x,), R.Tensor((5,), "float32"))
        return y
"""
)
SCRIPT = """
@I.ir_module
class Net:
    @R.function
    def main(x: R.Tensor((2, 4), "float32"), w: R.Tensor((4, 8), "float32")):
        with R.dataflow():
            y = R.matmul(x, w)
            R.output(y)
        return y
"""
LAYERS = """
class Pair(nn.Module):
    def __init__(self):
        self.steps = nn.ModuleList([nn.Linear(8, 12), nn.Linear(12, 2)])

    def forward(self, x):
        return self.steps[1](self.steps[0](x))

pair = Pair()
mod, _ = pair.export_tvm({"forward": {"x": nn.spec.Tensor((1, 8), "float32")}})
"""
CONV = "w = var('w', (8, 4, 3, 3))\nmod = module([x, w], relax.op.nn.conv2d(x, w))\n"
RELU = "mod = module([x], relax.op.nn.relu(x))\n"
TWO_STAGES = """
A = te.placeholder((8, 8), name="A")
B = te.compute((8, 8), lambda i, j: A[i, j] * 2.0, name="B")
sch = tvm.s_tir.Schedule(te.create_prim_func([A, te.compute((8, 8), lambda i, j: B[i, j] + 1.0, name="C")]))
"""

CASES = [
    Case("kernel-over-limit", "X = te.placeholder((131072,), name='X')\nsch = tvm.s_tir.Schedule(te.create_prim_func([X, te.compute(X.shape, lambda i: X[i] * 2, name='B')]))\nblock, thread, _ = sch.split(sch.get_loops('B')[0], [1, 4096, None])\nsch.compute_at(sch.cache_read('B', 0, 'shared'), block)\nsch.bind(block, 'blockIdx.x')\nsch.bind(thread, 'threadIdx.x')\nf = tvm.compile(sch.mod, 'opencl')", ["4,096 threads", "more than 1,024", "loop i_1 on threadIdx.x", "X_shared: 524,288", "65,536 on the largest"], ("'opencl'", "{'kind': 'opencl', 'max_threads_per_block': 4096, 'max_shared_memory_per_block': 524288}")),
    Case("kernel-over-limit", "X = te.placeholder((512,), name='X')\nsch = tvm.s_tir.Schedule(te.create_prim_func([X, te.compute(X.shape, lambda i: X[i] * 2, name='B')]))\nsch.bind(sch.get_loops('B')[0], 'threadIdx.x')\nf = tvm.compile(sch.mod, {'kind': 'opencl', 'max_threads_per_block': 384})", ["512 threads", "its target allows 384"], (", 'max_threads_per_block': 384", "")),
    Case("kernel-memory-fault", "X = te.placeholder((8, 8), name='X')\nY = te.compute(X.shape, lambda i, j: X[i, j + 1])\nf = tvm.compile(te.create_prim_func([X, Y]), 'llvm')", ["reads outside `X`, at line 3", "`X[0, 8]`"], ("j + 1", "7 - j")),
    relax_case("wrong-argument", {}, "relax.op.nn.softmax(x, axis=2 / 2)", ["`axis`", "1.0"], ("2 / 2", "9"), (1, 4, 6, 6), "nn.softmax"),
    relax_case("number-as-operand", {}, "x * 0.5", ["relax.const(0.5"], ("0.5", "relax.const(1)"), (1, 4, 6, 6)),
    relax_case("odd-dtype", {"gain": "(6,), 'float16'"}, "x * gain", ["`gain` is float16"], ("(6,), 'float16'", "(5,)"), (1, 4, 6, 6), "multiply"),
    Case("odd-dtype", LAYERS.replace("(12, 2)", "(12, 2, dtype='float16')"), ["steps.1.weight", ".to("], ("12, 2, dtype='float16'", "9, 2"), "'float16' not in str(mod)", "matmul"),
    Case("product-shapes", LAYERS.replace("(12, 2)", "(10, 2)"), ["steps.1.weight", "steps.0.weight"], ("10, 2", "12, 2"), "mod['forward']", "matmul", alters=True),
    Case("product-shapes", SCRIPT.replace("(4, 8)", "(8, 4)"), ["`w` is transposed"], ("(8, 4)", "(4, 8)"), "shape_of(Net) == (2, 8)", "matmul"),
    relax_case("convolution-shapes", {"w": "(8, 6, 3, 3)"}, "relax.op.nn.conv2d(x, w)", ['data_layout="NHWC"'], ("8, 6, 3", "8, 4, 3"), (1, 2, 4, 8), "nn.conv2d"),
    Case(
        "convolution-shapes",
        """
nodes = [helper.make_node("Conv", [a, f"k{a}"], [b], name=f"conv_{b}") for a, b in [("photo", "a"), ("a", "b")]]
weights = {"kphoto": np.ones((5, 3, 1, 1), "float32"), "ka": np.ones((2, 7, 1, 1), "float32")}
mod = from_onnx(onnx_model(nodes, [1, 3, 4, 4], weights))
""",
        ["`conv_b` takes 7", "`conv_a`", "`kphoto`"],
        ("2, 7", "2, 5"),
        None,
        "nn.conv2d",
    ),
    relax_case("operands-do-not-broadcast", {"b": "(4,)"}, "relax.op.add(x, b)", ["(4, 1, 1)"], ("(4,)", "(6,)"), (1, 4, 6, 6), "add"),
    relax_case("tuple-for-tensor", {}, "relax.op.exp(relax.op.split(x, 2, 1))", ["tuple"], ("1))", "1)[1])"), (1, 2, 6, 6)),
    Case("empty-window", "mod = module([x], relax.op.nn.max_pool2d(x, (9, 9)))\nex = tvm.compile(mod, 'llvm')", ["(9, 9)"], ("9, 9", "5, 5"), "shape_of(mod) == (1, 4, 1, 1)", alters=True),
    Case("invalid-choice", "mod = module([x], relax.op.image.resize2d(x, (9, 9), method='bicubic'))\nex = tvm.compile(mod, 'llvm')", ["`cubic`"], ("bicubic", "linear"), "ex is not None", "image.resize2d"),
    Case("params-mismatch", CONV + "values = {'w': np.ones((8, 4, 3, 3))}\nbound = relax.transform.BindParams('main', values)(mod)", ["float64"], ("3))}", "3), 'float32')}"), "len(bound['main'].params) == 1"),
    Case("unknown-name", CONV + "bound = relax.transform.BindParams('main', {'ww': np.ones((8, 4, 3, 3), 'float32')})(mod)", ["`ww`"], ("'ww'", "'w'"), "len(bound['main'].params) == 1"),
    Case(
        "free-variables",
        "bias = var('b', (6,))\nbb = relax.BlockBuilder()\nwith bb.function('main', [x]):\n    bb.emit_func_output(relax.op.add(x, bias))\nex = tvm.compile(bb.get(), 'llvm')",
        ["`b`"],
        ("[x]", "[x, bias]"),
        "ex is not None", fixer="add_relax_parameter",
    ),
    Case("kernel-layout-missing", CONV + "new = relax.transform.ConvertLayout({'relax.nn.conv2d': ['NHWC']})(mod)", ["kernel layout"], ("'NHWC'", "'NHWC', 'OHWI'"), "'OHWI' in str(new)", "nn.conv2d"),
    Case("layout-key-ignored", CONV + "new = relax.transform.ConvertLayout({'nn.conv2d': ['NHWC', 'OHWI']})(mod)", ["relax.nn.conv2d"], ("'nn.", "'relax.nn."), "'OHWI' in str(new)"),
    Case(
        "unknown-shape",
        "a, b = (var(name, (tvm.tirx.Var('rows', 'int64'), 3)) for name in 'ab')\nex = tvm.compile(module([a, b], relax.op.add(a, b)), 'llvm')",
        ["both named `rows`"],
        ("add(a, b)", "add(a, a)"),
        "ex is not None",
        "add",
    ),
    Case("unknown-shape", "ex = tvm.compile(module([x], relax.op.exp(relax.op.unique(x))), 'llvm')", ["`unique`", "match_cast"], ("unique", "abs"), None, "exp"),
    Case("unscheduled-kernels", "a = var('a', (256, 256))\nex = tvm.compile(module([a], relax.op.matmul(a, a)), 'llvm')", ["profile"], ("(256, 256)", "(16, 16)"), None),
    Case("built-without-kernel", "lib = tvm.compile(row_sums(), target='opencl')", ["blockIdx", "opencl"], ("opencl", "llvm"), "lib.mod.imports"),
    Case("no-kernel-to-show", "lib = tvm.compile(row_sums(), target='opencl')\ntext = lib.mod.imports[0].inspect_source()", ["threadIdx"], ("opencl", "llvm"), "'__kernel' in text"),
    Case("target-not-in-effect", "gpu = tvm.target.Target('opencl')\nnew = tvm.s_tir.transform.DefaultGPUSchedule()(tvm.IRModule.from_expr(row_sums()))", ["with gpu:"], ("gpu = tvm.target.Target('opencl')", ""), "'threadIdx' in str(new)"),
    Case("target-dict", RELU + "ex = tvm.compile(mod, {'kind': 'llvm'})", ["tvm.target.Target"], ("{'kind': 'llvm'}", "'lvm'"), "ex is not None"),
    Case("target-string", RELU + "ex = tvm.compile(mod, 'llvm -opt-level=1 -keys=cpu')", ["dict"], (" -opt-level=1 -keys=cpu", ""), "ex is not None"),
    Case("target-kind", RELU + "ex = tvm.compile(mod, 'cpu')", ["`cpu`"], ("cpu", "llvm"), "ex is not None"),
    Case("external-codegen-missing", RELU + "patterns = [('dsp.relu', relax.dpl.is_op('relax.nn.relu')(relax.dpl.wildcard()))]\nmod = relax.transform.FuseOpsByPattern(patterns, annotate_codegen=True)(mod)\nmod = relax.transform.RunCodegen()(mod)", ["relax.ext.dsp"], ("relax.nn.relu'", "relax.exp'"), "machine(mod)"),
    Case("model-input", RELU + "data = tvm.runtime.tensor(np.ones((1, 6, 6, 4)))\nout = machine(mod)['main'](data)", ["`x`"], ("(1, 6, 6, 4))", "(1, 4, 6, 6), 'float32')"), "out.shape == (1, 4, 6, 6)"),
    Case("kernel-argument", "out = tvm.runtime.empty((16,), 'float32')\ntvm.compile(row_sums(), 'llvm')(tvm.runtime.tensor(np.ones((16, 32))), out)", ["float32"], ("32))", "32), 'float32')"), "out.numpy()[0] == 32"),
    Case("function-name", LAYERS + "run = machine(mod)['main']", ["`forward`"], ("['main']", "['forward']"), "callable(run)"),
    Case("name-moved", "from tvm import dlight\nsch = tvm.tir.Schedule(row_sums())\nblock = sch.get_block('total')\nones = tvm.nd.array(np.ones(2)).asnumpy()", ["s_tir.dlight"], ("from tvm import dlight", "from tvm import qzx"), "dlight.gpu and ones.sum() == 2"),
    Case(
        "name-moved",
        "A = te.placeholder((8,))\nB = te.compute((8,), lambda i: A[i] + 1)\ns = te.create_schedule(B.op)\ns[B].parallel(B.op.axis[0])\nf = tvm.build(s, [A, B], 'llvm', name='add')\nb = tvm.nd.array(np.zeros(8, 'float32'))\nf(tvm.nd.array(np.ones(8, 'float32')), b)",
        ["create_prim_func"],
        ("create_schedule", "qzx"),
        "b.numpy().sum() == 16",
    ),
    Case("member-renamed", "block = tvm.s_tir.Schedule(row_sums()).get_block('total')", ["get_sblock"], ("get_block", "get_sblock"), "block is not None"),
    Case("misspelt-name", "y = relax.op.relu(x)", ["relax.op.nn.relu"], ("relu", "qzx"), "y.op.name == 'relax.nn.relu'"),
    Case("script-name", KERNEL.replace("(s_tir=True)", "").replace("sblock", "block"), ["sblock"], ("T.block", "T.sblock"), "tvm.compile(double, 'llvm')"),
    Case("script-needs-s-tir", KERNEL.replace("(s_tir=True)", ""), ["s_tir=True"], ("prim_func", "prim_func(s_tir=True)"), "tvm.compile(double, 'llvm')"),
    Case("ill-formed-reason", CALLS_KERNEL, ["`double`", "(5,)", "check_well_formed"], ("(5,)", "(4,)"), "shape_of(Net) == (4,)", "call_tir", alters=True),
    Case("script-undefined", SCRIPT.replace("            R.output(y)\n", ""), ["`y`"], ("return y", "return x"), "shape_of(Net) == (2, 8)"),
    Case("reduction-loop", LOOPS + "sch.parallel(column)", ["`column`", "`row`", "rfactor"], ("parallel(column)", "split(column, [2, 2])"), "'T.parallel(16)' in str(sch.mod)"),
    Case("block-name", "sch = tvm.s_tir.Schedule(row_sums())\nblock = sch.get_sblock('C')", ["`total`"], ("'C'", "'total'"), "sch.get(block).name_hint == 'total'"),
    Case("schedule-precondition", LOOPS + "outer, inner = sch.split(column, [2, 4])", ["split"], ("2, 4", "8, 4"), "int(sch.get(outer).extent) == 8", fixer="infer_outer_factor"),
    Case("pass-not-created", RELU + "new = relax.transform.LegalizeOps(mod)", ["LegalizeOps()(mod)"], ("Ops(mod)", "Ops(3)"), "'call_tir' in str(new)"),
    Case("unpacked-module", "model = onnx_model([helper.make_node('Relu', ['photo'], ['r'])], [1, 3], {})\nmod, params = from_onnx(model)", ["detach_params"], ("mod, params", "mod"), "shape_of(mod) == (1, 3)"),
    Case("unconverted-nodes", "from_onnx(onnx_model([helper.make_node('Swizzle', ['photo'], ['s'], name='mix')], [1, 3], {}))", ["Swizzle", "`mix`"], ("Swizzle", "Relu"), None, "Swizzle"),
    Case("shape-name-ignored", "model = onnx_model([helper.make_node('Relu', ['photo'], ['r'])], ['n', 3], {})\nmod = from_onnx(model, shape_dict={'input': [2, 3]})", ["`input`", "`photo`"], ("'input'", "'photo'"), "shape_of(mod) == (2, 3)", alters=True),
    Case(
        "built-ill-formed",
        "bb = relax.BlockBuilder()\nwith bb.function('main', [x]):\n    with bb.dataflow():\n        y = bb.emit(relax.op.exp(x))\n    bb.emit_func_output(y)\nex = tvm.compile(bb.get(), 'llvm')",
        ["DataflowVar", "emit_output"],
        ("bb.emit(", "bb.emit_output("),
    ),
    relax_case("dtype-not-accepted", {"counts": "(3,), 'int32'"}, "relax.op.nn.softmax(counts)", ["float"], ("int32", "float32"), (3,), "nn.softmax"),
    relax_case("integers-only", {}, "relax.op.bitwise_and(x, x))\nex = tvm.compile(mod, 'llvm'", ["`x`", "int32"], ("bitwise_and", "add"), (1, 4, 6, 6), "bitwise_and", alters=True),
    relax_case("channel-axis", {"g": "(5,)", "b": "(5,)"}, "relax.op.nn.layer_norm(x, g, b, axes=[-1])", ["`g` has 5 values", "6 channels"], ("(5,)", "(6,)"), None, "nn.layer_norm"),
    Case("channel-axis", LAYERS.replace("nn.Linear(12, 2)", "nn.LayerNorm(8)"), ["`steps.1.weight`", "`steps.0.weight`"], ("Norm(8)", "Norm(12)"), "mod['forward']", "nn.layer_norm", alters=True),
    Case("float-indices", LAYERS.replace("nn.Linear(8, 12)", "nn.Embedding(50, 12)"), ["`x`", "int32"], ('"float32"', '"int32"'), "'int64' in str(mod)", "take"),
    Case("reshape-count", "node = helper.make_node('Reshape', ['photo', 'to'], ['flat'])\nmod = from_onnx(onnx_model([node], [4, 2, 3], {'to': np.array([1, 6])}))", ["24 elements", "batch size"], ("[1, 6]", "[4, 6]"), "shape_of(mod) == (4, 6)", "reshape", alters=True),
    Case("convolution-shapes", "model = onnx_model([helper.make_node('Conv', ['photo', 'k'], ['c'])], ['n', 3, 'h', 'w'], {'k': np.ones((5, 3, 1, 1), 'float32')})\nmod = from_onnx(model, shape_dict={'photo': [1, 8, 8, 3]})", ["channels-last", "(1, 3, 8, 8)"], ("8, 8, 3", "3, 8, 8"), "shape_of(mod) == (1, 5, 8, 8)", "nn.conv2d", alters=True),
    Case("spec-names", LAYERS.replace('{"x":', '{"data":'), ["`x`", "`data`"], ('"data"', '"x"'), "mod['forward']"),
    Case("spec-names", LAYERS.replace('{"forward":', '{"main":'), ["no method `main`"], ('"main"', '"forward"'), "mod['forward']"),
    Case("layers-in-a-list", LAYERS.replace("nn.ModuleList(", "(") + "ex = tvm.compile(mod, 'llvm')", ["self.steps", "ModuleList"], ("= ([", "= nn.ModuleList(["), "len(mod['forward'].params) == 5"),
    Case("tensor-method", LAYERS.replace("[0](x)", "[0](x.view(1, 8))"), ["nn.reshape(x, [1, 8])"], ("view", "qzx"), "mod['forward']"),
    Case("state-dict-of-arrays", "layer = nn.Linear(2, 3, bias=False)\narrays = {'weight': np.ones((3, 2), 'float32')}\nlayer.load_state_dict(arrays)", ["`.data`"], ("'weight'", "'other'"), "layer.weight.data.shape == (3, 2)"),
    Case("weights-not-passed", LAYERS + "params = pair.export_tvm({'forward': {'x': nn.spec.Tensor((1, 8), 'float32')}})[1]\nout = machine(mod)['forward'](ones(1, 8))", ["4 weights", "`steps.0.weight`"], ("(ones(1, 8))", "(*[ones(1, 8)] * 5)"), "out.shape == (1, 2)", alters=True),
    Case("weights-not-passed", CONV + "weights = {'main': [ones(8, 4, 3, 3)]}\nout = machine(mod)['main'](ones(1, 4, 6, 6))", ["`w`"], ("[ones(8, 4, 3, 3)]", "[]"), "out.numpy().max() == 36"),
    Case("input-not-a-tensor", "v = var('v', (2,))\nout = machine(module([v], v + v))['main']([1, 2])", ["`v`", "tvm.runtime.tensor"], ("[1, 2]", "ones(3)"), "list(out.numpy()) == [2, 4]"),
    Case("several-results", "out = machine(module([x], relax.op.split(x, 2, 1)))['main'](ones(1, 4, 6, 6)).numpy()", ["`[0]`"], (".numpy()", ".qzx()"), "out.shape == (1, 2, 6, 6)"),
    Case("model-needs-a-machine", RELU + "ex = tvm.compile(mod, 'llvm')\nout = ex['main'](ones(1, 4, 6, 6))", ["VirtualMachine"], ("compile(mod", "compile(row_sums()"), "out.shape == (1, 4, 6, 6)"),
    Case("input-count", "kernel = tvm.compile(row_sums(), 'llvm')\ndata = ones(16, 32)\nout = kernel(data)", ["2 arguments"], ("(data)", "(data, data)"), "out.numpy()[0] == 32"),
    Case("packed-function-name", "tvm.register_global_func('demo.copy_out', lambda a, b: b.copyfrom(a), override=True)\nmod = module([x], relax.call_dps_packed('demo.copyout', (x,), x.ty))\nout = machine(mod)['main'](ones(1, 4, 6, 6))", ["`demo.copy_out`"], ("copyout", "copy_out"), "out.numpy().min() == 1"),
    Case("builder-scope", "bb = relax.BlockBuilder()\nwith bb.function('main', [x]):\n    y = bb.emit(relax.op.exp(x))\nmod = bb.get()", ["emit_func_output"], ("bb.emit(", "bb.emit_func_output("), "shape_of(mod) == (1, 4, 6, 6)"),
    Case("relax-value-in-topi", "from tvm import topi\nbb = relax.BlockBuilder()\nwith bb.function('main', [x]):\n    bb.emit_func_output(bb.emit(topi.nn.relu(x)))\nmod = bb.get()", ["emit_te(topi.nn.relu, x)"], ("topi.nn", "relax.op.nn"), "'call_tir' in str(mod)"),
    Case("visitor-not-decorated", RELU + "class Same(relax.PyExprMutator):\n    pass\nnew = Same(mod).visit_expr(mod['main'])", ["`Same`", "mutator"], ("visit_expr", "qzx"), "new.params"),
    Case("loss-not-scalar", "mod = module([x], relax.op.exp(x))\nnew = relax.transform.Gradient('main')(mod)", ["(1, 4, 6, 6)"], ("exp", "sum"), "new['main_adjoint']", alters=True),
    Case("gradient-needs-dataflow", "mod = relax.transform.ToNonDataflow()(module([x], relax.op.sum(x)))\nnew = relax.transform.Gradient('main')(mod)", ["dataflow"], ("ToNonDataflow", "Normalize"), "new['main_adjoint']"),
    Case("pipeline-does-not-lower", RELU + "ex = relax.build(mod, 'llvm', relax_pipeline=relax.transform.FoldConstant())", ["FoldConstant", "default_build"], ("relax.transform.FoldConstant()", "'default'"), "ex is not None", "nn.relu"),
    Case("no-lowering-for-layout", "w = var('w', (6, 2, 3, 3))\nex = tvm.compile(module([x, w], relax.op.nn.conv2d_transpose(x, w, data_layout='NHWC')), 'llvm')", ["NHWC", "NCHW"], ("(x, w, data_layout='NHWC')", "(relax.op.permute_dims(x, [0, 3, 1, 2]), w)"), None, "nn.conv2d_transpose"),
    Case("consumed-loop", LOOPS + "outer, inner = sch.split(row, [None, 4])\nsch.unroll(row)", ["`outer`", "`inner`"], ("unroll(row)", "unroll(outer)"), "'T.unroll(4)' in str(sch.mod)"),
    Case("argument-type", LOOPS + "outer, inner = sch.split(row, 8)", ["`factors`"], ("8)", "[2, 8])"), "int(sch.get(inner).extent) == 8", fixer="list_the_factors"),
    Case("argument-type", "gain = np.ones(4, 'float32')" + SCRIPT.replace("R.matmul(x, w)", "R.multiply(x, gain)"), ["relax.const"], ("x, gain", "x, x"), "'multiply' in str(Net)", fixer="make_script_constant"),
    Case("schedule-precondition", TWO_STAGES + "sch.compute_inline(sch.get_sblock('C'))", ["reverse_compute_inline"], ("sblock('C')", "sblock('B')"), "str(sch.mod).count('T.grid') == 1", fixer="move_the_consumer"),
    Case("schedule-precondition", TWO_STAGES + "i, j = sch.get_loops(sch.get_sblock('C'))\nio, ii = sch.split(i, [2, 4])\njo, ji = sch.split(j, [2, 4])\ntile = sch.fuse(io, jo)", ["reorder"], ("io, jo", "ii, jo"), "int(sch.get(tile).extent) == 4", fixer="reorder_before_fusing"),
    Case("ill-formed-reason", SCRIPT.replace("        return y", "        R.print(y)\n        return y"), ["pure=False"], ("R.print", "R.exp"), "not Net['main'].is_pure"),
    Case("ill-formed-reason", SCRIPT.replace("y = R", 'y: R.Tensor((3, 3), "float32") = R'), ["(3, 3)", "(2, 8)"], ("(3, 3)", "(2, 8)"), "shape_of(Net) == (2, 8)", alters=True),
    Case("product-shapes", LAYERS.replace("(1, 8)", "(1, 2, 4)"), ["not flattened"], ("(1, 2, 4)", "(1, 8)"), "'reshape' in str(mod)", "matmul"),
    Case("output-outside-dataflow", "bb = relax.BlockBuilder()\nwith bb.function('main', [x]):\n    bb.emit_func_output(bb.emit_output(relax.op.exp(x)))\nmod = bb.get()", ["`emit`"], ("bb.emit_output", "bb.emit"), "shape_of(mod) == (1, 4, 6, 6)"),
    Case("which-function", "mod = relax.transform.LegalizeOps()(module([x], relax.op.exp(x + x)))\nsch = tvm.s_tir.Schedule(mod)\nblock = sch.get_sblock('T_add')", ["work_on"], ("'T_add'", "'T_add', 'add'"), "sch.get(block).name_hint == 'T_add'"),
    Case("target-string", "target = tvm.target.Target('llvm -model=3399 -system-lib -cl-opt=-x86-asm-syntax=intel')", ["`system-lib` is no longer"], (" -model=3399 -system-lib -cl-opt=-x86-asm-syntax=intel", ""), "target.attrs['model'] == '3399'"),
    Case("model-input", "v = var('v', (2,), 'int8')\nout = machine(module([v], v + v))['main'](tvm.runtime.tensor(np.array([0.25, 0.5], 'float32')))", ["`v`"], ("'float32'", "'int8'"), no_fix=True),
    Case("pinned-to-another-size", "import tvm_nbdebug\nmodel = onnx_model([helper.make_node('Relu', ['photo'], ['y'])], ['n', 4], {})\nmod = from_onnx(tvm_nbdebug.repair(model, shapes={'photo': (2, 4)}))\nvm = machine(mod)\nout = vm['main'](tvm.runtime.tensor(np.ones((3, 4), 'float32')))", ["(2, 4)", "(3, 4)"], ("(3, 4)", "(3, 5)"), "tuple(out.shape) == (3, 4)", alters=True),
    Case("converter-ignores-attribute", "node = helper.make_node('Resize', ['photo', '', 'by'], ['big'], mode='nearest', axes=[2, 3])\nmodel = onnx_model([node], [1, 2, 4, 4], {'by': np.array([2, 3], 'float32')}, opset=19)\nmod = from_onnx(model)", ["ignores `axes`"], ("'', 'by'", "'', 'photo'"), "shape_of(mod) == (1, 2, 8, 12)"),
]  # fmt: skip
