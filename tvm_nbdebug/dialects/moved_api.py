"""Where TVM's public names went, and which were removed. Made by comparing the releases from 0.5 to 0.27."""

import pkgutil
from dataclasses import dataclass


def _moved(names: str, old_home: str, *new_homes: str) -> dict[str, tuple[str, ...]]:
    return {f"{old_home}.{name}": tuple(f"{home}.{name}" for home in new_homes) for name in names.split()}


#: An old dotted name to its later ones, oldest first. A module's entry also covers its members that have none.
RENAMES: dict[str, tuple[str, ...]] = {
    # 0.7 split the top-level namespace.
    **_moved("placeholder compute scan extern var reduce_axis thread_axis comm_reducer tag_scope", "tvm", "tvm.te"),
    **_moved("create_schedule decl_tensor_intrin schedule tensor hybrid sum min max all any", "tvm", "tvm.te"),
    **_moved("exp erf tanh sigmoid log cos sin atan sqrt rsqrt floor ceil trunc abs round power", "tvm", "tvm.te"),
    **_moved("if_then_else div indexdiv indexmod floordiv floormod min_value max_value", "tvm", "tvm.te"),
    **_moved("const decl_buffer call_packed call_extern call_intrin call_pure_extern", "tvm", "tvm.tir", "tvm.tirx"),
    **_moved("call_llvm_intrin expr stmt", "tvm", "tvm.tir", "tvm.tirx"),
    **_moved("load_json save_json", "tvm", "tvm.ir"),
    "tvm.ir_builder": ("tvm.tir.ir_builder",),
    "tvm.ir_pass": ("tvm.tir.transform", "tvm.tirx.transform"),
    "tvm.select": ("tvm.te.if_then_else",),
    "tvm.convert": ("tvm.runtime.convert",),
    "tvm.codegen": ("tvm.target.codegen",),
    "tvm.module": ("tvm.runtime",),
    "tvm.module.load": ("tvm.runtime.load_module",),
    "tvm.ndarray": ("tvm.nd", "tvm.runtime"),
    "tvm.build_config": ("tvm.transform.PassContext",),
    "tvm.register_node": ("tvm.register_object",),
    "tvm.relay.build_config": ("tvm.transform.PassContext",),
    "tvm.relay.Module": ("tvm.IRModule",),
    "tvm.relay.module.Module": ("tvm.IRModule",),
    "tvm.relay.ir_pass": ("tvm.relay.analysis",),
    "tvm.relay.ir_pass.infer_type": ("tvm.relay.transform.InferType",),
    "tvm.relay.analysis.alpha_equal": ("tvm.ir.structural_equal", "tvm_ffi.structural_equal"),
    **_moved("Sequential PassContext module_pass PrintIR", "tvm.relay.transform", "tvm.transform"),
    "topi": ("tvm.topi",),
    # 0.8
    "topi.util": ("tvm.topi.utils",),
    "tvm.topi.util": ("tvm.topi.utils",),
    "tvm.context": ("tvm.device",),
    "tvm.gpu": ("tvm.cuda",),
    "tvm.cl": ("tvm.opencl",),
    "tvm.mtl": ("tvm.metal",),
    "tvm.target.create": ("tvm.target.Target",),
    "tvm.target.current_target": ("tvm.target.Target.current",),
    "tvm.contrib.util": ("tvm.contrib.utils", "tvm.support.utils"),
    "tvm.contrib.rpc": ("tvm.rpc",),
    "tvm.contrib.graph_runtime": ("tvm.contrib.graph_executor",),
    "tvm.contrib.debugger.debug_runtime": ("tvm.contrib.debugger.debug_executor",),
    "tvm.relay.backend.compile_engine": ("tvm.relay.backend.te_compiler",),
    "tvm.relay.backend.graph_runtime_codegen": ("tvm.relay.backend.graph_executor_codegen",),
    "tvm.auto_scheduler.create_task": ("tvm.auto_scheduler.SearchTask",),
    # 0.20 to 0.23, with the move to tvm-ffi
    "tvm.relax.DynTensorType": ("tvm.relax.TensorType",),
    "tvm.relax.Executable": ("tvm.relax.VMExecutable",),
    "tvm.relax.vm.build": ("tvm.relax.build",),
    "tvm.ir.RelayExpr": ("tvm.ir.RelaxExpr", "tvm.ir.Expr"),
    "tvm.runtime.relax_vm": ("tvm.runtime.vm",),
    "tvm._ffi": ("tvm.ffi", "tvm_ffi"),
    "tvm._ffi.base": ("tvm.base",),
    "tvm._ffi.libinfo": ("tvm.libinfo",),
    "tvm._ffi.register_func": ("tvm.register_func", "tvm.register_global_func"),
    "tvm.ffi": ("tvm_ffi",),
    "tvm.register_func": ("tvm.register_global_func",),
    "tvm.nd": ("tvm.runtime",),
    "tvm.nd.array": ("tvm.runtime.tensor",),
    "tvm.nd.NDArray": ("tvm.runtime.Tensor",),
    "tvm.runtime.ndarray": ("tvm.runtime",),
    "tvm.runtime.ndarray.array": ("tvm.runtime.tensor",),
    "tvm.runtime.ndarray.NDArray": ("tvm.runtime.Tensor",),
    "tvm.runtime.NDArray": ("tvm.runtime.Tensor",),
    "tvm.runtime.PackedFunc": ("tvm_ffi.Function",),
    # 0.24 split TIR into its nodes (tirx) and its scheduling (s_tir).
    "tvm.tir": ("tvm.tirx",),
    **_moved("Schedule ScheduleError ScheduleState StmtSRef TensorIntrin MatchBufferRegion", "tvm.tir", "tvm.s_tir"),
    **_moved("schedule tensor_intrin", "tvm.tir", "tvm.s_tir"),
    "tvm.tir.Block": ("tvm.tirx.SBlock", "tvm.s_tir.SBlock"),
    "tvm.tir.BlockRealize": ("tvm.tirx.SBlockRealize", "tvm.s_tir.SBlockRealize"),
    "tvm.tir.SizeVar": ("tvm.tirx.Var",),
    "tvm.tir.transform.Simplify": ("tvm.tirx.transform.StmtSimplify",),
    **_moved(
        "DefaultGPUSchedule LoopPartition CompactBufferAllocation ConvertBlocksToOpaque LowerInitBlock ThreadSync "
        "HoistIfThenElse InjectSoftwarePipeline InjectVirtualThread LowerCrossThreadReduction LowerOpaqueBlock "
        "LowerMatchBuffer PlanAndUpdateBufferAllocationLocation UnifyThreadBinding",
        "tvm.tir.transform",
        "tvm.s_tir.transform",
    ),
    **_moved("estimate_tir_flops verify_gpu_code calculate_allocated_bytes", "tvm.tir.analysis", "tvm.s_tir.analysis"),
    **_moved("dlight meta_schedule", "tvm", "tvm.s_tir"),
    "tvm.script.tir": ("tvm.script.tirx",),
    "tvm.script.tir.block": ("tvm.script.tirx.sblock",),
    "tvm.script.tir.block_attr": ("tvm.script.tirx.sblock_attr",),
    "tvm.script.ir_builder.tir": ("tvm.script.ir_builder.tirx",),
    # 0.25 and later
    **_moved("cc clang emcc ndk nvcc popen_pool rocm tar utils xcode", "tvm.contrib", "tvm.support"),
    **_moved("structural_equal structural_hash", "tvm.ir", "tvm_ffi"),
    "tvm.arith": ("tvm.sym",),
    "tvm.te.size_var": ("tvm.te.var",),
    "tvm.relax.StructInfo": ("tvm.relax.Type",),
    "tvm.relax.TensorStructInfo": ("tvm.relax.TensorType",),
    "tvm.relax.ShapeStructInfo": ("tvm.relax.ShapeType",),
    "tvm.relax.TupleStructInfo": ("tvm.relax.TupleType",),
    "tvm.relax.FuncStructInfo": ("tvm.relax.FuncType",),
    "tvm.relax.ObjectStructInfo": ("tvm.relax.AnyType",),
    "tvm.relax.PrimStructInfo": ("tvm.ir.PrimType",),
    "tvm.relax.PrimValue": ("tvm.relax.prim_value",),
    "tvm.relax.Constant": ("tvm.ir.Constant",),
    "tvm.relax.StringImm": ("tvm.ir.StringImm",),
    "tvm.relax.struct_info": ("tvm.relax.type",),
}

#: An old method or attribute to its later names, oldest first.
RENAMED_MEMBERS: dict[str, tuple[str, ...]] = {
    "asnumpy": ("numpy",),
    "ctx": ("device",),
    "context": ("device",),
    "device_id": ("index",),
    "get_source": ("inspect_source",),
    "imported_modules": ("imports",),
    "type_key": ("kind",),
    "save": ("write_to_file",),
    "astext": ("script",),
    "checked_type": ("struct_info", "ty"),
    "struct_info": ("ty",),
    "ret_struct_info": ("ret_ty",),
    "name_hint": ("name",),
    "get_block": ("get_sblock",),
    "block": ("sblock",),
    "block_attr": ("sblock_attr",),
}


@dataclass(frozen=True)
class Removal:
    """A part of TVM that has no new name: `last` is the last release that had it."""

    what: str
    last: str
    instead: str


_RELAX = "import with `tvm.relax.frontend`, build with `tvm.compile` and run with `relax.VirtualMachine`"
_META_SCHEDULE = "tune with MetaSchedule (`tvm.s_tir.meta_schedule`; `tvm.meta_schedule` before 0.24)"
_TIR_SCHEDULE = "make a function with `te.create_prim_func([A, B, C])` and schedule it with `tvm.s_tir.Schedule`"
_TE_SCHEDULES = Removal("TE scheduling", "0.19", f"{_TIR_SCHEDULE} (`tvm.tir.Schedule` before 0.24)")
_GRAPH_EXECUTOR = Removal("Relay's graph executor", "0.19", _RELAX)
_TARGET_HELPER = Removal("This target helper", "0.23", 'pass a kind, a tag or a dict: `tvm.target.Target("cuda")`')
_TVM_ERROR = Removal("`TVMError`", "0.24", "catch `RuntimeError`, or `tvm.error.InternalError` for failed checks")

REMOVED: dict[str, Removal] = {
    "nnvm": Removal("NNVM", "0.6", "use Relay (`relay.frontend`, `relay.build`) up to 0.19, or Relax after it"),
    "vta": Removal("VTA", "0.18", "use another accelerator flow; VTA has no successor in TVM"),
    "tvm.micro": Removal("microTVM", "0.18", "generate C with the `c` target and supply the runtime yourself"),
    "tvm.relay": Removal("Relay", "0.19", f"move to Relax: {_RELAX}"),
    "tvm.driver.tvmc": Removal("The `tvmc` driver", "0.19", _RELAX),
    "tvm.autotvm": Removal("AutoTVM", "0.19", _META_SCHEDULE),
    "tvm.auto_scheduler": Removal("The auto-scheduler (Ansor)", "0.19", _META_SCHEDULE),
    "tvm.lower": Removal("`tvm.lower`", "0.19", "print the function with `te.create_prim_func([A, B, C]).show()`"),
    "tvm.tir.ir_builder": Removal("TIR's IR builder", "0.23", "use TVMScript, or `tvm.script.ir_builder`"),
    "tvm.te.hybrid": Removal("Hybrid script", "0.19", "write the function in TVMScript, with `@T.prim_func`"),
    **{f"tvm.contrib.{name}": _GRAPH_EXECUTOR for name in ("graph_executor", "debugger", "pipeline_executor")},
    **{f"tvm.te.{name}": _TE_SCHEDULES for name in ("create_schedule", "schedule", "Schedule", "decl_tensor_intrin")},
    **{f"tvm.topi.{name}": _TE_SCHEDULES for name in ("generic", "x86", "cuda", "arm_cpu", "mali")},
    **{f"tvm.target.{name}": _TARGET_HELPER for name in ("cuda", "rocm", "arm_cpu", "mali", "rasp", "bifrost")},
    **dict.fromkeys(("tvm.TVMError", "tvm.error.TVMError", "tvm.base.TVMError"), _TVM_ERROR),
}


def later_names(name: str) -> tuple[str, ...]:
    """What a dotted name became, oldest first, by its own entry or that of the nearest module above it."""
    old = _nearest(name, RENAMES)
    if len(old) <= len(_nearest(name, REMOVED)):
        return ()
    return tuple(new + name.removeprefix(old) for new in RENAMES[old])


def removal_of(name: str) -> Removal | None:
    """The removal that took this dotted name, or a module above it."""
    return REMOVED.get(_nearest(name, REMOVED))


def current_name(name: str) -> str | None:
    """The name itself if it still works; else the latest that it became and that this TVM has."""
    return next(filter(exists, (name, *reversed(later_names(name)))), None)


def exists(name: str) -> bool:
    """Whether a dotted name works, after any imports that it needs."""
    try:
        pkgutil.resolve_name(name)
    except (ImportError, AttributeError, ValueError):
        return False
    return True


def _nearest(name: str, table: "dict[str, tuple[str, ...]] | dict[str, Removal]") -> str:
    while name and name not in table:
        name = name.rpartition(".")[0]
    return name
