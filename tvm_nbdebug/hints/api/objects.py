"""TVM's objects, used as if they were something else."""

import ast
from typing import Any

from tvm_nbdebug.dialects.literal import literal
from tvm_nbdebug.dialects.moved_api import exists
from tvm_nbdebug.dialects.vocabulary import vocabulary
from tvm_nbdebug.fixes.fixing import offer
from tvm_nbdebug.hints import Advice, Evidence, fixes, live_rule, need, need_a
from tvm_nbdebug.hints.phrases import code, listed, nearest
from tvm_nbdebug.live.scene import Scene
from tvm_nbdebug.usercode.code import Offer
from tvm_nbdebug.usercode.names import look_up
from tvm_nbdebug.usercode.source import Edit, Source, first_line

#: PyTorch's tensor methods that the `nn` frontend has under another name, with their sizes or axes in a list.
_TORCH_METHODS = {"view": "reshape", "permute": "permute_dims"}
_DECORATORS = {"PyExprMutator": "mutator", "PyExprVisitor": "visitor"}


def failed_attribute(scene: Scene) -> tuple[Source, ast.Attribute, Any]:
    """The user's `owner.name` that does not exist, and the owner."""
    error, node = need_a(AttributeError, scene.error), need_a(ast.Attribute, scene.running[1])
    need(error.obj is not None and error.name == node.attr)
    return need(scene.running[0]), node, error.obj


@fixes("several-results")
def take_the_first_output(_: Evidence, scene: Scene) -> Offer:
    source, node, results = failed_attribute(scene)
    need(hasattr(results[0], node.attr))
    edit = source.replace(node.value, f"{source.operand(node.value)}[0]")
    return offer(scene, edit, caveat=f"It takes the first of {len(results)} results.")


@live_rule("tensor-method", "api-misuse")
def tensor_method(_: Evidence, scene: Scene) -> Advice | None:
    """A PyTorch method was called on a tensor of the `nn` frontend, which has it as a function, if at all."""
    source, node, tensor = failed_attribute(scene)
    function, call = _TORCH_METHODS.get(node.attr, node.attr), need_a(ast.Call, source.parent(node))
    need(type(tensor).__module__ == "tvm.relax.frontend.nn.core" and exists(f"tvm.relax.frontend.nn.op.{function}"))
    arguments = [source.text_of(argument) for argument in call.args]
    if node.attr in _TORCH_METHODS and len(arguments) > 1:
        arguments = [f"[{', '.join(arguments)}]"]
    given = ", ".join([source.text_of(node.value), *arguments, *map(source.text_of, call.keywords)])
    return Advice(
        f"An `nn.Tensor` has no method {code(node.attr)}",
        f"The frontend looks like PyTorch, but most operators are only functions: {code(f'nn.{function}({given})')}.",
        fix=offer(scene, source.replace(call, f"nn.{function}({given})")),
    )


@live_rule("visitor-not-decorated", "api-misuse", r"no attribute '_outer'")
def visitor_not_decorated(_: Evidence, scene: Scene) -> Advice | None:
    """A subclass of `PyExprMutator` or `PyExprVisitor` lacks the decorator that connects it to TVM."""
    kind = type(need_a(AttributeError, scene.error).obj)
    name = need(next((_DECORATORS[b.__name__] for b in kind.__mro__ if b.__name__ in _DECORATORS), None))
    decorator = f"@relax.expr_functor.{name}"
    classes = ((source, node) for source in reversed(scene.program.sources) for node in source.tree.body)
    places = (
        (source, source.offset(first_line(node)))
        for source, node in classes
        if isinstance(node, ast.ClassDef) and node.name == kind.__name__
    )
    return Advice(
        f"{code(kind.__name__)} needs {code(decorator)}",
        "The base class alone does nothing: that decorator makes the object through which TVM calls your methods.",
        fix=offer(scene, next((Edit(source, start, start, f"{decorator}\n") for source, start in places), None)),
    )


@live_rule("operator-name", "api-misuse")
def operator_name(evidence: Evidence, scene: Scene) -> Advice | None:
    """An operator was looked up under a name that is not registered. The hint finds its full name."""
    match = need(evidence.parsed("unknown-operator"))
    given, known = match[1], [str(name) for name in scene.tvm.ir.Op.list_op_names()]
    known = [name for name in known if vocabulary().is_operator(name)]
    prefixed = sorted((name for name in known if name.endswith(f".{given}")), key=lambda name: (len(name), name))
    meant = need(prefixed or [*filter(None, [nearest(given, known, cutoff=0.8)])])
    return Advice(
        f"No operator is named {code(given)}",
        f"Operators go by their full names. Did you mean {listed(meant)}?",
        respelling=(given, meant[0]),
    )


@live_rule("state-dict-of-arrays", "api-misuse")
def state_dict_of_arrays(evidence: Evidence, scene: Scene) -> Advice | None:
    """`load_state_dict` was given NumPy arrays, where it takes `nn.Parameter`s."""
    call = need(scene.user_call)
    need(call.name == "load_state_dict" and evidence.search(r"Unsupported data type: <class 'memoryview"))
    owner = call.source.text_of(call.node.func).removesuffix(".load_state_dict")
    arrays = call.source.operand(call.node.args[0]) if call.node.args else None
    loop = f"for name, array in {arrays}.items():\n    {owner}.state_dict()[name].data = array"
    stands_alone = arrays and isinstance(call.source.parent(call.node), ast.Expr)
    return Advice(
        "`load_state_dict` takes parameters, not NumPy arrays",
        f"It copies each value's `.data`. Assign each array: {code(f'{owner}.state_dict()[name].data = array')}.",
        fix=offer(scene, call.source.rewrite(call.node, loop) if stands_alone else None),
    )


@live_rule("option-as-text", "ffi-arg-mismatch")
def option_as_text(evidence: Evidence, scene: Scene) -> Advice | None:
    """A pass option that is a number or a flag was given as a string."""
    match = need(evidence.search(r"config (\S+) to have type (?:\w+\.)?(?:Int|Box|Bool|int|bool)"))
    call = need(scene.user_call)
    table = need_a(ast.Dict, call.argument("config"))
    written = need({look_up(k, {}): v for k, v in zip(table.keys, table.values, strict=True)}.get(match[1]))
    text = need_a(str, look_up(written, scene.variables))
    value = {"true": True, "false": False}.get(text.lower(), int(text) if text.isdecimal() else None)
    return Advice(
        f"{code(match[1])} takes a number or a flag, not {code(literal(text))}",
        "TVM does not parse an option's value from a string.",
        fix=offer(scene, call.source.replace(written, literal(value)) if value is not None else None),
    )
