"""Which layer each part of TVM belongs to, in every era: by path, by C++ name, by pass and by message.

In each table the first match wins.
"""

import re

#: Only carries a call between languages.
BRIDGE = "bridge"
#: Works for whoever calls it, and says nothing about the failure: visitors, containers, the pass manager, logging.
HELPER = "helper"

Table = list[tuple[re.Pattern[str], str]]


def _table(*rows: tuple[str, str]) -> Table:
    return [(re.compile(pattern), layer) for layer, pattern in rows]


def look_up(table: Table, text: str) -> str | None:
    """The layer of the first row that `text` matches."""
    return next((layer for pattern, layer in table if pattern.search(text)), None)


#: Matched against "path:function". The path starts with "/" and lies inside TVM's package or source tree.
PATHS = _table(
    ("ffi", r"/libinfo\.py|:_?load_lib\w*$|:_?get_global_func$|/_ffi/runtime_ctypes\.py:(?!__)"),
    ("runtime", r"ModuleNode::GetFunction$"),
    ("runtime", r"/_?ffi/(\w+/)?_?(ndarray|tensor)\.p|^/ffi/.*(module|library)\w*\.cc|^/_ffi/runtime_ctypes"),
    ("codegen", r"^/ffi/cpp/|/libgen\.py"),
    ("rpc", r"^/(support|common)/socket\.h"),
    (BRIDGE, r"^/_?ffi/|^/_?base\.py|^/_ctypes/|^/_cython/|\.px[id]:|/packed_func\.|/c_runtime_api\.|^/c_api/"),
    (BRIDGE, r"^/runtime/(object|object_generic|registry)\.|^/api/|^/_*init_*\.py"),
    (HELPER, r"functor|/logging\.|^/runtime/(container|memory\.h|data_type)|^/(node|support|dmlc)/|^/error\.py"),
    (HELPER, r"^/(relay/)?ir/(transform|instrument|diagnostics?|error|attrs|container|base|env_func)\b|/pass_manager"),
    (HELPER, r"^/(tirx?|relax)/ir/transform\.cc|^/target(/generic_func)?\.\w+:(dispatch_func|__call__)|/generic_func"),
    (HELPER, r"^/graph\.py|^/compiler/graph_attr\.py"),
    (HELPER, r"^/topi/(utils?|tag)\.py|/popen_|^/contrib/utils?\.py|^/testing/|/transform\.py:_pass_func"),
    ("rpc", r"/(min)?rpc[/_.]|/(cpp|android|ios)_rpc/"),
    ("ir", r"^/relax/frontend/nn/"),
    ("frontend", r"/frontend/|^/relay/testing/|^/contrib/msc/"),
    ("script", r"/script/(?!printer)|/hybrid/|^/(relay/)?_?parser[/.]|^/language/"),
    ("tuning", r"/(autotvm|auto_scheduler|meta_schedule|autotuner|carver)/"),
    ("type-inference", r"/type_(infer|solver|relations)|/infer_shape|/(struct_info|type)_analysis|/kind_check"),
    ("type-inference", r":(\w*::)*(\w+Rel|Infer(StructInfo|Type|Shape)\w*|infer_(shape|d?type))$"),
    ("type-inference", r"^/(relay/(qnn/)?op|relax/op|top)/.*\.(cc|h):$|^/relax/op/.*\.(cc|h):"),
    ("type-inference", r"/block_builder\.\w+:(.*::)?(normalize|Normalize|ReportFatal)?$"),
    ("graph-pass", r"^/compiler/(?!graph_compile|compile_engine).*\.cc:|^/pass/(correct_layout|plan_memory|gradient)"),
    (
        "graph-pass",
        r"^(?!/tirx?/).*(alter_op|legaliz)|:(\w*_)?(alter|convert)_\w*layout|^/relay/op/.*:(alter|convert)_",
    ),
    ("topi-schedule", r"^/(topi|top|relay/op)/.*:.*schedule|/dlight/"),
    ("topi-compute", r"^/topi/|^/top/.*:compute|^/relay/op/.*:\w*(compute|shape_func)"),
    ("te-compiler", r"/strategy/|/(te_compiler|compile_engine|graph_compile|op_strategy)|^/relay/op/op\.py(?!.*:get$)"),
    ("te-compiler", r"^/relay/backend/(?!build_module|contrib/)(.*\.(cc|h):|_backend)"),
    (
        "codegen",
        r"^/(relay|relax)/backend/(contrib/|vm/(codegen|exec_builder))|^/target/((?!tag|pars|canon)\w+/|codegen|intrin)",
    ),
    (
        "codegen",
        r"^/codegen[/.](?!build_module)|^/backend/\w+/codegen/|/(run_codegen|codegen_\w+)\.|:(export_library|\w*codegen\w*)$",
    ),
    ("codegen", r"^/(contrib|support)/(cc|nvcc|ndk|clang|rocm|xcode|emcc|spirv|tar|cutlass|hexagon/tools)\b"),
    ("target", r"^/(utils/)?target[/.]|^/backend/\w+/target"),
    ("runtime", r"/runtime/(?!.*ir_builder)|^/contrib/(graph_|debugger|pipeline_|cu|dlpack)|^/(module|ndarray)\.py"),
    ("runtime", r"^/micro/|^/jit/adapter/|^/contrib/.*\.(cc|cu|h):"),
    ("driver", r"^/driver/|/(vm_)?build(_module)?\.|^/relay/backend/|pipeline\.py|^/compiler/|^/(engine|jit|cache)/"),
    (
        "graph-pass",
        r"^/rela[xy]/(?!op/)(\w+/)?(transforms?|pass|analysis|quantize|backend|dataflow_pattern|dpl|collage)\b",
    ),
    ("graph-pass", r"^/relay/(op/contrib/|ir_pass|_?transform|ir/(dataflow_matcher|indexed_graph))"),
    ("ir", r"^/(tirx?/(ir|op)/|tirx?/(expr|op|buffer|stmt|function|generic|ir_builder)\.|te/(operation|tensor)\.)"),
    (
        "tir",
        r"^/(s_tir|tirx?|te/schedule|schedule|pass|transform|layout|op|tileop|backend|ir_pass)[/.]|^/te/operation/",
    ),
    ("ir", r"^/(ir|relay|relax|te|arith|arithmetic|lang|top|printer|script)/|^/\w+\.(py|h):"),
)

#: Python packages built on TVM, matched against the whole "path:function".
EMBEDDERS = _table(
    ("target", r"/mlc_(llm|chat)/support/auto_(target|device)"),
    ("graph-pass", r"/mlc_llm/(compiler_pass|transform)/"),
    ("frontend", r"/mlc_(llm|chat)/(model|relax_model|nn|op|loader|quantization)/|/interface/convert_weight"),
    ("driver", r"/mlc_(llm|chat)/(core|build|(cli|interface)/(compile|jit))\.py"),
    ("runtime", r"/mlc_(llm|chat)/(serve/|json_ffi/|chat_module|interface/chat)"),
)

#: Matched against a native frame's short name.
NAMES = _table(
    ("ffi", r"^TVM(FuncGetGlobal|FFIFunctionGetGlobal|FFIGetTypeInfo|FFITypeKeyToIndex)|::TypeTable::"),
    ("runtime", r"^TVM(Array|Mod|Backend|Device|Synchronize|Graph)|^tvm::ffi::\w*(Module|Library)"),
    (BRIDGE, r"^(TVM|NN[A-Z]|_*ffi_|__pyx|__Pyx|_?ctypes|_?Py|tvm::ffi::|Java_)|PackedFunc|__mk_TVM|__make_TVM"),
    (BRIDGE, r"^tvm::runtime::(TVM\w*Value|Registry|detail::unpack)"),
    (
        HELPER,
        r"^(std|__gnu_cxx|dmlc)::|Backtrace|LogFatal|LogMessage|^tvm::runtime::(det|…|Object|Array|Map|Downc|Simp)",
    ),
    (HELPER, r"Functor|InitVTable|MemoizedExpr|::(Device\w+|MixedMode|Expr|Stmt|StmtExpr)(Mutator|Visitor)(Base)?::"),
    (HELPER, r"::(\w*Pass|Sequential)(Node)?::(operator|…)|^tvm::(\w+::)?(transform::)?…|Diagnostic|ErrorReporter"),
    (HELPER, r"::(ExpandDataflow|ExpandANormalForm|PostOrder\w+|GenericFunc|ReflectionVTable)|^tvm::support::"),
    ("rpc", r"RPC|SockChannel"),
    ("runtime", r"ModuleNode::GetFunction$"),
    ("script", r"^tvm::(script::(?!printer)|(relay::)?parser::)"),
    ("tuning", r"::(autotvm|auto_scheduler|meta_schedule)::"),
    ("type-inference", r"Type(Inferencer|Solver|Reporter)|Infer(Type|StructInfo|Shape|Attr)|\wRel$|::Normalizer::"),
    ("type-inference", r"^tvm::relay::(\w*Broadcast|TypeCheck)|^nnvm::.*Shape|^tvm::relax::.*(Infer|CheckTensor)"),
    ("topi-schedule", r"topi::.*[sS]chedule|OpImplementation::Schedule"),
    ("topi-compute", r"topi::|OpImplementation::Compute|^tvm::relay::\w+Compute$"),
    (
        "te-compiler",
        r"::tec::|CompileEngine|ScheduleGetter|GraphCompile|(Storage|Token)Alloca|GraphPlanMemory|MakeShapeFunc",
    ),
    ("te-compiler", r"^tvm::relay::.*((Runtime|Executor)Codegen|VMFunctionCompiler|Interpreter)"),
    ("codegen", r"^(tvm::codegen|llvm|tvm::rela[xy]::(backend::)?contrib)::|CodeGen|Codegen|ExecBuilder"),
    ("target", r"^tvm::(Target|CompilationConfig|VirtualDevice)"),
    (
        "runtime",
        r"^(tvm::(runtime|contrib)|mlc|thrust|flashinfer)::|^(__tvm_|tvmgen_|fused_|cu[A-Z]|cuda[A-Z]|cl[A-Z])",
    ),
    ("driver", r"^tvm::transform::PassConfig"),
    ("driver", r"^tvm::relay::(backend|vm)::|^tvm::(build|lower|Lower|TIRToRuntime|SplitMixed|ScheduleToModule)"),
    ("ir", r"^tvm::(relay|relax)::(Make\w+|(Call|Var|Function|Tuple\w*|Constant)::|BlockBuilder|[a-z_\d]+$)"),
    ("ir", r"^tvm::te::(compute|placeholder|Tensor|Compute(Op|Verifier)::)"),
    ("ir", r"^tvm::tirx?::((?P<class>\w+)::(?P=class)$|Buffer::|(Bijective)?Layout)"),
    ("graph-pass", r"^(tvm::(relay|relax)|nnvm)::"),
    ("tir", r"^tvm::(tirx?|s_tir|te|tl|ir|schedule|Stage|Schedule)::"),
    ("ir", r"^(tvm|HalideIR|Halide)::"),
)

PASSES = _table(
    ("type-inference", r"^InferType$"),
    ("te-compiler", r"^(LowerTE|LowerTensorExpr|RelayToTIR)"),
    ("codegen", r"RunCodegen"),
    ("tuning", r"^MetaSchedule"),
    ("tir", r"^(tirx?|s_tir|tl)\.|DefaultGPUSchedule|ApplyDefaultSchedule"),
    ("graph-pass", r"^(?!sequential$|_?pipeline$)"),
)

#: Messages that name their layer better than the code that raised them does.
DECISIVE_MESSAGES = _table(
    ("runtime", r"Invoking function \S+ expects|Source module cannot execute|runtime is not linked"),
    ("target", r"is not valid in `-mtriple"),
    ("ir", r"Reductions are only allowed at the top level"),
    # Converting an argument, finding a function or loading a library failed, whoever asked for it.
    ("ffi", r"[eE]xpect(ed)? (type )?\w\S* but get |type_code_? ==|(Object|Node)TypeChecker"),
    ("ffi", r"checked_type\.defined\(\)|Mismatched type on argument|error while converting argument"),
    ("ffi", r"Cannot convert from type|Cannot find object type|Don't know how to (handle|convert)"),
    ("ffi", r"[eE]xpects? \d+ arguments|Mismatched number of arguments|not enough argument passed"),
    ("ffi", r"Cannot find (global function|type info|the files|lib\w+)|_(ffi_api|make)' has no attribute"),
    ("ffi", r"Global (Packed)?Func(tion)? \S+ is already registered|WinError 1(26|93)|Could not find module"),
    ("ffi", r"undefined symbol|[Ss]ymbol not found|Library not loaded|cannot open shared object|DLL load failed"),
    ("ffi", r"version `\w+_[\d.]+' not found"),
)

#: For failures whose frames are missing or say only that TVM was called.
MESSAGES = _table(
    ("user", r"cannot import name|No module named|module '[\w.]+' has no attribute"),
    ("script", r"Undefined variable|TVMScript"),
    ("driver", r"Invalid config option"),
    ("type-inference", r"type checker|Incompatible broadcast|unable to unify|[tT]ype inference|Error in operator"),
    ("type-inference", r"Error\(s\) have occurred|type relation|error diagnostics|Incorrect number of (type )?arg"),
    ("frontend", r"for frontend|operators are not (implemented|supported)|Unsupported function type|OpNotImplemented"),
    ("frontend", r"Error converting operator"),
    ("tir", r"ScheduleError|schedule primitive|Did you forget to bind|[Mm]emory verification|Not all Vars are passed"),
    (
        "runtime",
        r"CUDA\w*(Error|_ERROR|:)|OpenCL (Error|build)|\bCL_[A-Z]|Vulkan Error|VK_ERROR|ROCM",
    ),
    ("runtime", r"Assert fail|unsatisfied constraint|[oO]ut of memory|Tensor match failed|Module has no function"),
    ("runtime", r"Device API|[Ll]oader (of|for)"),
    ("rpc", r"RPC|[tT]racker"),
    ("tuning", r"MeasureResult|InstantiationError|Cannot find config for target|[Xx][Gg][Bb]oost"),
    ("codegen", r"LLVM|llvm::|CodeGen|Compilation error|nvcc|ptxas|is not enabled|Unresolved (call|intrinsic)"),
    ("target", r"\b[tT]arget\b"),
    ("ir", r"Downcast from|has not been registered for"),
)
