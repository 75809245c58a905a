"""Passes that the user writes or calls."""

import ast
import re
from collections.abc import Iterator

from tvm_nbdebug.fixes.edits import operators_of, with_passes, written_anywhere
from tvm_nbdebug.fixes.fixing import offer
from tvm_nbdebug.hints import Advice, Evidence, fixes, live_rule, need, need_a
from tvm_nbdebug.hints.phrases import code
from tvm_nbdebug.live.scene import Scene
from tvm_nbdebug.usercode.code import Offer
from tvm_nbdebug.usercode.names import look_up
from tvm_nbdebug.usercode.source import Source


@live_rule("pass-returns-none", "segfault")
def pass_returns_none(evidence: Evidence, scene: Scene) -> Advice | None:
    """A pass of the user's has no `return`. TVM stores the `None` as a function, and whatever reads it next crashes."""
    is_none = evidence.advice("returned-none") or evidence.search(r"\bNone|\bnull|\bNULL|\.defined\(\)")
    need(is_none or evidence.report.origin == "crash")
    used = {node.id for _, node in written_anywhere(scene, lambda node: isinstance(node, ast.Name))}
    for source, name, function in _user_passes(scene):
        if name in used and not any(isinstance(node, ast.Return | ast.Raise) for node in ast.walk(function)):
            last = function.body[-1]
            parameter = next(a.arg for a in function.args.args if a.arg != "self")
            rewrites = isinstance(last, ast.Expr) and re.search(r"\b(visit\w*|rewrite|with_\w+)\(", ast.unparse(last))
            text = source.text_of(last)
            return Advice(
                f"The pass {code(name)} returns None",
                "A pass must return the function or module, changed or not. TVM stores the `None` unchecked, so the "
                "failure comes later, in whatever reads the module next.",
                fix=offer(scene, source.rewrite(last, f"return {text}" if rewrites else f"{text}\nreturn {parameter}")),
            )
    return None


@live_rule("pass-breaks-module", "pass-internal-check")
def pass_breaks_module(_: Evidence, scene: Scene) -> Advice | None:
    """A pass of the user's leaves the module ill-formed or ill-typed, and the error comes in whatever reads it next."""
    broken = need(scene.broken_pass)
    return Advice(
        f"The pass {code(broken.name)} breaks the module",
        f"The module is well-formed and well-typed before it, and not after it: {broken.flaw.rstrip('.')}. "
        "Its diff is under Passes.",
    )


@live_rule("pass-not-created", "ffi-arg-mismatch")
def pass_not_created(_: Evidence, scene: Scene) -> Advice | None:
    """A pass's constructor was given the module, or was put in a `Sequential` uncalled."""
    call = need(scene.user_call)
    namespace = scene.program.namespace
    listed = call.argument(0) if call.name == "Sequential" else None
    uncalled = [node for node in getattr(listed, "elts", ()) if _is_constructor(look_up(node, namespace))]
    given_module = len(call.node.args) == 1 and isinstance(scene.error, TypeError | scene.tvm.error.InternalError)
    if _is_constructor(call.function) and given_module and _is_module(scene, call.node.args[0]):
        uncalled = [call.node.func]
    name = call.source.text_of(need(uncalled)[0])
    return Advice(
        f"{code(name)} makes a pass; it is not one",
        f"Call it first, and give the module to the result: {code(f'{name}()(mod)')}.",
        fix=offer(scene, *(call.source.replace(node, f"{call.source.text_of(node)}()") for node in uncalled)),
    )


@fixes("callee-is-not-an-operator")
def guard_the_callee(_: Evidence, scene: Scene) -> Offer:
    source, node = need(scene.running[0]), need_a(ast.Attribute, scene.running[1])
    callee, test = source.text_of(node.value), source.parent(node)
    if isinstance(test, ast.Compare) and isinstance(test.ops[0], ast.Eq | ast.In):
        guarded = f"isinstance({callee}, tvm.ir.Op) and {source.text_of(test)}"
        outer = source.parent(test)
        is_plain = isinstance(outer, ast.If) or (isinstance(outer, ast.BoolOp) and isinstance(outer.op, ast.And))
        return offer(scene, source.replace(test, guarded if is_plain else f"({guarded})"))
    return offer(scene, source.replace(node, f'getattr({callee}, "name", "function")'))


@fixes("types-not-inferred")
def infer_types_first(_: Evidence, scene: Scene) -> Offer:
    if scene.call:
        return offer(scene, with_passes(scene, "relay.transform.InferType()"))
    source, node = need(scene.running[0]), need_a(ast.Attribute, scene.running[1])
    need(node.attr == "checked_type")
    return offer(scene, source.replace(node, f"relay.transform.InferTypeLocal({source.text_of(node.value)})"))


@live_rule("loss-not-scalar", "shape-type-mismatch")
def loss_not_scalar(evidence: Evidence, scene: Scene) -> Advice | None:
    """`Gradient` differentiates a float scalar, and the function returns a tensor."""
    match = need(evidence.search(r"differentiation target must be a float scalar.{0,80}? target \S+ is (.+)"))
    loss = next(reversed(scene.graph.operators()), None)
    call = scene.made_by(loss) if loss and loss.shape and "float" in (loss.dtype or "") else None
    edit = call.replace(f"{operators_of(scene, loss)}.sum({call.source.text_of(call.node)})") if call and loss else None
    return Advice(
        "The loss must be a float scalar",
        f"The function returns {code(match[1])}. Reduce it over every axis with `sum` or `mean`, or choose a scalar "
        "among several results with `target_index`.",
        fix=offer(scene, edit, caveat="The loss becomes the sum of its elements.", alters_results=True),
    )


@live_rule("gradient-needs-dataflow", "pass-internal-check", r"only support one dataflow block")
def gradient_needs_dataflow(_: Evidence, scene: Scene) -> Advice | None:
    """`Gradient` takes a function whose whole body is one dataflow block."""
    return Advice(
        "`Gradient` needs the function's body in one dataflow block",
        "Put it under `with R.dataflow():` or `with bb.dataflow():`, or run `ConvertToDataflow` first. "
        "Control flow and impure calls cannot be differentiated.",
        fix=offer(scene, with_passes(scene, "relax.transform.ConvertToDataflow(min_size=1)")),
    )


def _user_passes(scene: Scene) -> Iterator[tuple[Source, str, ast.FunctionDef]]:
    """The latest definition of each decorated function, or of each decorated class's transform method."""
    seen = set()
    for source in reversed(scene.program.sources):
        for node in reversed(source.tree.body if "_pass" in source.text else ()):
            if isinstance(node, ast.FunctionDef | ast.ClassDef) and node.name not in seen:
                seen.add(node.name)
                inner = (f for f in ast.walk(node) if isinstance(f, ast.FunctionDef))
                functions = [f for f in inner if f is node or (f in node.body and f.name.startswith("transform_"))]
                if any(re.search(r"_pass\b", ast.unparse(decorator)) for decorator in node.decorator_list):
                    yield from ((source, node.name, function) for function in functions)


def _is_constructor(value: object) -> bool:
    is_transform = re.match(r"tvm\..*transform", str(getattr(value, "__module__", "")))
    return bool(is_transform) and type(value).__name__ == "function" and getattr(value, "__name__", "")[:1].isupper()


def _is_module(scene: Scene, node: ast.expr) -> bool:
    callee = scene.callee
    given = [look_up(node, scene.program.namespace), *(callee.locals.values() if callee else ())]
    return any(isinstance(value, scene.tvm.IRModule) for value in given)
