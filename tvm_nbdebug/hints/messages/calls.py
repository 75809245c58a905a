"""Calls into TVM's API with the wrong kind of object, or at the wrong step."""

from tvm_nbdebug.hints.messages.clues import failing_frame, message
from tvm_nbdebug.hints.messages.phrases import quoted
from tvm_nbdebug.hints.rules import Advice, Evidence, rule


@rule("tensor-is-not-an-array", "api-misuse")
def tensor_is_not_an_array(evidence: Evidence) -> Advice | None:
    """A TVM tensor was indexed or computed with as if it were a NumPy array."""
    if not evidence.search(
        r"'(?:NDArray|Tensor)' object (?:is not subscriptable|has no attribute '(?:argmax|astype|reshape|flatten)')",
        r"unsupported operand type\(s\) for \S{1,3}: (?:'[\w.]{1,40}' and )?'(?:NDArray|Tensor)'",
    ):
        return None
    remedy = "A runtime tensor only holds data. Call `.numpy()` on it, and work with the array."
    return Advice("A TVM tensor is not a NumPy array", remedy, confidence="medium")


@rule("not-a-device", "ffi-arg-mismatch")
def not_a_device(evidence: Evidence) -> Advice | None:
    """An executor or a tensor was given a name or a target where it needs a device."""
    if not evidence.search(
        r"(?:dev|ctx) (?:is expected to be Device|has to be the type of)", r"Unknown device(?: type)?: "
    ):
        return None
    return Advice("This needs a device object", 'Pass `tvm.cpu()`, `tvm.cuda(0)` or `tvm.device("opencl", 0)`.')


@rule("builder-scope", "api-misuse")
def builder_scope(evidence: Evidence) -> Advice | None:
    """A Relax function was built outside a `BlockBuilder`'s function scope, or was never finished."""
    if evidence.search(r"'NoneType' object has no attribute 'emit") and evidence.frame(r"frontend/nn/"):
        remedy = "Its operators only record a graph. Call `export_tvm(spec)` and compile the result, or use `jit`."
        return Advice("An `nn.Module` cannot be run directly", remedy)
    if not evidence.search(r"no block is being built|emit_func_output must be called"):
        return None
    remedy = 'Call `bb.emit` inside `with bb.function("main", params):`, and end it with one `bb.emit_func_output`.'
    return Advice("The builder's function is not open, or has no output", remedy)


@rule("nn-spec", "api-misuse")
def nn_spec(evidence: Evidence) -> Advice | None:
    """The `spec` of `export_tvm` does not describe the module's methods and their parameters."""
    wrong = evidence.search(r"Invalid spec for argument|required positional argument|object has no attribute")
    if not (wrong and failing_frame(evidence, r"frontend/nn/(?:spec|subroutine|exporter)\.py")):
        return None
    return Advice(
        "The export spec does not match the module",
        f"It failed with {quoted(message(evidence))} The keys are method names, then that method's parameter names: "
        '`{"forward": {"x": nn.spec.Tensor((1, 4), "float32")}}`.',
        confidence="medium",
    )


@rule("not-a-module", "ffi-arg-mismatch")
def not_a_module(evidence: Evidence) -> Advice | None:
    """A build function or an executor was given the result of the wrong step."""
    if evidence.search(r"Module has no function '(?:set_input|get_input_index)'"):
        remedy = 'Create the executor from the built library first: `GraphModule(lib["default"](device))`.'
        return Advice("`GraphModule` was given the library, not an executor", remedy)
    if evidence.search(r"Expect the rt_mod to be an? runtime\.Module"):
        remedy = "Compile it first: `relax.VirtualMachine(tvm.compile(mod, target), device)`."
        return Advice("The virtual machine needs a compiled module", remedy)
    if not evidence.search(
        r"parameter mod must be tvm\.IRModule|Function input must be a PrimFunc|Inputs must be te\.Schedule"
    ):
        return None
    return Advice(
        "The build needs an `IRModule`",
        "Unpack a `(mod, params)` pair, take a schedule's `sch.mod`, or wrap an expression with "
        "`tvm.IRModule.from_expr`.",
    )
