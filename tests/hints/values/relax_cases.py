"""Mistakes on current TVM. Each cell runs after `SETUP`."""

from tests.hints.values.case import ONNX, Case, relax_case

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

CASES = [
    relax_case("wrong-argument", {}, "relax.op.nn.softmax(x, axis=2 / 2)", ["`axis`", "1.0"], ("2 / 2", "9"), (1, 4, 6, 6), "nn.softmax"),
    relax_case("number-as-operand", {}, "x * 0.5", ["relax.const(0.5"], ("0.5", "relax.const(1)"), (1, 4, 6, 6)),
    relax_case("odd-dtype", {"gain": "(6,), 'float16'"}, "x * gain", ["`gain` is float16"], ("(6,), 'float16'", "(5,)"), (1, 4, 6, 6), "multiply"),
    Case("odd-dtype", LAYERS.replace("(12, 2)", "(12, 2, dtype='float16')"), ["steps.1.weight", ".to("], ("12, 2, dtype='float16'", "9, 2"), "'float16' not in str(mod)", "matmul"),
    Case("product-shapes", LAYERS.replace("(12, 2)", "(10, 2)"), ["steps.1.weight", "steps.0.weight"], ("10, 2", "12, 2"), "mod['forward']", "matmul"),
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
    Case("empty-window", "mod = module([x], relax.op.nn.max_pool2d(x, (9, 9)))\nex = tvm.compile(mod, 'llvm')", ["(9, 9)"], ("9, 9", "5, 5"), "shape_of(mod) == (1, 4, 1, 1)"),
    Case("invalid-choice", "mod = module([x], relax.op.image.resize2d(x, (9, 9), method='bicubic'))\nex = tvm.compile(mod, 'llvm')", ["`cubic`"], ("bicubic", "linear"), "ex is not None", "image.resize2d"),
    Case("params-mismatch", CONV + "values = {'w': np.ones((8, 4, 3, 3))}\nbound = relax.transform.BindParams('main', values)(mod)", ["float64"], ("3))}", "3), 'float32')}"), "len(bound['main'].params) == 1"),
    Case("unknown-name", CONV + "bound = relax.transform.BindParams('main', {'ww': np.ones((8, 4, 3, 3), 'float32')})(mod)", ["`ww`"], ("'ww'", "'w'"), "len(bound['main'].params) == 1"),
    Case(
        "free-variables",
        "bias = var('b', (6,))\nbb = relax.BlockBuilder()\nwith bb.function('main', [x]):\n    bb.emit_func_output(relax.op.add(x, bias))\nex = tvm.compile(bb.get(), 'llvm')",
        ["`b`"],
        ("[x]", "[x, bias]"),
        "ex is not None",
    ),
    Case("layout-list-too-short", CONV + "new = relax.transform.ConvertLayout({'relax.nn.conv2d': ['NHWC']})(mod)", ["kernel layout"], ("'NHWC'", "'NHWC', 'OHWI'"), "'OHWI' in str(new)", "nn.conv2d"),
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
    Case("member-renamed", "block = tvm.s_tir.Schedule(row_sums()).get_block('total')", ["get_sblock"], ("get_block", "get_sblock"), "block is not None"),
    Case("misspelt-name", "y = relax.op.relu(x)", ["relax.op.nn.relu"], ("relu", "qzx"), "y.op.name == 'relax.nn.relu'"),
    Case("script-name", KERNEL.replace("(s_tir=True)", "").replace("sblock", "block"), ["sblock"], ("T.block", "T.sblock"), "tvm.compile(double, 'llvm')"),
    Case("script-needs-s-tir", KERNEL.replace("(s_tir=True)", ""), ["s_tir=True"], ("prim_func", "prim_func(s_tir=True)"), "tvm.compile(double, 'llvm')"),
    Case("ill-formed-reason", CALLS_KERNEL, ["`double`", "(5,)", "check_well_formed"], ("(5,)", "(4,)"), "shape_of(Net) == (4,)", "call_tir"),
    Case("script-undefined", SCRIPT.replace("            R.output(y)\n", ""), ["`y`"], ("return y", "return x"), "shape_of(Net) == (2, 8)"),
    Case("reduction-loop", LOOPS + "sch.parallel(column)", ["`column`", "`row`", "rfactor"], ("parallel(column)", "split(column, [2, 2])"), "'T.parallel(16)' in str(sch.mod)"),
    Case("block-name", "sch = tvm.s_tir.Schedule(row_sums())\nblock = sch.get_sblock('C')", ["`total`"], ("'C'", "'total'"), "sch.get(block).name_hint == 'total'"),
    Case("schedule-precondition", LOOPS + "outer, inner = sch.split(column, [2, 4])", ["split"], ("2, 4", "8, 4"), "int(sch.get(outer).extent) == 8"),
    Case("pass-not-created", RELU + "new = relax.transform.LegalizeOps(mod)", ["LegalizeOps()(mod)"], ("Ops(mod)", "Ops(3)"), "'call_tir' in str(new)"),
    Case("unpacked-module", "model = onnx_model([helper.make_node('Relu', ['photo'], ['r'])], [1, 3], {})\nmod, params = from_onnx(model)", ["detach_params"], ("mod, params", "mod"), "shape_of(mod) == (1, 3)"),
    Case("unconverted-nodes", "from_onnx(onnx_model([helper.make_node('Swizzle', ['photo'], ['s'], name='mix')], [1, 3], {}))", ["Swizzle", "`mix`"], ("Swizzle", "Relu"), None, "Swizzle"),
    Case("shape-name-ignored", "model = onnx_model([helper.make_node('Relu', ['photo'], ['r'])], ['n', 3], {})\nmod = from_onnx(model, shape_dict={'input': [2, 3]})", ["`input`", "`photo`"], ("'input'", "'photo'"), "shape_of(mod) == (2, 3)"),
    Case(
        "built-ill-formed",
        "bb = relax.BlockBuilder()\nwith bb.function('main', [x]):\n    with bb.dataflow():\n        y = bb.emit(relax.op.exp(x))\n    bb.emit_func_output(y)\nex = tvm.compile(bb.get(), 'llvm')",
        ["DataflowVar", "emit_output"],
        ("bb.emit(", "bb.emit_output("),
    ),
]  # fmt: skip
