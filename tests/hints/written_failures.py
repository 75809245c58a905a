"""Failures that need other hardware or another TVM, written from the messages in TVM's source.

Each row has the rule that must come first, the log, and words of the hint.
"""


def raised(error, *frames):
    """A Python traceback. A frame is "path:function" below TVM's package, then optionally its source line."""
    lines = ["Traceback (most recent call last):", '  File "train.py", line 3, in <module>', "    main()"]
    for frame in frames:
        path, function, *source = frame.split(":", 2)
        lines += [f'  File "/opt/tvm/python/tvm/{path}", line 9, in {function}', *(f"    {line}" for line in source)]
    return "\n".join([*lines, error])


def native(message, function="TVMFuncCall"):
    """An error from C++, with one native frame."""
    return raised(f"tvm._ffi.base.TVMError: Traceback (most recent call last):\n  0: {function}\nTVMError: {message}")


# fmt: off
WRITTEN = [
    ("stack-overflow", raised("OSError: exception: stack overflow", "relay/build_module.py:build"), "stack_size"),
    ("several-results", raised("AttributeError: <class 'tvm.runtime.container.ADT'> has no attribute shape", "runtime/object.py:__getattr__"), "`.shape`"),
    ("feature-not-built", native("Cannot find function tvm.contrib.cblas.matmul in the imported modules or global registry."), "`set(USE_BLAS openblas)`"),
    ("not-legalized", native("CodeGenVM cannot handle this intrinsic now:\nOp(relax.nn.dropout)"), "use its input"),
    ("name-moved", raised("ImportError: cannot import name 'ir_builder' from 'tvm.tir'"), "removed after TVM 0.23"),
    ("driver-error", native("OpenCL Error, code=-34: CL_INVALID_CONTEXT"), "The OpenCL context"),
    ("driver-error", native("OpenCL Error, code=-40: CL_INVALID_IMAGE_SIZE"), "`texture_spatial_limit`"),
    ("target-attribute-missing", native("Vulkan target does not support Float16 capability.  If your device supports 16-bit float operations, please either add -supports_float16=1 to the target"), '`"supports_float16": 1`'),
    ("no-converter", raised("AssertionError: Unsupported function types ['__lshift__.Scalar']", "relax/frontend/torch/base_fx_graph_translator.py:_check"), "other operators"),
    ("no-converter", raised("NotImplementedError: The following operators are not implemented: ['aten::__is__']"), "control flow"),
    ("no-converter", "The following operators are not supported: Swizzle, Blend", "`Swizzle`, `Blend`"),
    ("native-crash", '!!!!!!! TVM FFI encountered a Segfault !!!!!!!\n  File "<unknown>", line 0, in ncclCommInitRank\n  File "<unknown>", line 0, in tvm::runtime::nccl::InitCCLPerWorker(int)', "inside `nccl`"),
    ("loader-not-built", native("Library binary was created using {cuda} but a loader of that name is not registered."), "USE_CUDA"),
    ("compiler-missing", raised("RuntimeError: Cannot find CUDA path", "support/nvcc.py:find_cuda_path"), "`CUDA_PATH`"),
    ("graph-executor-dynamic", raised("ValueError: ('Graph Executor only supports static graphs, got output type', TensorType([T.Any(), 3], float32))", "relay/build_module.py:_make_executor"), "`[?, 3]`"),
    ("no-gpu-found", raised("ValueError: Cannot detect device `cuda:0`. Please make sure the device and its driver is installed properly", "target/detect_target.py:detect"), "`cuda:0`"),
    ("package-missing", raised("ModuleNotFoundError: No module named 'tvm'"), "`sys.executable`"),
    ("llvm-cpu", "[09:00:00] /tvm/src/target/llvm/llvm_instance.cc:226: Error: Using LLVM 15.0.7 with `-mcpu=cortex-a72` is not valid in `-mtriple=x86_64-linux-gnu`, using default `-mcpu=generic`", "`cortex-a72`"),
    ("converter-broke", "Error converting operator Pad, with inputs: [x]\nIndexError: list index out of range", "`Pad`"),
    ("rpc-remote-error", "ValueError: Cannot pass argument 1, type Map is not supported by RPC\n\ntvm.error.RPCError: Traceback (most recent call last):\n  0: TVMFuncCall", "`Map`"),
    ("shard-damaged", native("ValueError: Error when loading parameters from params_shard_3.bin: Encountered an corrupted parameter shard."), "`params_shard_3.bin`"),
    ("weight-missing", native("ValueError: Cannot find parameter in cache: lm_head.q_weight"), "`lm_head.q_weight`"),
    ("cache-full", native("Check failed: (!free_page_ids_.empty()) is false: The KV cache is full. No page can be allocated."), "capacity"),
    ("no-gpu-found", raised("ValueError: Cannot detect local CUDA GPU target!"), "tvm.cuda().exist"),
    ("kernel-too-large", native("Vulkan shader f uses 49152 bytes of shared memory, but target supports only 32768 bytes."), "49152"),
    ("compiler-failed", raised("RuntimeError: Compilation Failed! ['nvcc']", "jit/adapter/libgen.py:compile_lib"), "system tool"),
    ("ffi-serialization", 'Fatal Python error: Segmentation fault\n\nCurrent thread 0x00007f01 (most recent call first):\n  File "/opt/tvm/s_tir/meta_schedule/task_scheduler/task_scheduler.py", line 9 in tune\n  File "tune.py", line 3 in <module>', "apache-tvm-ffi>=0.1.14"),
    ("no-valid-trial", raised("RuntimeError: Auto-tuning failed: No configuration successfully compiled and passed benchmarking."), "every trial"),
    ("rpc-port-taken", raised("ValueError: cannot bind to any port in [9090, 9091)", "rpc/server.py:__init__"), "`[9090, 9091)`"),
    ("rpc-remote-error", native("RPCError: Error caught from RPC call:\n[10:00:00] c_runtime_api.cc:131: Check failed: allow_missing: Device API opencl is not enabled."), "cannot use `opencl`"),
    ("rpc-remote-error", native("Except caught from RPC call: the board is too warm"), "too warm"),
    ("rpc-session-timeout", raised('tvm.error.RPCSessionTimeoutError: Your 30.0s session has expired, try to increase the "session_timeout" value.'), "30.0s"),
    ("rpc-key", raised("RuntimeError: Cannot request pixel after 5 retry, last_error:None", "rpc/client.py:request"), "`pixel`"),
    ("rpc-unreachable", raised("ConnectionRefusedError: [Errno 111] Connection refused", "rpc/base.py:connect_with_retry"), "rpc_server"),
    ("rpc-dropped", native("Check failed: sock.RecvAll(&keylen, sizeof(keylen)) == sizeof(keylen) (0 vs. 4) :"), "handshake"),
    ("rpc-dropped", native("Check failed: (code == RPCCode::kReturn) is false: code=kShutdown"), "went away"),
    ("measure-error", "No: 4\tGFLOPS: 0.00/0.00\tresult: MeasureResult(costs=(TVMError('Error caught from RPC call'),), error_no=4, all_cost=1.2, timestamp=1.0)", "4, `RuntimeDeviceError`"),
    ("measure-error", native("LocalBuilder: Timeout, killed after 30.0 seconds"), "BuildTimeoutError"),
    ("no-tuning-device", raised("RuntimeError: Cannot get remote devices from the tracker.", "autotvm/measure/measure_methods.py:set_task:super(LocalRunner, self).set_task(task)"), "will not help"),
    ("no-tuning-device", raised("RuntimeError: Cannot get remote devices from the tracker.", "autotvm/measure/measure_methods.py:set_task"), "free device"),
    ("ffi-serialization", 'Fatal Python error: Segmentation fault\n\nCurrent thread 0x00007f01 (most recent call first):\n  File "/opt/tvm/s_tir/meta_schedule/task_scheduler/task_scheduler.py", line 9 in tune\n  File "tune.py", line 3 in <module>', "apache-tvm-ffi>=0.1.14"),
    ("no-valid-trial", native("Could not find any valid schedule for task T. A file containing the errors has been written to /tmp/errors.log."), "`/tmp/errors.log`"),
    ("measuring-failed", raised("EOFError", "autotvm/measure/local_executor.py:get"), "__main__"),
    ("llvm-cpu", native("'cortex-a53' is not a recognized processor for this target\nLLVM ERROR: 64-bit code requested on a subtarget that doesn't support it!"), "`cortex-a53`"),
    ("loader-not-built", native("Loader of ptx(module.loadfile_ptx) is not presented."), "USE_CUDA"),
    ("name-moved", raised("AttributeError: module 'tvm' has no attribute 'relay'"), "`import tvm.relay`"),
    ("symbolic-size", native("Check failed: (!checked_type.defined()) is false: Expected Array[IntImm], but got Array[index 0: tir.Any]"), "static shape"),
    ("llvm-rejected", native("python: /src/llvm/lib/IR/Instructions.cpp:7: void llvm::CallInst::init(): Assertion `ok && \"Calling a function with a bad signature!\"' failed."), "VNNI"),
    ("feature-length", raised("ValueError: could not broadcast input array from shape (40,) into shape (52,)", "autotvm/tuner/xgboost_cost_model.py:_get_feature"), "40 and 52"),
    ("xgboost", raised("ImportError: XGBoost is required for XGBModel.", "auto_scheduler/cost_model/xgb_model.py:__init__"), "pip install xgboost"),
    ("xgboost", raised("ImportError: cannot import name 'EarlyStopException' from 'xgboost.core'", "autotvm/tuner/xgboost_cost_model.py:custom_callback"), "callback"),
    ("stale-config", raised("KeyError: 'tile_k'", "topi/x86/dense.py:dense_pack", "autotvm/task/space.py:__getitem__"), "`tile_k`"),
    ("codegen-not-built", native("Check failed: bf != nullptr Target llvm -mcpu=core-avx2 is not enabled"), "USE_LLVM"),
    ("loader-not-built", native("Binary was created using {vulkan} but a loader of that name is not registered. Available loaders are cuda."), "USE_VULKAN"),
    ("feature-not-built", raised("AttributeError: module 'tvm.target._ffi_api' has no attribute 'llvm_version_major'", "target/codegen.py:llvm_version_major"), "USE_LLVM"),
    ("feature-not-built", raised("RuntimeError: Please compile with USE_RPC=1", "rpc/client.py:connect"), "set(USE_RPC ON)"),
    ("function-not-registered", raised("AttributeError: module 'tvm.relay.op._make' has no attribute 'einsum'", "relay/op/tensor.py:einsum"), "no `einsum`"),
    ("argument-count", native("Function vm.builtin.cache(0: int, 1: int) -> int expects 2 arguments, but 3 were provided."), "Compile the model again"),
    ("type-not-registered", native("Cannot find type relax.Choice. Did you forget to register the node by TVM_REGISTER_NODE_TYPE ?"), "`relax.Choice`"),
    ("tvm-symbol", raised("AttributeError: /opt/libtvm.so: undefined symbol: TVMGetLastPythonError", "_ffi/base.py:<module>"), "`TVMGetLastPythonError`"),
    ("module-format", native("Binary was created using {relax.VMExecutable} but a loader of that name is not registered."), "different TVM versions"),
    ("onnx-too-new", raised("ImportError: Unable to import onnx which is required No module named 'onnx.mapping'", "relay/frontend/onnx.py:get_type"), "onnx<1.19"),
    ("numpy-scalar-as-tensor", raised("TypeError: Mismatched type on argument #1 when calling: `prim._OpGE(0: ir.Expr, 1: ir.Expr, 2: ir.Span) -> ir.Expr`. Expected `ir.Expr` but got `ffi.Tensor`", "topi/nn/pad.py:_pad"), "numpy<2.6"),
    ("numpy-too-new", raised("AttributeError: `np.float_` was removed in the NumPy 2.0 release.", "_ffi/runtime_ctypes.py:DataType"), "numpy<2"),
    ("registered-twice", native("Check failed: (can_override) is false: Global PackedFunc runtime.GetDeviceAttr is already registered"), "two copies"),
    ("libtvm-not-found", raised("RuntimeError: Cannot find libraries: ['libtvm.so']\nList of candidates:\n/opt/tvm/build/libtvm.so\n/opt/tvm/lib/libtvm.so", "_ffi/libinfo.py:find_lib_path"), "`/opt/tvm/build`, `/opt/tvm/lib`"),
    ("missing-dependency", raised("OSError: libcudart.so.12: cannot open shared object file: No such file or directory", "_ffi/base.py:_load_lib"), "`libcudart.so.12`"),
    ("undefined-symbol", raised("OSError: /opt/libtvm.so: undefined symbol: _ZN4llvm5Twine3strB5cxx11Ev", "_ffi/base.py:_load_lib"), "C++ ABI"),
    ("undefined-symbol", raised("OSError: libstdc++.so.6: version `GLIBCXX_3.4.30' not found", "_ffi/base.py:_load_lib"), "`GLIBCXX_3.4.30`"),
    ("library-not-loaded", native("Failed to load dynamic shared library net.dll"), "`net.dll`"),
    ("compiler-missing", raised("RuntimeError: Require environment variable TVM_NDK_CC to be the NDK standalone compiler", "contrib/ndk.py:create_shared"), "clang++"),
    ("gpu-architecture-unknown", raised("RuntimeError: Compilation error:\nnvcc fatal   : Unsupported gpu architecture 'compute_89'", "contrib/nvcc.py:compile_cuda"), "`compute_89`"),
    ("compiler-failed", raised('RuntimeError: #include <cuda_fp8.h>\nCompilation error:\nk.cu(7): error: identifier "hexp" is undefined', "contrib/nvcc.py:compile_cuda"), '"hexp" is undefined'),
    ("no-converter", raised("NotImplementedError: The following operators are not implemented: ['prim::DictConstruct', 'aten::fft']", "relay/frontend/pytorch.py:from_pytorch"), "torch.jit.trace"),
    ("no-converter", raised("AssertionError: Unsupported function types ['lerp.Scalar']", "relax/frontend/torch/base_fx_graph_translator.py:_check"), "PyTorch importer has no converter for `lerp.Scalar`"),
    ("package-missing", raised("ModuleNotFoundError: No module named 'tflite'", "relay/frontend/tflite.py:from_tflite"), "`tflite`"),
    ("importer-input-name", raised("RuntimeError: PyTorch has 2 inputs and input_infos lists 1.", "relay/frontend/pytorch.py:_get_relay_input_vars"), "2 inputs"),
    ("diagnostics-missing", raised("tvm.error.DiagnosticError: one or more error diagnostics were emitted, please check diagnostic render for output."), "stderr"),
    ("symbolic-size", raised("ValueError: Cannot use and / or / not operator to Expr", "topi/nn/pad.py:pad", "tir/expr.py:__bool__"), "`pad` needs"),
    ("mixed-dtypes", native("Check failed: (a.dtype() == b.dtype()) is false: mismatched types. int64 vs. int32", "tvm::tir::NarrowDataType(tvm::tir::Stmt)"), "during lowering"),
    ("invalid-type-code", native("Check failed: (entry != nullptr) is false: Cannot find type info for type_index=12"), "tag 12"),
    ("kernel-argument", native("Assert fail: (dev_type == 2), Argument arg0.device_type has an unsatisfied constraint: (2 == dev_type)"), "must be `cuda`"),
    ("tensor-check", native("Tensor match failed for Tensor<8>\n- Root cause: Size mismatch for shape#0('rows'): expected 4 but got 8"), "expected 4 but got 8"),
    ("out-of-memory", native("Failed to allocate 3145728 bytes with alignment 16 bytes.", "tvm::contrib::thrust_sort(DLTensor*)"), "workspace cannot provide 3.0 MiB"),
    ("out-of-memory", native("Check failed: (e == cudaSuccess) is false: CUDA: out of memory"), "smaller batch"),
    ("kernel-too-large", native("CUDALaunch Error: CUDA_ERROR_INVALID_VALUE\n grid=(1,1,1),  block=(64,32,1)"), "2048 threads"),
    ("driver-error", native("CUDAError: cuModuleLoadData(&m, data) failed with error: CUDA_ERROR_NO_BINARY_FOR_GPU"), "`arch`"),
    ("driver-error", native("CUDALaunch Error: CUDA_ERROR_INVALID_VALUE\n grid=(0,1,1),  block=(64,1,1)"), "empty axis"),
    ("schedule-without-workload", raised("RuntimeError: Cannot find TOPI workload dense.cuda. Is it registered with `register_topi_compute`?", "autotvm/task/topi_integration.py:wrapper"), "matching pair"),
    ("llvm-rejected", native("LLVM ERROR: Cannot select: intrinsic %llvm.aarch64.neon.udot"), "`mcpu`"),
    ("generator-failed", native("StringImm is not supported in Device code", "tvm::codegen::CodeGenSPIRV::VisitExpr_(tvm::tir::StringImmNode const*)"), "StringImm"),
    ("not-legalized", native("CodeGenVM cannot handle this intrinsic now:\nOp(relax.nn.batch_norm)"), "DecomposeOpsForInference"),
    ("external-codegen-refused", native("Unrecognized DNNL pattern: dnnl.gelu"), "dnnl.gelu"),
    ("internal-check", native("Check failed: (it != memo_.end()) is false:", "tvm::relay::FuseMutator::MakeNewFunction(tvm::relay::Expr)"), "MakeNewFunction"),
    ("illegal-instruction", 'Fatal Python error: Illegal instruction\n\nCurrent thread 0x01 (most recent call first):\n  File "/opt/tvm/python/tvm/contrib/graph_executor.py", line 9 in run', "`mcpu`"),
    ("native-crash", 'Fatal Python error: Segmentation fault\n\nCurrent thread 0x01 (most recent call first):\n  File "/opt/tvm/python/tvm/target/__init__.py", line 9 in <module>', "while importing TVM"),
]
