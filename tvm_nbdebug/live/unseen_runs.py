"""A cell that has run a model while nothing was watching."""

import ast
from typing import Any

from tvm_nbdebug.usercode.code import UserCode
from tvm_nbdebug.usercode.names import Definition, Names, called_name
from tvm_nbdebug.usercode.source import Source

_EXECUTORS = ("GraphModule", "VirtualMachine", "create_executor")
_RUNNING = ("run", "invoke", "invoke_stateful")


def later_run(program: UserCode, seen_in: Source) -> Source | None:
    """The last cell after that of the latest watched run which makes an executor or runs one, by its code."""
    for source in reversed(program.sources[program.sources.index(seen_in) + 1 :] if seen_in in program.sources else []):
        statements = [node for node in source.tree.body if not isinstance(node, Definition)]
        called = {node.func.id for node in _calls(statements) if isinstance(node.func, ast.Name)}
        helpers = [node for node in ast.parse(program.definitions(called)).body if isinstance(node, Definition)]
        if any(_runs_a_model(call, program.namespace) for call in _calls([*statements, *helpers])):
            return source
    return None


def _calls(statements: list[Any]) -> list[ast.Call]:
    return [node for statement in statements for node in ast.walk(statement) if isinstance(node, ast.Call)]


def _runs_a_model(call: ast.Call, namespace: dict[str, Any]) -> bool:
    is_running = called_name(call) in _RUNNING or isinstance(call.func, ast.Subscript)
    owners = (type(namespace.get(name)).__name__ for name in Names(call.func).reads)
    return called_name(call) in _EXECUTORS or (is_running and any(owner in _EXECUTORS for owner in owners))
