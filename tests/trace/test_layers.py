import pytest

from tvm_nbdebug.hints import add_hints
from tvm_nbdebug.report import Error, Frame, Report
from tvm_nbdebug.trace import places
from tvm_nbdebug.trace.layers import assign_layers, concerns_tvm, is_tvm_frame, register_layer
from tvm_nbdebug.trace.symbols import native_frame

SITE = "/env/lib/python3.11/site-packages"


def frame(text):
    """ "path:function" for Python, where "~" stands for site-packages; anything else is a C++ name."""
    if ".py:" not in text:
        return native_frame(text)
    file, function = text.replace("~", SITE).rsplit(":", 1)
    return Frame("python", function, file)


def layered(*frames, message="it broke", raised_at=None, **fields):
    report = Report(Error("ValueError", message, raised_at=raised_at), frames=list(map(frame, frames)), **fields)
    assign_layers(report)
    return report


@pytest.mark.parametrize(
    ("text", "layer"),
    [
        ("/home/me/tvm/my_model.py:main", "user"),
        ("/home/me/tvm/tests/python/relay/test_op.py:test_add", "user"),
        ("~/numpy/core/numeric.py:full", "other"),
        ("~/nnvm-0.8.0-py3.5.egg/nnvm/frontend/onnx.py:from_onnx", "frontend"),
        ("/src/tvm/topi/python/topi/cuda/dense.py:schedule_dense", "topi-schedule"),
        (r"C:\py\Lib\site-packages\tvm\topi\nn\conv2d.py:conv2d_nchw", "topi-compute"),
        ("~/tvm/topi/x86/conv2d_alter_op.py:_alter_conv2d_layout", "graph-pass"),
        ("~/tvm/relay/op/strategy/cuda.py:conv2d_strategy_cuda", "te-compiler"),
        ("~/tvm/relay/op/nn/nn.py:dense", "ir"),
        ("~/tvm/relax/frontend/nn/modules.py:forward", "ir"),
        ("~/tvm/relay/op/transform.py:expand_dims", "ir"),
        ("~/tvm/relay/transform/transform.py:un_cps", "graph-pass"),
        ("tvm::codegen::DeviceSourceModuleNode::GetFunction()", "runtime"),
        ("~/tvm/relay/quantize/quantize.py:quantize", "graph-pass"),
        ("~/tvm/s_tir/meta_schedule/tune.py:tune_tasks", "tuning"),
        ("~/tvm/tirx/script/parser/entry.py:prim_func", "script"),
        ("~/tvm/tirx/build.py:build", "driver"),
        ("~/tvm/contrib/ndk.py:create_shared", "codegen"),
        ("~/tvm/rpc/client.py:connect", "rpc"),
        ("~/tvm_ffi/libinfo.py:find_libtvm_ffi", "ffi"),
        ("~/tvm_ffi/cpp/extension.py:build_ninja", "codegen"),
        ("~/tilelang/jit/adapter/libgen.py:compile_lib", "codegen"),
        ("~/tilelang/utils/target.py:determine_target", "target"),
        ("~/mlc_llm/support/auto_device.py:detect_device", "target"),
        ("~/tilelang/engine/lower.py:lower", "driver"),
        ("~/mlc_llm/serve/engine.py:generate", "runtime"),
        ("tvm::relay::TypeSolver::Solve()", "type-inference"),
        ("tvm::relay::FuseMutator::Transform()", "graph-pass"),
        ("tvm::relay::ScheduleGetter::Create()", "te-compiler"),
        ("tvm::ir::StorageFlatten()", "tir"),
        ("tvm::codegen::CodeGenCUDA::PrintType()", "codegen"),
        ("tvm::TargetInternal::FromString()", "target"),
        ("tvm::runtime::vm::VirtualMachine::RunLoop()", "runtime"),
    ],
)
def test_a_frame_s_own_layer(text, layer):
    report = layered(text)
    assert (report.frames[0].layer, report.frames[0].plumbing, report.layer) == (layer, False, layer)


def test_plumbing_is_passed_over():
    report = layered("tvm::relay::FuseOps()", "tvm::relay::ExprMutator::VisitExpr()", "_ZN3tvm5relay9", "TVMFuncCall")
    assert [f.plumbing for f in report.frames] == [False, True, True, True]
    assert [f.layer for f in report.frames] == ["graph-pass", "graph-pass", "graph-pass", "ffi"]
    assert (report.layer, report.failing_frame) == ("graph-pass", 0)


def test_cpython_s_frames_are_plumbing():
    report = Report(Error(None, "x"), frames=[native_frame("run_mod", "Python/pythonrun.c", 1), native_frame("_start")])
    assign_layers(report)
    assert all(f.plumbing for f in report.frames)


def test_a_library_fails_on_behalf_of_its_caller():
    assert layered("~/tvm/topi/nn/dense.py:dense", "~/tvm/tir/expr.py:__bool__").layer == "topi-compute"
    assert layered("~/tvm/relay/frontend/onnx.py:convert", "~/numpy/core/numeric.py:full").layer == "frontend"


@pytest.mark.parametrize("utility", ["tvm::tir::TransformShape()", "tvm::relay::GetReduceAxes()", "tvm::topi::f()"])
def test_a_type_relation_answers_for_its_utilities(utility):
    site = "/x/tvm/src/tir/ir/data_layout.cc:330"
    assert layered("tvm::relay::FuseOps()", "tvm::relay::SumRel()", utility, raised_at=site).layer == "type-inference"


@pytest.mark.parametrize("reason", ["Mismatched type on argument #1", "module 'tvm.tirx' has no attribute 'f'"])
def test_a_diagnostic_at_a_script_s_line_is_the_script_s(reason):
    assert layered("model.py:<module>", message=f"error: {reason}\n --> model.py:3:9").layer == "script"


@pytest.mark.parametrize(
    ("message", "layer"),
    [
        ("Invoking function main expects 3 arguments (x, w, b), but 1 arguments were provided", "runtime"),
        ("Function ir.GetOp expects 1 arguments, but 2 were provided", "ffi"),
        ("Source module cannot execute, to get executable module build TVM with 'cl' runtime support", "runtime"),
    ],
)
def test_running_a_module_is_the_runtime_s(message, layer):
    assert layered(message=message, raised_at="/x/tvm/src/target/source/source_module.cc:9").layer == layer


def test_the_user_s_callback_is_the_user_s():
    assert layered("tvm::relay::FuseOps()", "model.py:visit", failed_pass="FuseOps").layer == "user"


@pytest.mark.parametrize(("name", "layer"), [("ConvertLayout", "graph-pass"), ("tirx.VectorizeLoop", "tir")])
def test_the_pass_decides_when_the_frames_are_vague(name, layer):
    assert layered("model.py:<module>", "tvm::ffi::SeqBaseObj::at()", failed_pass=name).layer == layer


def test_the_throw_site_and_then_the_message_stand_in_for_frames():
    assert layered(raised_at=r"D:\a\tvm\src\target\llvm\codegen_llvm.cc:3").layer == "codegen"
    assert layered(message="CUDA: out of memory").layer == "runtime"
    assert layered().layer == "other"


def test_only_a_failed_conversion_is_the_ffi_s():
    call = ("~/tvm/relay/op/nn/nn.py:softmax", "~/tvm/_ffi/base.py:raise_last_ffi_error")
    assert layered(*call, message="error while converting argument 1: expected int but got float").layer == "ffi"
    assert layered(*call, message="shape mismatch: expected 128 but got 126").layer == "ir"


def test_a_cell_is_the_user_s_wherever_its_file_is():
    assert not is_tvm_frame(Frame("python", "f", f"{SITE}/tvm/relay/x.py", cell=3))


@pytest.mark.parametrize(
    ("message", "expected"),
    [
        ("cannot import name 'relay' from 'tvm'", True),
        ("module 'tvm.te' has no attribute 'create_schedule'", True),
        ("'Tensor' object has no attribute 'asnumpy'", False),
        ("No such file or directory: '/home/me/tvm/model.onnx'", False),
        ("No module named 'tvm_helpers'", False),
    ],
)
def test_concerns_tvm_by_its_words(message, expected):
    assert concerns_tvm(layered("model.py:main", message=message)) is expected


def test_a_registered_layer_wins(monkeypatch):
    monkeypatch.setattr(places, "_registered", [])
    register_layer(r"/acme_npu/.*:emit", "codegen")
    assert layered("~/acme_npu/backend.py:emit_kernel").layer == "codegen"
    with pytest.raises(ValueError, match="not a layer"):
        register_layer("x", "backend")


def test_the_pass_manager_and_a_call_from_a_users_pass_are_in_passes():
    manager, call = "~/tvm/ir/transform.py:__call__", "~/tvm/_ffi/_ctypes/packed_func.py:__call__"
    report = layered("model.py:<module>", manager, call, "model.py:transform_module", call)
    assert [frame.layer for frame in report.frames] == ["user", "graph-pass", "ffi", "user", "ffi"]
    assert report.layer == "graph-pass"


def test_a_source_line_in_a_passs_error_does_not_make_it_the_parsers():
    frames = "kernel.py:<module>", "~/tilelang/engine/lower.py:lower", "tvm::tl::LayoutInferencer::Run()"
    report = layered(*frames, message="Layout conflict between A and B\n --> kernel.py:12")
    assert report.layer == "tir"
    assert "script-rejected" not in [hint.id for hint in add_hints(report).hints]
