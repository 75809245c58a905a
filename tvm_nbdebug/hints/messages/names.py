"""Names that TVM looks up and does not find."""

from tvm_nbdebug.hints.messages.clues import last_resort
from tvm_nbdebug.hints.messages.phrases import choices, code, names_in, respelling
from tvm_nbdebug.hints.rules import Advice, Evidence, rule


@rule("unknown-name", "api-misuse")
def unknown_name(evidence: Evidence) -> Advice | None:
    """A function, parameter, pipeline or pass option is not among those that TVM lists. The hint picks the nearest."""
    match = evidence.search(
        r"Invalid (config option) '([^']{0,200})' candidates are:(.+)",
        r'Cannot find (global var) "([^"]{0,200})" in the Module\s+candidates are:(.+)',
        r'does not have (parameter) with name "([^"]{0,200})"\. +Function parameters are named(.+)',
        r"Unknown pre-built (pipeline) ([^,]{0,200}), ?candidates are(.+)",
    )
    if not match:
        return None
    kind = match[1].replace("global var", "function")
    given, valid = match[2], names_in(match[3])
    explanation = choices(given, valid) or "There is none."
    return Advice(f"There is no {kind} named {code(given)}", explanation, respelling=respelling(given, valid))


@rule("unknown-operator", "api-misuse")
@last_resort
def unknown_operator(evidence: Evidence) -> Advice | None:
    """An operator was looked up under a name that is not registered."""
    match = evidence.search(r"Operator ([\w.]+) is not registered")
    if not match:
        return None
    return Advice(
        f"No operator is named {code(match[1])}",
        "Use the full name, such as `nn.conv2d` in Relay and `relax.nn.conv2d` in Relax. "
        "`tvm.ir.Op.list_op_names()` lists them. An operator added in C++ needs the library to be rebuilt.",
        confidence="medium",
    )


@rule("unknown-function", "api-misuse")
@last_resort
def unknown_function(evidence: Evidence) -> Advice | None:
    """A compiled module has no function of that name."""
    match = evidence.search(r"Module has no function '(\w+)'")
    if not match:
        return None
    return Advice(
        f"The module has no function {code(match[1])}",
        "A kernel keeps the name that it had in the `IRModule`, usually `main`. A library from `relay.build` has "
        '`lib["default"](device)`, and a Relax model\'s functions are reached through `relax.VirtualMachine`.',
        confidence="medium",
    )


@rule("callee-is-not-an-operator", "api-misuse")
def callee_is_not_an_operator(evidence: Evidence) -> Advice | None:
    """A pass reads `call.op.name`, but this call is to a function, not to an operator."""
    match = evidence.search(r"\b(Function|GlobalVar|ExternFunc)(?:'>|'? object)? has no attributed? '?name\b")
    if not match:
        return None
    return Advice(
        f"This call's `op` is a {code(match[1])}, which has no `name`",
        "A module that was fused, partitioned or legalised calls functions as well as operators. Test "
        "`isinstance(call.op, tvm.ir.Op)` first, or run your pass before those.",
    )


@rule("duplicate-name", "api-misuse")
def duplicate_name(evidence: Evidence) -> Advice | None:
    """Two of a function's parameters share the name that `params` refers to."""
    if not (match := evidence.search(r"Multiple args in the function have name (\S+)")):
        return None
    remedy = (
        "`params` binds by name. Give each `relay.var` a name of its own, or reuse one variable for a shared weight."
    )
    return Advice(f"Two parameters are named {code(match[1])}", remedy)
