"""General CPU schedules for a Relax module or a TIR function. They know loops, and no operator."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

import tvm
import tvm_ffi
from tvm import relax, tirx
from tvm.s_tir import dlight

from tvm_nbdebug.dialects.relax.schedule.contraction import Tile, contractions, plain_nests
from tvm_nbdebug.dialects.relax.schedule.functions import with_polynomials
from tvm_nbdebug.dialects.relax.schedule.loops import with_plain_loops_scheduled
from tvm_nbdebug.dialects.relax.schedule.partial_sums import row_reductions, with_partial_sums
from tvm_nbdebug.dialects.relax.schedule.statements import block
from tvm_nbdebug.dialects.relax.schedule.tiling import Tiling
from tvm_nbdebug.dialects.relax.schedule.transposed import with_ordinary_convolutions
from tvm_nbdebug.dialects.tir.reading import functions_in, is_scheduled, nodes_in

#: TVM's `OpPatternKind.kOpaque`, which keeps a later fusion away.
_OPAQUE = 8


def schedule(module: Any, vector_bits: int, tiles: Mapping[str, Sequence[int]], fast_math: bool, gpu: Any) -> Any:
    """As `tvm_nbdebug.schedule`. It is one pass, so that a watch sees one step from the model to its build."""
    if vector_bits < 32 or any(len(tile) not in (2, 3) or min(tile[:2]) < 1 for tile in tiles.values()):
        raise ValueError("`vector_bits` must be at least 32, and each tile a positive number of rows and of columns")
    if isinstance(module, tirx.PrimFunc):
        return next(iter(schedule(as_module(module), vector_bits, tiles, fast_math, gpu).functions.values()))

    def transform(given: Any, _: Any) -> Any:
        if gpu is not None:
            return _for_gpu(fused(given), gpu)
        made = _for_cpu(fused(given), vector_bits, tiles, fast_math)
        for name, function in functions_in(made).items() if fast_math else ():
            made[name] = with_polynomials(function)
        return made

    return tvm.transform.module_pass(transform, opt_level=0, name="Schedule")(module)


def _for_gpu(module: Any, target: Any) -> Any:
    rules = dlight.gpu.Matmul(), dlight.gpu.GEMV(), dlight.gpu.Reduction(), dlight.gpu.GeneralReduction()
    with tvm.target.Target(target):
        return dlight.ApplyDefaultSchedule(*rules, dlight.gpu.Fallback())(module)


def _for_cpu(module: Any, vector_bits: int, tiles: Mapping[str, Sequence[int]], fast_math: bool) -> Any:
    constants, repacked = constant_operands(module), {}
    for name, function in functions_in(module).items():
        module[name], packing = scheduled(function, vector_bits, tiles.get(name), constants.get(name, ()), fast_math)
        if packing:
            repacked[name] = module[name], packing
            del module[name]  # its variable has the old parameters' types, and the user's module may share it
    builder = relax.BlockBuilder(module)
    kernels = {name: (builder.add_func(function, name), packing) for name, (function, packing) in repacked.items()}

    def with_packed_weights(call: Any) -> Any:
        if (name := _kernel_of(call)) not in kernels:
            return call
        kernel, packing = kernels[name]
        operands = [
            relax.const(packing[position].packed(_array_of(operand).numpy())) if position in packing else operand
            for position, operand in enumerate(call.args[1].fields)
        ]
        return relax.Call(call.op, [kernel, relax.Tuple(operands), *call.args[2:]], call.attrs, call.ty_args)

    module = builder.get()
    for var, function in _relax_functions(module):
        module[var] = tvm_ffi.structural_map(function, (relax.Call, with_packed_weights))
    return relax.transform.Normalize()(module)


def as_module(given: Any) -> Any:
    """A TIR function goes by the name that its build gives it."""
    return tvm.IRModule.from_expr(given) if isinstance(given, tirx.PrimFunc) else given


def fused(module: Any) -> Any:
    """A new module with a TIR function for each group of operators, and with constants folded."""
    module = module.clone()
    if not _relax_functions(module):
        return module
    for name, function in functions_in(module).items():
        if is_scheduled(function):
            module[name] = function.with_attr("op_pattern", _OPAQUE)
    module = with_ordinary_convolutions(module)
    passes = ("LegalizeOps", "AnnotateTIROpPattern", "FoldConstant", "FuseOps", "FuseTIR", "DeadCodeElimination")
    for name in passes:
        module = getattr(relax.transform, name)()(module)
    return module


def constant_operands(module: Any) -> dict[str, set[int]]:
    """By kernel, the positions at which every call gives it a constant. One that others can call has none."""
    calls, mentions = defaultdict[str, list[set[int]]](list), defaultdict[str, int](int)
    for _, function in _relax_functions(module):
        for call in nodes_in(function, "Call"):
            if name := _kernel_of(call):
                calls[name].append(
                    {i for i, operand in enumerate(call.args[1].fields) if _array_of(operand) is not None}
                )
            for operand in (call.op, *call.args):
                mentions[getattr(operand, "name_hint", "")] += isinstance(operand, tvm.ir.GlobalVar)
    private = (name for name in calls if "global_symbol" not in module[name].attrs)
    return {name: set.intersection(*calls[name]) for name in private if mentions[name] == len(calls[name])}


def scheduled(
    function: Any, vector_bits: int, tile: Sequence[Any] | None, constants: Any = (), fast_math: bool = False
) -> tuple[Any, dict[int, Tiling]]:
    """The function with a schedule, and by position, how to pack the constants that it now takes packed."""
    if is_scheduled(function) or not any(plain_nests(function)):
        return function, {}
    function = with_plain_loops_scheduled(function, leaves_rows=fast_math)
    root, parameters, packing = function.body.block, list(function.params), dict[int, Tiling]()
    nests, buffers = list(root.body.seq) if isinstance(root.body, tirx.SeqStmt) else [root.body], [*root.alloc_buffers]
    for ways in contractions(function, constants):
        contraction = next((way for way in ways if tile and way.in_place == Tile(*tile).in_place), ways[0])
        weight = contraction.weight.source
        tiling = Tiling(contraction, contraction.fitted(Tile(*tile)) if tile else contraction.tiles(vector_bits)[0])
        position = next((i for i in constants if parameters[i].same_as(weight) and not contraction.in_place), None)
        reads = sum(load.source.same_as(weight) for load in nodes_in(function.body, "TensorLoad"))
        steps = [tiling.loops()]
        if position is not None and reads == 1 and all(isinstance(size, tirx.IntImm) for size in weight.shape):
            parameters[position], packing[position] = tiling.panels, tiling
        elif not contraction.in_place:
            buffers.append(tiling.panels)
            steps.insert(0, tiling.packing())
        nests = [step for nest in nests for step in (steps if nest.same_as(contraction.nest) else [nest])]
    for row, own in row_reductions(function) if fast_math else ():
        nests = [with_partial_sums(own) if nest.same_as(row) else nest for nest in nests]
    made = tirx.PrimFunc(parameters, block("root", nests, buffers), function.ret_type, function.attrs)
    return made.with_attrs({"tirx.is_scheduled": True, "op_pattern": _OPAQUE}), packing


def _relax_functions(module: Any) -> list[tuple[Any, Any]]:
    return [(var, function) for var, function in module.functions.items() if isinstance(function, relax.Function)]


def _kernel_of(call: Any) -> str | None:
    is_kernel = isinstance(call.op, tvm.ir.Op) and call.op.name == "relax.call_tir"
    return str(call.args[0].name_hint) if is_kernel and isinstance(call.args[1], relax.Tuple) else None


def _array_of(operand: Any) -> Any:
    """A constant's tensor, or else None."""
    return value if hasattr(value := getattr(operand, "value", None), "numpy") else None
