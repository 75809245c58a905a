"""Mistakes on TVM 0.19. Each cell runs after `SETUP`."""

import platform

from tests.hints.case import ONNX, Case, relay_case

SETUP = (
    """
import numpy as np
import tvm
from tvm import autotvm, relay, rpc, te
from tvm.contrib import graph_executor
from tvm.relay.dataflow_pattern import is_op, wildcard

x = relay.var("x", shape=(1, 4, 6, 6))
rows = relay.var("rows", shape=(2, 6))
A = te.placeholder((128,), name="A")

def module(y):
    return tvm.IRModule.from_expr(y)

def build(y):
    return relay.build(module(y), target="llvm")

def shape_of(y):
    return tuple(map(int, relay.transform.InferTypeLocal(y).shape))

def executor(y):
    return graph_executor.GraphModule(build(y)["default"](tvm.cpu()))
"""
    + ONNX
)

FOREIGN = "x86_64" if platform.machine() in ("aarch64", "arm64") else "aarch64"
MALI = """
image = relay.var("image", shape=(1, 12, 20, 4))
y = relay.nn.conv2d(image, relay.var("k"), channels=24, kernel_size=(3, 3), padding=(1, 1), data_layout="NHWC", kernel_layout="HWIO")
lib = relay.build(module(y), target=tvm.target.Target("opencl -device=mali", host="llvm"))
"""
CONV = 'relay.nn.conv2d(x, relay.var("k", shape=(8, 4, 3, 3)), channels=8, kernel_size=(3, 3))'
PATTERN = 'patterns = [("dsp.relu_exp", is_op("exp")(is_op("nn.relu")(wildcard())))]\n'
RESIZE = """
node = helper.make_node("Resize", ["photo", "", "factors"], ["big"], name="up", mode="nearest", axes=[2, 3])
model = onnx_model([node], [1, 2, 4, 4], {"factors": np.array([2, 3], "float32")}, opset=18)
mod, params = relay.frontend.from_onnx(model)
"""
REWRITES = """
steps = tvm.transform.Sequential([
    tvm.transform.module_pass(lambda mod, _: mod, opt_level=0, name=f"MyRewriteV{n}") for n in (1, 2)
])
"""
DOUBLE = "B = te.compute((128,), lambda i: A[i] * 2, name='B')\ns = te.create_schedule(B.op)\n"

CASES = [
    Case("fallback-does-not-fit", MALI, ["tile_co", "3 factors", "256 threads"], ("opencl -device=mali", "opencl -device=kali -x"), '"__kernel" in lib.lib.imported_modules[0].get_source()', "nn.conv2d"),
    Case("fallback-other-layout", MALI, ["ConvertLayout"], ("channels=24, ", ""), "lib is not None"),
    Case(
        "record-does-not-fit",
        f"""
mod = module({CONV})
task, = autotvm.task.extract_from_program(mod, target="llvm", params={{}})
config = task.config_space.get(0)
del config._entity_map["tile_ow"]
with autotvm.task.ApplyConfig(config):
    lib = relay.build(mod, target="llvm")
""",
        ["tile_ow", "does not have"],
        ('del config._entity_map["tile_ow"]', ""),
    ),
    Case("untuned-workloads", f"lib = relay.build(module({CONV}), target='llvm')", ["1 workload", "tile_oc"], (CONV, "relay.nn.relu(x)")),
    relay_case("wrong-argument", "relay.nn.softmax(x, axis=2 / 2)", ["`axis`", "1.0", "//"], ("2 / 2", "9"), (1, 4, 6, 6), "nn.softmax"),
    relay_case("wrong-argument", "relay.clip(x, relay.const(-1.0), relay.const(1.0))", ["a_min", "a_max"], ("relay.const(1.0)", "1.0, 2"), (1, 4, 6, 6), "clip"),
    relay_case("wrong-argument", "relay.add(x, np.ones(6))", ["`rhs`", "ndarray"], ("np.ones(6)", "relay.const(np.ones(5))"), (1, 4, 6, 6)),
    relay_case("wrong-argument", "relay.nn.relu(relay.split(x, 2, 1))", ["`data`", "[0]"], ("1))", "1).astuple())"), (1, 2, 6, 6)),
    relay_case("number-as-operand", "0.5 * x", ["0.5", "float32"], ("0.5", "relay.const(1)"), (1, 4, 6, 6)),
    relay_case("odd-dtype", "relay.add(x, x) + relay.const(1)", ["int32", "float32"], ("relay.const(1)", "relay.ones((5,), 'float32')"), (1, 4, 6, 6), "add"),
    Case(
        "odd-dtype",
        """
nodes = [helper.make_node("Mul", ["photo", "gain"], ["a"], name="stem/scale"), helper.make_node("Tanh", ["a"], ["b"])]
model = onnx_model(nodes, [1, 3], {"gain": np.ones(3)})
mod, params = relay.frontend.from_onnx(model)
lib = relay.build(mod, target="llvm", params=params)
""",
        ["`gain` is float64", "stem/scale"],
        ("np.ones(3)", 'np.ones(5, "float32")'),
        "lib is not None",
        "multiply",
    ),
    relay_case("float-indices", "relay.take(x, relay.const([0.0]), axis=1)", ["integer"], ("0.0", "0"), (1, 1, 6, 6)),
    relay_case("input-rank", "relay.nn.max_pool2d(relay.var('frame', shape=(4, 6, 6)))", ["`frame`", "batch"], ("(4, 6, 6)", "(1, 4, 6, 6)"), (1, 4, 6, 6)),
    relay_case("input-rank", "relay.nn.conv2d(relay.var('frame'), relay.var('k', shape=(2, 5, 1, 1)))", ["`frame`", "no shape"], ("'frame'", "'frame', shape=(1, 3, 4, 4)"), (1, 2, 32, 32), "nn.conv2d", alters=True),
    relay_case("convolution-shapes", CONV.replace("8, 4, 3, 3", "3, 3, 4, 8"), ['kernel_layout="HWIO"'], ("3, 3, 4, 8", "8, 4, 3, 3")),
    relay_case("convolution-shapes", CONV.replace("8, 4, 3, 3", "8, 1, 3, 3"), ["groups=4"], ("channels=8", "groups=4, channels=8"), (1, 8, 4, 4)),
    relay_case("convolution-shapes", CONV.replace("8, 4, 3, 3", "8, 5, 3, 3"), ["5 channels", "`x`"], ("8, 5", "8, 4"), (1, 8, 4, 4), alters=True),
    relay_case("convolution-shapes", CONV.replace("channels=8", "channels=9"), ["channels=9"], ("=9", "=8"), (1, 8, 4, 4), alters=True),
    relay_case("window-too-large", "relay.nn.avg_pool2d(relay.nn.relu(x), pool_size=(9, 9))", ["(9, 9)", "(6, 6)"], ("9, 9", "6, 6"), (1, 4, 1, 1), "nn.avg_pool2d", alters=True),
    relay_case("product-shapes", "relay.nn.dense(rows, relay.var('k', shape=(6, 9)), units=9)", ["`k` is transposed"], ("6, 9", "9, 6"), (2, 9), "nn.dense"),
    relay_case("product-shapes", "relay.nn.dense(x, relay.var('k', shape=(9, 144)), units=9)", ["flatten", "144"], ("144", "6"), (1, 9)),
    relay_case("dense-sizes-differ", "relay.nn.dense(rows, relay.var('k', shape=(9, 7)))", ["7 features", "gets 6"], ("9, 7", "9, 6"), (2, 9), alters=True),
    relay_case("channel-axis", "relay.nn.bias_add(x, relay.var('b', shape=(4,)), axis=3)", ["axis=1"], ("axis=3", "axis=9"), (1, 4, 6, 6), "nn.bias_add"),
    relay_case("operands-do-not-broadcast", "x * relay.var('gain', shape=(4,))", ["`gain`", "(4, 1, 1)"], ("(4,)", "(6,)"), (1, 4, 6, 6), "multiply"),
    relay_case("operands-do-not-broadcast", "x + relay.nn.relu(relay.nn.max_pool2d(x, (2, 2)))", ["Axis 3", "nn.max_pool2d"], ("(2, 2)", "(1, 1)")),
    relay_case("concatenation-shapes", "relay.concatenate([x, relay.tile(x, (1, 2, 1, 1))], axis=0)", ["axis 1"], ("axis=0", "axis=1"), (1, 12, 6, 6), alters=True),
    relay_case("reshape-count", "relay.reshape(x, (2, 100))", ["100"], ("100", "72"), (2, 72), "reshape", alters=True),
    relay_case("axis-out-of-range", "relay.sum(x, axis=4)", ["sum"], ("=4", "=3"), (1, 4, 6), alters=True),
    relay_case("invalid-choice", "relay.nn.upsampling(x, 2, 2, method='nearest')", ["nearest_neighbor", "cubic"], ("'nearest'", "'nearest_neighbor'"), (1, 4, 12, 12), "nn.upsampling"),
    Case("params-mismatch", f"params = {{'k': np.ones((3, 3, 4, 8))}}\nlib = relay.build(module({CONV}), 'llvm', params=params)", ['params["k"]', "(3, 3, 4, 8) float64"], ("(3, 3, 4, 8))", "(8, 4, 3, 3), 'float32')"), "params['k'].shape == (8, 4, 3, 3)", "nn.conv2d"),
    Case("params-key-ignored", "y = x + relay.var('shift', shape=(6,))\nlib = relay.build(module(y), 'llvm', params={'shfit': np.ones(6, 'float32')})", ["shfit", "`shift`"], ("shfit", "unused"), "len(lib.get_params()) == 1", alters=True),
    Case("free-variables", "y = x + relay.var('b', shape=(6,))\nmod = module(relay.Function([x], y))", ["`b`"], ("relay.var('b', shape=(6,))", "x"), "len(mod['main'].params) == 2", fixer="declare_free_variables"),
    Case("type-arguments", "same = relay.Function([x], x)\nz = relay.var('z', x.type_annotation)\nlib = relay.vm.compile(module(relay.Call(same, [z], type_args=[x.type_annotation])), 'llvm')", ["type_args"], ("[x.type_annotation]", "[]"), "lib is not None"),
    Case("layout-not-implemented", "y = relay.nn.conv2d(x, relay.var('k'), channels=2, kernel_size=(3, 3), kernel_layout='HWIO')\nlib = relay.build(module(y), 'llvm')", ["OIHW"], ("HWIO", "OIHW"), "lib is not None", "nn.conv2d"),
    Case("bare-assertion", "packed = tvm.topi.nn.binarize_pack(te.placeholder((2, 40)))", ["% 32 == 0", "`axis` is `1`"], ("40", "64")),
    Case("kernel-layout-missing", f"mod = relay.transform.InferType()(module({CONV}))\nnew = relay.transform.ConvertLayout({{'nn.conv2d': ['NHWC']}})(mod)", ["kernel layout"], ("'NHWC'", "'NHWC', 'HWIO'"), "'NHWC' in str(new)", "nn.conv2d"),
    Case("symbolic-source", "lib = build(relay.exp(relay.var('rows', shape=(relay.Any(), 3))))", ["`rows`", "(?, 3)"], ("relay.Any()", "2"), "lib is not None", alters=True),
    Case("symbolic-source", "model = onnx_model([helper.make_node('Relu', ['photo'], ['r'])], ['batch', 3], {})\nmod, _ = relay.frontend.from_onnx(model)\nlib = relay.build(mod, 'llvm')", ["`photo`"], ("'batch'", "2"), "lib is not None", alters=True),
    Case("symbolic-source", "exe = relay.build(module(relay.argwhere(x)), 'llvm')", ["argwhere"], ("argwhere", "exp"), "exe.bytecode", "argwhere"),
    Case("graph-executor-control-flow", "y = relay.If(relay.sum(x) > relay.const(0.0), x, -x)\nrun = relay.create_executor('graph', mod=module(y)).evaluate()", ["relay.vm"], ("'graph'", "'vm'"), "run(-np.ones((1, 4, 6, 6), 'float32')).numpy().min() == 1"),
    Case("composite-left-over", PATTERN + "mod = relay.transform.MergeComposite(patterns)(module(relay.exp(relay.nn.relu(x))))\nlib = relay.build(mod, 'llvm')", ["dsp.relu_exp"], ("relay.exp(", "relay.log("), "lib is not None"),
    Case(
        "external-codegen-missing",
        PATTERN + "mod = module(relay.exp(relay.nn.relu(x)))\nt = relay.transform\nmod = tvm.transform.Sequential([t.MergeComposite(patterns), t.AnnotateTarget('dsp'), t.PartitionGraph()])(mod)\nlib = relay.build(mod, 'llvm')",
        ["relay.ext.dsp"],
        ("relay.exp(", "relay.log("),
        "'dsp' not in str(mod)",
    ),
    Case("unbound-kernel", "B = te.compute(A.shape, lambda i: A[i] * 2)\ns = te.create_schedule(B.op)\nf = tvm.build(s, [A, B], 'opencl')", ["threadIdx"], ("opencl", "llvm"), "'get_local_id' in f.imported_modules[0].get_source()"),
    Case("tensor-not-an-argument", "W = te.placeholder((128,), name='weights')\nB = te.compute(A.shape, lambda i: A[i] * W[i])\nf = tvm.build(te.create_schedule(B.op), [A, B])", ["weights"], ("[A, B]", "[A, W, B]"), "f is not None"),
    Case("python-in-compute", "B = te.compute(A.shape, lambda i: A[i] if i > 1 and i < 9 else 0.0)", ["truth value"], ("if i > 1 and i < 9 else 0.0", ""), "'if_then_else' in str(B.op.body)"),
    Case("python-in-compute", "B = te.compute(A.shape, lambda i: A[i / 2])", ["/"], ("/", "//"), "'//' in str(B.op.body)"),
    Case("no-current-target", "lib = relay.build(module(relay.exp(x)))", ["target"], ("(x))", "(x)), 'llvm'"), "lib is not None"),
    Case("codegen-not-built", "lib = relay.build(module(relay.exp(x)), 'cuda')\nm = graph_executor.GraphModule(lib['default'](tvm.cuda(0)))", ["cuda"], ("'cuda'", "'llvm'"), "m.run() is None"),
    Case("cpu-ignored", "lib = relay.build(module(relay.exp(x)), 'llvm -mcpu=cortex-a53')", ["cortex-a53", "-mtriple"], ("a53", "a53 -mtriple=aarch64-linux-gnu")),
    Case("wrong-linker", f"lib = relay.build(module(relay.exp(x)), 'llvm -mtriple={FOREIGN}-linux-gnu')\nlib.export_library('board.so')", ["cross compiler"], ("'board.so'", "'board.tar'"), "__import__('os').path.exists('board.tar')"),
    Case("kernel-over-limit", "X = te.placeholder((131072,), name='X')\nB = te.compute(X.shape, lambda i: X[i] * 2)\ns = te.create_schedule(B.op)\nblock, rest = s[B].split(B.op.axis[0], nparts=1)\ns[s.cache_read(X, 'shared', [B])].compute_at(s[B], block)\ns[B].bind(block, te.thread_axis('blockIdx.x'))\ns[B].bind(s[B].split(rest, nparts=4096)[0], te.thread_axis('threadIdx.x'))\nf = tvm.build(s, [X, B], 'opencl')", ["4,096 threads", "more than 1,024", "loop i.inner.outer on threadIdx.x", "X.shared: 524,288", "65,536 on the largest"], ("'opencl'", "'opencl -max_threads_per_block=4096 -max_shared_memory_per_block=524288'")),
    Case("kernel-memory-fault", "data = te.placeholder((8, 8), name='X')\nY = te.compute(data.shape, lambda i, j: data[i, j + 1])\nf = tvm.build(te.create_schedule(Y.op), [data, Y])", ["reads outside `X`, at line 3", "`X[0, 8]`"], ("j + 1", "7 - j")),
    Case("not-uploaded", "where = __import__('os').path.abspath('exp.so')\nbuild(relay.exp(x)).export_library(where)\nboard = rpc.LocalSession()\nloaded = board.load_module('exp.so')", ["board.upload(where)"], ("load_module('exp.so')", "load_module('other.so')"), "loaded['default']"),
    Case("graph-input", "m = executor(relay.exp(x))\nm.set_input('x', tvm.nd.array(np.zeros((1, 6, 6, 4))))\nm.run()", ["float64", "transpose(0, 3, 1, 2)"], ("(1, 6, 6, 4))", "(1, 4, 6, 6), 'float32')"), "m.get_output(0).numpy().min() == 1"),
    Case("graph-input", "m = executor(relay.exp(x))\nm.set_input('data', np.zeros((1, 4, 6, 6)))\nm.run()", ["`data`", "`x`"], ("'data'", "'x'"), "m.get_output(0).numpy().min() == 1"),
    Case("input-name-ignored", "m = executor(relay.exp(x))\nm.run(data=np.zeros((1, 4, 6, 6)))", ["`data`"], ("data=", "x="), "m.get_output(0).numpy().min() == 1", alters=True),
    Case("input-reinterpreted", "m = executor(relay.exp(x))\nm.run(x=tvm.nd.array(np.ones((1, 4, 6, 6), 'int32')))", ["int32", "byte"], ("int32", "float32"), "m.get_output(0).numpy().min() > 2", alters=True),
    Case("kernel-argument", "B = te.compute(A.shape, lambda i: A[i] + 1)\nf = tvm.build(te.create_schedule(B.op), [A, B])\na, b = tvm.nd.array(np.ones(128)), tvm.nd.array(np.ones(128))\nf(a, b)", ["float32"], ("np.ones(128)", "np.ones(128, 'float32')"), "b.numpy().min() == 2"),
    Case("unconvertible-value", "B = te.compute(A.shape, lambda i: A[i] + 1)\nb = tvm.nd.empty((128,))\ntvm.build(te.create_schedule(B.op), [A, B])(np.ones(128, 'float32'), b)", ["ndarray"], ("np.ones(128, 'float32')", "b"), "b.numpy().min() == 2"),
    Case("name-moved", "dev = tvm.context('cpu', 0)\nmod = relay.Module.from_expr(x)", ["tvm.device"], ("tvm.context('cpu', 0)\nmod = relay.Module", "tvm.IRModule"), "isinstance(mod, tvm.IRModule) and dev == tvm.cpu()"),
    relay_case("misspelt-name", "relay.relu(x)", ["relay.nn.relu"], ("relu", "qzx"), (1, 4, 6, 6)),
    relay_case("misspelt-name", "relay.nn.maxpool2d(x)", ["max_pool2d"], ("maxpool2d", "max_pool2d"), (1, 4, 6, 6)),
    relay_case("misspelt-keyword", "relay.nn.max_pool2d(x, stride=(2, 2))", ["`strides`"], ("stride=(2, 2)", "strides=2.5"), (1, 4, 3, 3)),
    Case("pass-not-created", "mod = module(relay.exp(x))\ntyped = relay.transform.InferType(mod)", ["InferType()(mod)"], ("InferType(mod)", "InferType(3)"), "typed['main'].checked_type"),
    Case("types-not-inferred", "fused = relay.transform.FuseOps()(module(relay.exp(x)))", ["inferred"], ("FuseOps", "InferType"), "'Primitive' in str(fused)"),
    Case("types-not-inferred", "size = relay.exp(x).checked_type.shape[1]", ["inferred"], ("relay.exp(x).checked_type", "x.type_annotation"), "size == 4"),
    Case(
        "callee-is-not-an-operator",
        "fused = relay.transform.FuseOps()(relay.transform.InferType()(module(relay.exp(x))))\nseen = []\nrelay.analysis.post_order_visit(fused['main'], lambda e: seen.append(e) if isinstance(e, relay.Call) and e.op.name == 'exp' else None)",
        ["tvm.ir.Op"],
        ("e.op.name", "e.op.nome"),
        "seen[-1].op.name == 'exp'",
    ),
    Case(
        "pass-returns-none",
        "@tvm.transform.module_pass(opt_level=0)\ndef count(mod, ctx):\n    print(len(mod.functions))\n\nout = tvm.transform.Sequential([count])(module(x))\nprint(out['main'])",
        ["`count` returns None"],
        ("print(len(mod.functions))", "return mod['None']"),
        "out['main']",
    ),
    Case(
        "pass-breaks-module",
        "@relay.transform.function_pass(opt_level=0)\ndef keep(f, mod, ctx):\n    return f\n\n@tvm.transform.module_pass(opt_level=0)\ndef narrow(mod, ctx):\n    return module(relay.cast(x, 'float16') + x)\n\nlib = relay.build(narrow(keep(module(x))), 'no-such-kind')",
        ["`narrow` breaks the module"],
        ("relay.cast(x, 'float16') + x", "x + x"),
    ),
    Case("pass-skipped", f"steps = tvm.transform.Sequential([relay.transform.ConvertLayout({{'nn.conv2d': ['NHWC', 'HWIO']}})])\nnew = steps(module({CONV}))", ["needs 3"], ("new = ", "with tvm.transform.PassContext(opt_level=3): new = "), "'NHWC' in str(new)"),
    Case("disabled-pass-misspelt", "with tvm.transform.PassContext(disabled_pass=['FoldConstants']):\n    lib = build(relay.exp(x))", ["`FoldConstant`"], ("FoldConstants", "FoldScaleAxis"), "lib is not None"),
    Case("unconverted-nodes", "relay.frontend.from_onnx(onnx_model([helper.make_node('Swizzle', ['photo'], ['s'], name='mix')], [1, 3], {}))", ["Swizzle", "`mix`"], ("Swizzle", "Relu"), None, "Swizzle"),
    Case("converter-ignores-attribute", RESIZE, ["`axes`", "opset 18"], (", axes=[2, 3]", ""), "tuple(relay.transform.InferType()(mod)['main'].ret_type.shape) == (1, 2, 8, 12)", "Resize"),
    Case(
        "reduce-axes-dropped",
        "model = onnx_model([helper.make_node('ReduceMean', ['photo', 'axes'], ['m'], name='pool')], [1, 2, 4, 4], {'axes': np.array([2, 3])}, 18)\nmod, _ = relay.frontend.from_onnx(model)\nassert int(relay.transform.InferType()(mod)['main'].ret_type.shape[3]) == 4",
        ["`pool`", "2 axes"],
        ("[2, 3]", "[2]"),
    ),
    Case("missing-key", "space = autotvm.task.space.ConfigSpace()\nspace.define_knob('unroll', [4, 8])\nknob = space.get(0)['unrol']", ["`unrol`", "`unroll`"], ("'unrol'", "'unroll'"), "knob.val == 4"),
    Case("not-imported", "draw = tvm.contrib.tflite_runtime.create", ["import tvm.contrib.tflite_runtime"], ("contrib.tflite_runtime", "contrib.qzx"), "callable(draw)"),
    relay_case("array-dtype", "relay.cast(x, 'fp16')", ["fp16"], ("fp16", "float16"), (1, 4, 6, 6)),
    Case("target-option", "target = tvm.target.Target('llvm -target=aarch64-linux-gnu')", ["mtriple"], ("-target", "-mtriple"), "'aarch64' in target.attrs['mtriple']"),
    Case("target-attribute-missing", "from tvm import meta_schedule as ms\nB = te.compute(A.shape, lambda i: A[i] + 1)\nspace = ms.TuneContext(te.create_prim_func([A, B]), target='llvm', space_generator='post-order-apply')", ["num-cores"], ("'llvm'", "'llvm -num-cores=1'"), "space.generate_design_space()"),
    relay_case("batch-product-rank", "relay.nn.batch_matmul(x, x)", ["3 axes", "(1, 4, 6, 6)"], ("(x, x)", "(x[0], x)"), (1, 4, 6, 6), "nn.batch_matmul"),
    relay_case("dense-rank", 'relay.nn.dense(x, relay.var("w", shape=(5, 6)))', ["(-1, 6)"], ("dense(x", "dense(rows"), (1, 4, 6, 5), "nn.dense"),
    relay_case("not-a-permutation", "relay.transpose(x, (1, 2))", ["(0, 2, 1, 3)"], ("(1, 2)", "(3, 2, 1, 0)"), (1, 6, 4, 6), "transpose", alters=True),
    relay_case("uneven-split", "relay.split(x, 3, axis=1)[0]", ["size of 4", "`x`"], ("axis=1", "axis=2"), None, "split"),
    relay_case("squeezed-axis", "relay.squeeze(x, axis=[0, 1])", ["Axis 1 has size 4"], ("0, 1", "0, 7"), (4, 6, 6), "squeeze", alters=True),
    relay_case("padding-pairs", "relay.nn.pad(x, ((1, 1), (2, 2)))", ["2 pairs", "4 axes"], ("pad(x", "pad(rows"), (1, 4, 8, 10), "nn.pad"),
    relay_case("odd-dtype", 'relay.var("photo", shape=(3,), dtype="uint8") / relay.const(2.5)', ["`photo` is uint8", 'astype("float32")'], ("uint8", "float32"), (3,), "divide"),
    relay_case("operands-do-not-broadcast", 'relay.where(relay.var("mask", shape=(2, 5), dtype="bool"), relay.var("scores", shape=(2, 3, 4, 5)), relay.const(0.0))', ["(2, 1, 1, 5)"], ("(2, 5)", "(4, 5)"), (2, 3, 4, 5), "where"),
    relay_case("quantization-parameter", "relay.qnn.op.quantize(x, relay.const(0.5), relay.const(3.0))", ["`output_zero_point`", "int32"], ("3.0", "3"), (1, 4, 6, 6), "qnn.quantize"),
    relay_case("quantization-parameter", 'relay.qnn.op.requantize(x.astype("int32"), relay.var("step", shape=()), relay.const(0), relay.const(0.5), relay.const(0))', ["`input_scale`", "`step`"], ('relay.var("step", shape=())', "relay.const(0.1)"), None, "qnn.requantize"),
    relay_case("attribute-not-implemented", 'relay.nn.conv2d_transpose(x, relay.var("k", shape=(4, 2, 3, 3)), dilation=(2, 2))', ["dilation=(1, 1)", "dilation=(2, 2)"], ("dilation", "strides"), (1, 2, 8, 8), "nn.conv2d_transpose", alters=True),
    relay_case("wildcard-size", 'relay.exp(relay.var("batch", shape=(-1, 3)))', ["`batch`", "relay.Any()"], ("-1", "2"), (1, 3), alters=True),
    Case("float-indices", "node = helper.make_node('Gather', ['table', 'photo'], ['e'])\nmod, params = relay.frontend.from_onnx(onnx_model([node], [1, 3], {'table': np.ones((9, 2), 'float32')}))", ["`photo`", "int64"], ("'Gather'", "'Add'"), "shape_of(mod['main'].body) == (1, 3, 2)", "take"),
    Case("shape-for-no-input", "model = onnx_model([helper.make_node('Relu', ['photo'], ['r'])], ['n', 3], {})\nmod, params = relay.frontend.from_onnx(model, shape={'input': (2, 3)})", ["`input`", "`photo`"], ("'input'", "'photo'"), "shape_of(mod['main'].body) == (2, 3)"),
    Case("convolution-undescribed", "y = relay.nn.conv2d(relay.var('image', shape=(1, 3, 16, 16)), relay.var('k', shape=(8, 3, 3, 3)))\nwith tvm.transform.PassContext(opt_level=3):\n    lib = relay.build(module(y), target='llvm')", ["channels=8"], ("opt_level=3", "opt_level=2"), "lib is not None", "nn.conv2d"),
    Case("dtype-not-on-target", "y = relay.nn.relu(relay.var('codes', shape=(8,), dtype='int4'))\nlib = relay.build(module(y), target=tvm.target.Target('opencl', host='llvm'))", ["int4", "`codes`"], ("int4", "int8"), "lib is not None", "nn.relu", alters=True),
    Case("needed-pass-disabled", "y = relay.nn.layer_norm(rows, relay.var('g'), relay.var('b'))\nwith tvm.transform.PassContext(disabled_pass=['SimplifyInference']):\n    lib = build(y)", ["`nn.layer_norm`"], ("SimplifyInference", "FoldScaleAxis"), "lib is not None", "nn.layer_norm"),
    Case("argument-needed", f"with relay.quantize.qconfig(calibrate_mode='kl_divergence', skip_conv_layers=[]):\n    mod = relay.quantize.quantize(module({CONV}), {{'k': tvm.nd.array(np.ones((8, 4, 3, 3), 'float32'))}})", ["`dataset`"], ("kl_divergence", "global_scale")),
    Case("tuning-log-missing", "with autotvm.apply_history_best('absent.log'):\n    lib = build(relay.exp(x))", ["`absent.log`", "tune first"], ("'absent.log'", "[]"), "lib is not None"),
    Case("operator-name", "pattern = is_op('relu')(wildcard())", ["`nn.relu`"], ("relu", "qzxw"), "pattern.match(relay.nn.relu(x))"),
    Case("option-as-text", "context = tvm.transform.PassContext(config={'relay.FuseOps.max_depth': '2'})", ['"2"'], ("'2'", "2"), "context.config['relay.FuseOps.max_depth'] == 2"),
    Case("not-a-module", "pair = module(relay.exp(x)), {}\nlib = relay.build(pair, target='llvm')", ["IRModule"], ("(pair,", "(pair[0],"), "lib is not None"),
    Case("input-name", "out = executor(relay.exp(rows)).get_output(1)", ["no output 1"], ("(1)", "(0)"), "out.shape == (2, 6)"),
    Case("consumed-loop", DOUBLE + "(i,) = B.op.axis\nouter, inner = s[B].split(i, factor=8)\ns[B].parallel(i)", ["`outer`", "`inner`"], ("parallel(i)", "parallel(inner)"), "'T.parallel(16)' in str(tvm.lower(s, [A, B]))"),
    Case("threads-on-cpu", DOUBLE + "s[B].bind(B.op.axis[0], te.thread_axis('threadIdx.x'))\nkernel = tvm.build(s, [A, B], 'llvm')", ["CPU"], ("'llvm'", "'opencl'"), "kernel is not None"),
    Case("schedule-rule", "B = te.compute((128,), lambda i: A[i] * 2)\nC = te.compute((128,), lambda i: B[i] + 1)\ns = te.create_schedule(B.op)\ns[C].parallel(C.op.axis[0])", ["not in this schedule"], ("s[C].parallel(C", "s[B].parallel(B"), "'T.parallel' in str(tvm.lower(s, [A, C]))", alters=True),
    Case("nested-reduction", "k = te.reduce_axis((0, 128))\nmean = te.compute((1,), lambda i: te.sum(A[k], axis=k) / 128.0, name='mean')", ["reduction"], (" / 128.0", ""), "mean.op.input_tensors[0].op.reduce_axis"),
    Case("kernel-argument-order", "B = te.compute((4,), lambda i: A[i] + 1, name='B')\nkernel = tvm.build(te.create_schedule(B.op), [A, B], 'llvm')\na, b = tvm.nd.array(np.ones(128, 'float32')), tvm.nd.empty((4,))\nkernel(b, a)", ["kernel(a, b)"], ("kernel(b, a)", "kernel(a, a)"), "b.numpy()[0] == 2"),
    relay_case("layout-name", 'relay.nn.max_pool2d(x, (2, 2), layout="channels_last")', ["`NHWC`"], ("channels_last", "NHWC"), (1, 3, 5, 6), "nn.max_pool2d"),
    relay_case("branches-differ", "relay.If(relay.const(True), rows, relay.sum(rows, axis=1))", ["`rows`", "(2,) float32"], ("relay.sum(rows, axis=1)", "relay.exp(rows)")),
    Case("python-in-compute", "B = te.compute((128,), lambda i: np.exp(-A[i]))", ["te.exp"], ("np.", "te."), "'exp' in str(B.op.body)"),
    Case("type-arguments", "same = relay.Function([x], x)\nz = relay.var('z', x.type_annotation)\ninner = relay.Call(same, [z], None, [x.type_annotation])\nlib = relay.vm.compile(module(relay.Call(same, [inner], type_args=[x.type_annotation])), 'llvm')", ["type_args"], ("[x.type_annotation]", "[]"), "lib is not None"),
    Case("target-kind", "def make():\n    return tvm.target.Target('lvm')\n\ntarget = make()", ["`llvm`"], ("lvm", "c"), "target.kind.name == 'llvm'"),
    Case("params-mismatch", "k = np.arange(16, dtype='float32').reshape(1, 1, 4, 4)\nparams = {'k': k}\nlib = relay.build(module(relay.nn.conv2d(x, relay.var('k', shape=(4, 4, 1, 1)), channels=4, kernel_size=(1, 1))), 'llvm', params=params)", ["(1, 1, 4, 4)"], ("reshape(1, 1, 4, 4)", "reshape(4, 4, 1, 1)"), "(params['k'][:, :, 0, 0] == k[0, 0].T).all()"),
    Case("graph-input", "m = executor(relay.copy(relay.var('pixels', shape=(1, 4), dtype='uint8')))\nm.set_input('pixels', tvm.nd.array(np.full((1, 4), 0.5)))", ["do not fit uint8"], ("0.5", "5, 'uint8'"), no_fix=True),
    Case("graph-input", "m = executor(relay.exp(relay.var('flat', shape=(1, 36))))\nm.set_input('flat', np.zeros((1, 6, 6), 'float32'))", [".reshape((1, 36))"], ("np.zeros((1, 6, 6), 'float32')", "tvm.nd.array(np.zeros((1, 6, 6), 'float32'))"), "m.run() is None"),
    Case("input-reinterpreted", "m = executor(relay.exp(relay.var('flat', shape=(1, 36))))\nm.set_input('flat', tvm.nd.array(np.zeros((1, 6, 6), 'int32')))", ["int32"], ("int32", "float32")),
    Case("number-as-operand", "y = x.astype('int8') * 0.5", ["does not fit int8"], ("0.5", "relay.const(2, 'int8')"), no_fix=True),
    Case("odd-dtype", "codes = relay.var('codes', shape=(2,), dtype='int8')\nlib = build(relay.abs(codes) + relay.const(300))", ["lose values"], ("300", "3, 'int8'"), no_fix=True),
    Case("pass-returns-none", "@tvm.transform.module_pass(opt_level=0)\ndef count(mod, ctx):\n    print(len(mod.functions))\n\nout = count(module(x))", ["`count`"], ("count(module(x))", "tvm.target.Target('lvm')")),
    Case("disabled-pass-misspelt", REWRITES + "with tvm.transform.PassContext(disabled_pass=['MyRewritV2']):\n    out = steps(module(x))", ["`MyRewriteV2`"], ("MyRewritV2", "MyRewriteV1"), "out", alters=True),
    Case("converter-ignores-attribute", RESIZE.replace("axes=[2, 3]", "axes=[2, 3], antialias=0"), ["ignores `axes` "], ("axes=[2, 3], ", ""), "mod"),
]  # fmt: skip
