"""TVMScript that parses but is rejected."""

import ast
import re
from dataclasses import replace

from tvm_nbdebug.dialects.graph import Node
from tvm_nbdebug.dialects.literal import literal
from tvm_nbdebug.dialects.plain import dtype_of, shape_of, shape_text
from tvm_nbdebug.fixes.edits import script_call
from tvm_nbdebug.fixes.fixing import offer
from tvm_nbdebug.fixes.translation import declare_schedulable
from tvm_nbdebug.hints import Advice, Evidence, fixes, live_rule, need
from tvm_nbdebug.hints.phrases import code, quoted
from tvm_nbdebug.live.scene import Scene
from tvm_nbdebug.usercode.code import Offer
from tvm_nbdebug.usercode.names import look_up

_NOT_THE_FIX = "TVM suggests `check_well_formed=False`, which would only hide it."


@fixes("script-needs-s-tir")
def mark_schedulable(_: Evidence, scene: Scene) -> Offer:
    return offer(scene, *declare_schedulable(scene))


@live_rule("ill-formed-reason", "tvmscript-parse")
def ill_formed_reason(evidence: Evidence, scene: Scene) -> Advice | None:
    """The parser says only that the program is not well-formed. The hint gives the reason that it dropped."""
    module = scene.local("ret", r"^tvm\.script\.parser\.core\.entry:")
    need(evidence.search(r"Program is not well-formed") and isinstance(module, scene.tvm.IRModule))
    graph = scene.graph.copy()
    graph.read_module(module)
    for node in graph.operators("call_tir"):
        if advice := _call_tir_mismatch(scene, node, module[node.inputs[0].expr]):
            return replace(advice, culprit=node)
    try:
        scene.tvm.relax.analysis.well_formed(module)
    except Exception as reason:
        return _ill_formed(scene, str(reason))
    return None


@fixes("script-undefined")
def output_dataflow_variable(evidence: Evidence, scene: Scene) -> Offer:
    """A variable of a dataflow block is visible after it only through `R.output`."""
    name, source = need(evidence.parsed("script-undefined")), scene.program.sources[-1]
    for block in (node for node in ast.walk(source.tree) if isinstance(node, ast.With)):
        opening = ast.unparse(block.items[0].context_expr)
        stored = {n.id for n in ast.walk(block) if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Store)}
        if opening.endswith(".dataflow()") and name[1] in stored:
            last, output = block.body[-1], opening.replace("dataflow()", "output")
            if isinstance(last, ast.Expr) and ast.unparse(last).startswith(f"{output}("):
                return offer(scene, source.replace(last, f"{source.text_of(last).removesuffix(')')}, {name[1]})"))
            return offer(scene, source.rewrite(last, f"{source.text_of(last)}\n{output}({name[1]})"))
    return None


@fixes("argument-type")
def make_script_constant(evidence: Evidence, scene: Scene) -> Offer:
    """A number or an array among a Relax operator's operands."""
    call = need(script_call(scene))
    match = need(evidence.search(r"argument #(\d+) when calling: `relax\.op\..*Expected `\w+\.(?:Relax)?Expr` but"))
    written = need(call.argument(int(match[1])))
    value, script = look_up(written, scene.variables), ast.unparse(call.node.func).partition(".")[0]
    dtype = "float32" if isinstance(value, float) else dtype_of(value) if type(value).__name__ == "ndarray" else None
    constant = f"{script}.const({call.source.text_of(written)}, {literal(dtype)})"
    return offer(scene, call.source.replace(written, constant) if dtype else None)


@live_rule("built-ill-formed", "pass-internal-check", on_success=True, dialect="relax")
def built_ill_formed(_: Evidence, scene: Scene) -> Advice | None:
    """The compiled Relax module fails TVM's own well-formedness check, as one that leaks a `DataflowVar` does."""
    for call, graph in scene.builds:
        try:
            if graph.nodes:
                scene.tvm.relax.analysis.well_formed(call.module, False)  # without inferring every type again
        except Exception as reason:
            leak = " Emit a value that outlives its block with `emit_output`." * ("DataflowVar" in str(reason))
            explanation = f"`well_formed` says {quoted(str(reason))} Passes may miscompile such a module.{leak}"
            return Advice("The module that was built is not well-formed", explanation)
    return None


def _ill_formed(scene: Scene, reason: str) -> Advice:
    source = scene.program.sources[-1]
    nodes = list(ast.walk(source.tree))
    if impure := re.search(r"annotated as pure but contains an impure call: ([\w.]+)", reason):
        functions = (n for n in nodes if isinstance(n, ast.FunctionDef) and impure[1][1:] in ast.unparse(n))
        decorators = [d for n in functions for d in n.decorator_list if isinstance(d, ast.Attribute)]
        return Advice(
            f"{code(impure[1])} has side effects, but its function is declared pure",
            f"Declare the function with `@R.function(pure=False)`, and keep the call outside `R.dataflow()`. "
            f"{_NOT_THE_FIX}",
            fix=offer(scene, *(source.replace(d, f"{source.text_of(d)}(pure=False)") for d in decorators)),
        )
    if wrong := re.search(r"expression (\w+\.[\w.]+)\(.* is annotated as (.+), the expression outputs (.+)", reason):
        annotated = [n for n in nodes if isinstance(n, ast.AnnAssign) and n.value and wrong[1] in ast.unparse(n.value)]
        bare = [f"{source.text_of(n.target)} = {source.text_of(n.value)}" for n in annotated if n.value]
        return Advice(
            f"The annotation on {code(wrong[1])} is wrong",
            f"It says {code(wrong[2])}, but the result is {code(wrong[3])}. Correct the annotation, or leave it for "
            f"TVM to infer. {_NOT_THE_FIX}",
            fix=offer(scene, *map(source.replace, annotated, bare), caveat="TVM infers the type.", alters_results=True),
        )
    return Advice("The program is not well-formed", f"The check says {quoted(reason)} {_NOT_THE_FIX}")


def _call_tir_mismatch(scene: Scene, node: Node, function: object) -> Advice | None:
    buffers = [(shape_of(t), dtype_of(t)) for t in getattr(getattr(function, "ty", None), "params", ())]
    results = list(getattr(node.type, "fields", None) or [node.type])
    passed = [(shape_of(t), dtype_of(t)) for t in (*(source.type for source in node.inputs[1].inputs), *results)]
    callee = code(node.inputs[0].name)
    if len(buffers) != len(passed):
        explanation = f"{callee} has {len(buffers)} buffers, but inputs and outputs make {len(passed)}. {_NOT_THE_FIX}"
        return Advice(f"`call_tir` does not match {callee}", explanation) if len(node.inputs) == 2 else None
    for index, ((shape, dtype), given) in enumerate(zip(buffers, passed, strict=True)):
        if (shape, dtype) == given or not all(isinstance(size, int) for size in (*(shape or "?"), *(given[0] or "?"))):
            continue
        is_output = index >= len(passed) - len(results)
        call = scene.made_by(node) if is_output and len(results) == 1 else None
        written = call and (call.argument(2) or call.argument("out_ty") or call.argument("out_sinfo"))
        declared = f"{ast.unparse(written.func)}({shape}, {literal(dtype)})" if isinstance(written, ast.Call) else ""
        edit = call.source.replace(written, declared) if call and written and declared else None
        return Advice(
            f"`call_tir` declares another {'output shape' if is_output else f'input {index}'} than {callee} has",
            f"The call says {code(f'{shape_text(given[0] or ())} {given[1]}')}, and the function's buffer is "
            f"{code(f'{shape_text(shape or ())} {dtype}')}. {_NOT_THE_FIX}",
            fix=offer(scene, edit, caveat="The result takes the buffer's type.", alters_results=True),
        )
    return None
