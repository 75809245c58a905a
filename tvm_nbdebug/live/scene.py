"""What a rule can ask about a running program."""

import ast
import re
import sys
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from tvm_nbdebug import dialects
from tvm_nbdebug.dialects.dialect import Dialect
from tvm_nbdebug.dialects.graph import Graph, Node
from tvm_nbdebug.dialects.literal import literal
from tvm_nbdebug.live.own_passes import Broken, first_broken
from tvm_nbdebug.live.stack import LiveFrame
from tvm_nbdebug.probe.ledger import ledger
from tvm_nbdebug.probe.recording import Call, Recording, Site
from tvm_nbdebug.trace.exception import chain_of
from tvm_nbdebug.trial.job import Expectation, Job, Scheduling
from tvm_nbdebug.usercode.code import UserCode
from tvm_nbdebug.usercode.source import Edit, Source
from tvm_nbdebug.usercode.user_call import UserCall, call_at, calls_named, running_at


@dataclass
class Scene:
    """`error` is None for a cell that worked, and for one whose process died."""

    error: BaseException | None
    recording: Recording
    program: UserCode
    #: The Python frames, outermost first.
    stack: list[LiveFrame] = field(default_factory=list)
    #: The model around the failure, the operator that failed in it, and where that one's bad value came from.
    graph: Graph = field(default_factory=Graph)
    culprit: Node | None = None
    origin: Node | None = None
    #: The end of what TVM wrote to its native stderr.
    output: str = ""
    #: The import, passes, build and run up to the failure, and what the user asserted of that run's numbers.
    job: Job | None = None
    expectation: Expectation | None = None
    #: The schedule that refused a primitive, in a scene that has been sent without its frames.
    scheduling: Scheduling | None = None

    @property
    def tvm(self) -> Any:
        """The `tvm` module, or None if the program has not imported it."""
        return sys.modules.get("tvm")

    @property
    def dialect(self) -> Dialect:
        """That of the module in hand; else of the code that raised; else of the cell's latest build or pass."""
        latest = self.recording.job
        places = (live.module for live in self.stack)
        return dialects.of(self.job and self.job.module, self.module, *places, latest and latest.module)

    def blame(self, culprit: Node | None = None, origin: Node | None = None) -> None:
        """Record what a rule found out. What is known already stands."""
        self.culprit, self.origin = self.culprit or culprit, self.origin or origin

    def ill_typed(self, *labels: str) -> Node | None:
        """The culprit, if its type is what failed and it is one of these operators, or any."""
        node = self.graph.ill_typed
        return node if node and node is self.culprit and (not labels or node.label in labels) else None

    def frame(self, pattern: str) -> LiveFrame | None:
        """The innermost frame whose "module:function" holds the pattern."""
        return next((live for live in reversed(self.stack) if re.search(pattern, live.place)), None)

    def local(self, name: str, pattern: str = r"^tvm\b") -> Any:
        """A variable of the innermost such frame that has it, or None."""
        frames = (live for live in reversed(self.stack) if name in live.locals and re.search(pattern, live.place))
        return next((live.locals[name] for live in frames), None)

    @cached_property
    def call(self) -> Call | None:
        """The build or pass that raised the error."""
        failed = self.recording.failed_call
        return failed if failed and self.error and any(failed.error is e for e in chain_of(self.error)) else None

    @cached_property
    def broken_pass(self) -> Broken | None:
        """The user's own pass after which the failed job's module was first ill-formed or ill-typed."""
        return first_broken(tuple(ledger.checkpoints), self.program) if self.job and self.job.steps else None

    @cached_property
    def module(self) -> Any:
        """What that build or pass was given."""
        if self.call:
            return self.call.module
        entry = next((live for live in self.stack if live.module.startswith("tvm.")), None)
        given = [entry.locals.get(name) for name in ("ir_mod", "mod")] if entry else []
        return next((value for value in given if isinstance(value, self.tvm.IRModule)), None)

    @cached_property
    def target(self) -> Any:
        """The target as the user gave it: a string, a dict or a Target. None if none is in play."""
        given = self.call.arguments.get("target") if self.call else None
        return self.local("target", r"^tvm\.(?!script)") if given is None else given

    @cached_property
    def user_frame(self) -> LiveFrame | None:
        """The innermost frame of the user's own code."""
        sources = (live for live in reversed(self.stack) if self.program.source_of(live.site.f_code.co_filename))
        return next(sources, None)

    @cached_property
    def variables(self) -> dict[str, Any]:
        """The user's public variables, as that frame sees them."""
        seen = {**self.program.namespace, **(self.user_frame.locals if self.user_frame else {})}
        return {name: value for name, value in seen.items() if not name.startswith("_")}

    @cached_property
    def running(self) -> tuple[Source, ast.AST] | tuple[None, None]:
        """The expression that that frame was evaluating, with its source."""
        return running_at(self.program, self.user_frame.site if self.user_frame else None) or (None, None)

    @cached_property
    def user_call(self) -> UserCall | None:
        """The call that that frame was making."""
        call = call_at(self.program, self.user_frame.site) if self.user_frame else None
        callee = self.callee
        if call and call.function is None and callee:  # reached through a local name
            function = callee.site.f_globals.get(callee.frame.function)
            call.function = getattr(callee.locals.get("self"), callee.frame.function, function)
        return call

    @cached_property
    def callee(self) -> LiveFrame | None:
        """The frame that the user's code called."""
        later = self.stack[self.stack.index(self.user_frame) + 1 :] if self.user_frame else []
        return later[0] if later else None

    @cached_property
    def builds(self) -> list[tuple[Call, Graph]]:
        """The cell's last few builds of a Relay or Relax model, each with its typed graph."""
        calls = self.recording.calls_to("relay.build", "relay.vm.compile", "relax.build", "tvm.compile")[-3:]
        graphs = [(call, dialects.current().graph()) for call in calls if isinstance(call.module, self.tvm.IRModule)]
        for call, graph in graphs:
            graph.read_module(call.module)
            graph.infer_types()
        return graphs

    def written(self, call: Call | None) -> UserCall | None:
        """A watched call as the user wrote it."""
        return call_at(self.program, call.site) if call else None

    def calls_named(self, *names: str, everywhere: bool = False) -> list[UserCall]:
        """The user's calls to a function or method of these names, the last first: by default, from one cell."""
        return list(calls_named(self.program, *names, everywhere=everywhere))

    def last_call_to(self, *names: str) -> UserCall | None:
        """The last of those."""
        return next(calls_named(self.program, *names), None)

    def made_by(self, node: Node) -> UserCall | None:
        """The user's call that made an operator or an input, where only one can have."""
        if node.kind == "input":
            declarations = calls_named(self.program, "var", "Var")
            return next((call for call in declarations if call.text(0) in (f'"{node.name}"', f"'{node.name}'")), None)
        if node.kind != "operator":
            return None
        name = node.label.rpartition(".")[2]
        if script := self.script_line(node):
            calls = [c for c in self.calls_named(name) if (c.source, c.node.lineno) == script]
            return calls[0] if len(calls) == 1 else None
        if call := call_at(self.program, self.site_of(node)):  # which may be to an importer or a layer class
            return call if call.name == name else None
        # Made in an earlier cell, or by the script parser. An importer's has a name, and `a + b` is no call.
        if node.name or (name in ("add", "subtract", "multiply", "divide") and self.graph.operators(node.label)[1:]):
            return None
        calls = self.calls_named(name)
        calls = [call for call in calls if str(getattr(call.function, "__module__", "")).startswith("tvm.")]
        return calls[0] if len(calls) == 1 else None

    def script_line(self, node: Node) -> tuple[Source, int] | None:
        """Where an operator stands in the user's TVMScript."""
        span: Any = getattr(node.expr, "span", None)
        source = self.program.source_of(getattr(getattr(span, "source_name", None), "name", None))
        return (source, int(span.line)) if source else None

    def is_set_later(self, name: str) -> bool:
        """Whether the lines after the failing call name an input, in quotes or as a keyword."""
        if not (call := self.user_call):
            return False
        rest = call.source.data[call.source.span(call.node)[1] :].decode()
        return bool(re.search(rf"""(["']){re.escape(name)}\1|[(,]\s*{re.escape(name)}=""", rest))

    def respell(self, given: str, meant: str) -> list[Edit]:
        """Edits that replace a string literal: in the failing call, or else in the latest cell that has it."""
        calls = filter(None, [self.culprit and self.made_by(self.culprit), self.user_call])
        scopes: list[tuple[Source, ast.AST]] = [(c.source, c.node) for c in calls if isinstance(c, UserCall)]
        scopes += [(source, source.tree) for source in reversed(self.program.all_sources) if given in source.text]
        for source, scope in scopes:
            found = [node for node in ast.walk(scope) if isinstance(node, ast.Constant) and node.value == given]
            if found and self.program.leads_here(source, found[0]):
                return [source.replace(node, literal(meant)) for node in found]
        return []

    def site_of(self, node: Node) -> Site | None:
        """Where the watched cell made an operator."""
        if node.expr is None and node is self.culprit and self.user_frame:  # it failed in the making
            return self.user_frame.site
        made = [(call, site) for call, site in self.recording.made if _is_call_to(call, node)]
        if exact := [site for call, site in made if self.graph.find(call) is node]:
            return exact[0]
        scratch = self.graph.copy()
        twins = [(scratch.read(call), site) for call, site in made]
        prints = scratch.fingerprints()
        sites = {site[:3]: site for twin, site in twins if node in prints and prints[twin] == prints[node]}
        return next(iter(sites.values())) if len(sites) == 1 else None


def assigned(scene: Scene, source: Source, node: ast.expr) -> tuple[Source, ast.expr]:
    """For a name, the expression that was last assigned to it above. Any other expression stands for itself."""
    sources = scene.program.all_sources
    for home in reversed(sources[: sources.index(source) + 1]) if isinstance(node, ast.Name) else ():
        assignments = [part for part in ast.walk(home.tree) if isinstance(part, ast.Assign)]
        above = [a for a in assignments if home is not source or a.lineno < node.lineno]
        if found := [a for a in above if ast.unparse(a.targets[0]) == ast.unparse(node)]:
            return home, max(found, key=home.span).value
    return source, node


def _is_call_to(expr: Any, node: Node) -> bool:
    return str(getattr(getattr(expr, "op", None), "name", "")).removeprefix("relax.") == node.label
