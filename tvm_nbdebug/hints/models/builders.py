"""The ways of writing a Relax model in Python: `nn.Module` and `BlockBuilder`."""

import ast
import inspect
import re

from tvm_nbdebug.fixes.edits import written_anywhere
from tvm_nbdebug.fixes.fixing import offer
from tvm_nbdebug.hints import Advice, Evidence, fixes, live_rule, need, need_a
from tvm_nbdebug.hints.phrases import code, listed, respelling
from tvm_nbdebug.live.scene import Scene
from tvm_nbdebug.usercode.code import Offer
from tvm_nbdebug.usercode.names import look_up
from tvm_nbdebug.usercode.source import Edit, Located


@live_rule("spec-names", "api-misuse")
def spec_names(_: Evidence, scene: Scene) -> Advice | None:
    """An export spec names a method that the `nn.Module` lacks, or leaves out one of a method's parameters."""
    live = need(scene.frame(r"frontend\.nn\.core:(export_tvm|jit)$"))
    need(isinstance(scene.error, AttributeError | TypeError) and scene.stack[-1] is not scene.user_frame)
    module, call = live.locals["self"], scene.user_call
    spec = _keys(scene, call.argument("spec") or call.argument(0)) if call else None
    owner = type(module).__name__
    for name, arguments in spec.items() if isinstance(spec, dict) else ():
        if not hasattr(module, name):
            methods = [key for key, member in vars(type(module)).items() if callable(member) and key[0] != "_"]
            return Advice(
                f"{code(owner)} has no method {code(name)}",
                f"The spec's outer keys are the methods to export, here {listed(methods)}. The inner ones are each "
                'method\'s parameters: `{"forward": {"x": nn.spec.Tensor(shape, dtype)}}`.',
                respelling=respelling(name, methods) if isinstance(arguments, dict) else None,
            )
        if not isinstance(arguments, dict):
            continue
        parameters = inspect.signature(getattr(module, name)).parameters
        missing = [key for key, p in parameters.items() if key not in arguments and p.default is p.empty]
        if missing:
            unknown = [key for key in arguments if key not in parameters and key != "$"]
            ignored = f" It ignores {listed(unknown)}, which the method does not have." if unknown else ""
            return Advice(
                f"The spec leaves out {listed(missing)} of {code(f'{owner}.{name}')}",
                f"TVM matches the spec to the method's parameters by name: {listed(parameters)}.{ignored}",
                respelling=respelling(unknown[0], missing) if len(unknown) == len(missing) == 1 else None,
            )
    return None


@live_rule("layers-in-a-list", "api-misuse", r"Var param is not defined|[Uu]ndefined.{0,30}\bparam\b")
def layers_in_a_list(_: Evidence, scene: Scene) -> Advice | None:
    """An `nn.Module` keeps layers in a Python list, so their weights never become the function's parameters."""
    for source, layers in reversed(written_anywhere(scene, lambda node: isinstance(node, ast.List | ast.ListComp))):
        match source.parent(layers):
            case ast.Assign([ast.Attribute(ast.Name("self"), name)]) if _holds_layers(scene, source.text, name, layers):
                return Advice(
                    f"The layers in {code(f'self.{name}')} are not registered",
                    "`export_tvm` does not look inside a Python list, so their weights are used but never declared. "
                    "Keep them in an `nn.ModuleList`.",
                    fix=offer(scene, source.replace(layers, f"nn.ModuleList({source.text_of(layers)})")),
                )
    return None


@live_rule("relax-value-in-topi", "api-misuse", dialect="relax")
def relax_value_in_topi(_: Evidence, scene: Scene) -> Advice | None:
    """A TOPI function was called on Relax values. It works on tensor expressions, which `emit_te` supplies."""
    call, callee = need(scene.user_call), need(scene.callee)
    need(re.match(r"tvm\.(topi|te\.tag)", callee.module))
    values = (look_up(written, scene.variables) for written in call.node.args)
    need(any(type(getattr(value, "ty", None)).__name__ == "TensorType" for value in values))
    function, outer = call.source.text_of(call.node.func), call.source.parent(call.node)
    given: list[Located] = [call.node.func, *call.node.args, *call.node.keywords]
    emit = f"emit_te({', '.join(map(call.source.text_of, given))})"
    edit = None
    if isinstance(outer, ast.Call) and isinstance(outer.func, ast.Attribute) and outer.func.attr == "emit":
        edit = call.source.replace(outer, f"{call.source.text_of(outer.func.value)}.{emit}")
    return Advice(
        f"{code(function)} takes tensor expressions, not Relax values",
        f"Let the builder call it, which makes a TIR function of it: {code(f'bb.{emit}')}.",
        fix=offer(scene, edit),
    )


@live_rule("output-outside-dataflow", "api-misuse")
def output_outside_dataflow(evidence: Evidence, scene: Scene) -> Advice | None:
    """`emit_output` was called outside a dataflow block."""
    call = need(scene.user_call)
    need(call.name == "emit_output" and evidence.search(r"has to be called inside dataflow block"))
    return Advice(
        "`emit_output` belongs inside `with bb.dataflow():`",
        "It marks a value that leaves a dataflow block. Outside one, `emit` is enough.",
        fix=offer(scene, call.source.replace(call.node.func, ast.unparse(call.node.func).removesuffix("_output"))),
    )


@fixes("builder-scope")
def emit_the_output(evidence: Evidence, scene: Scene) -> Offer:
    """A function that was never finished returns the last value that it named."""
    call = need(scene.last_call_to("function"))
    need(evidence.search(r"emit_func_output must be called") and "emit_func_output" not in call.source.text)
    last = need_a(ast.With, call.source.statement_of(call.node)).body[-1]
    assignment = need_a(ast.Assign, last.body[-1] if isinstance(last, ast.With) else last)
    need(assignment is last or "emit_output" in ast.unparse(assignment))
    builder, result = ast.unparse(call.node.func).removesuffix(".function"), ast.unparse(assignment.targets[0])
    end = call.source.span(last)[1]
    edit = Edit(call.source, end, end, f"\n{' ' * last.col_offset}{builder}.emit_func_output({result})")
    return offer(scene, edit, caveat=f"The function returns {result}.")


def _holds_layers(scene: Scene, text: str, name: str, written: ast.expr) -> bool:
    calls = (look_up(node.func, scene.variables) for node in ast.walk(written) if isinstance(node, ast.Call))
    return any(hasattr(function, "export_tvm") for function in calls) or (
        ast.unparse(written) == "[]" and bool(re.search(rf"self\.{name}\.append\((nn\.)?[A-Z]", text))
    )


def _keys(scene: Scene, written: ast.expr | None) -> object:
    """The spec's nested keys. TVM has replaced the dict that it was given, so they come from the user's code."""
    if not isinstance(written, ast.Dict):
        return look_up(written, scene.variables)
    entries = zip(written.keys, written.values, strict=True)
    return {look_up(key, scene.variables): _keys(scene, value) for key, value in entries} if all(written.keys) else None
