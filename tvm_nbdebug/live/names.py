"""Which global names a statement reads and which it changes."""

import ast
from collections.abc import Mapping
from types import ModuleType

_Scope = ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef | ast.Lambda
_Comprehension = ast.ListComp | ast.SetComp | ast.DictComp | ast.GeneratorExp


class Names(ast.NodeVisitor):
    """`reads` are the names used before the statement binds them. `writes` include objects changed in place."""

    def __init__(self, tree: ast.AST, namespace: Mapping[str, object]) -> None:
        self.reads: set[str] = set()
        self.writes: set[str] = set()
        self._bound: set[str] = set()
        self._namespace = namespace
        self.visit(tree)

    def visit(self, node: ast.AST) -> None:
        match node:
            case ast.Name(name, ast.Load()):
                self.reads |= {name} - self._bound
            case ast.Name(name) | ast.alias(asname=str(name)) | ast.alias(name):
                self._bind(name.partition(".")[0])
            case ast.AugAssign(target, _, value):
                self.visit(value)
                self._change(target)
            case ast.Attribute(ctx=ast.Store() | ast.Del()) | ast.Subscript(ctx=ast.Store() | ast.Del()):
                self.generic_visit(node)
                self._change(node)
            # A method that is called for its effect: `sch.bind(...)`, `with bb.function(...)`.
            case ast.Expr(ast.Call(ast.Attribute(owner))) | ast.withitem(ast.Call(ast.Attribute(owner))):
                self.generic_visit(node)
                self._change(owner)
            case ast.Assign(value=first) | ast.For(iter=first) | ast.NamedExpr(value=first):
                self.visit(first)
                self.generic_visit(node)
            case _ if isinstance(node, _Scope | _Comprehension):
                self._visit_scope(node)
            case _:
                self.generic_visit(node)

    def _visit_scope(self, scope: ast.AST) -> None:
        inner = list(ast.walk(scope))
        names = [node for node in inner if isinstance(node, ast.Name)]
        local = {node.arg for node in inner if isinstance(node, ast.arg)}
        local |= {node.id for node in names if isinstance(node.ctx, ast.Store)}
        self.reads |= {node.id for node in names} - local - self._bound
        if name := getattr(scope, "name", None):
            self._bind(name)

    def _bind(self, name: str) -> None:
        self._bound.add(name)
        self.writes.add(name)

    def _change(self, node: ast.expr) -> None:
        while isinstance(node, ast.Attribute | ast.Subscript):
            node = node.value
        if isinstance(node, ast.Name) and not isinstance(self._namespace.get(node.id), ModuleType):
            self.reads |= {node.id} - self._bound
            self.writes.add(node.id)
