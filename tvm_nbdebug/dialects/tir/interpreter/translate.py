"""Translates a `PrimFunc` of any TVM, scheduled or lowered, for the interpreter."""

from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

import numpy as np

from tvm_nbdebug.dialects.tir.interpreter import tree
from tvm_nbdebug.dialects.tir.interpreter.expressions import Expressions, call_name
from tvm_nbdebug.dialects.tir.interpreter.symbols import ONE, ZERO, Symbols
from tvm_nbdebug.dialects.tir.interpreter.threads import Threads
from tvm_nbdebug.dialects.tir.interpreter.tree import Apply, Body, Buffer, Const, Expr, If, InterpreterError, Loop
from tvm_nbdebug.dialects.tir.reading import PARALLEL, REDUCTION, VECTORIZED, dtype_name, kind_of, parameters_of

_BARRIERS = ("tvm_storage_sync", "cta_sync", "warp_sync", "warpgroup_sync", "__syncthreads", "__syncwarp", "barrier")
_IDLE = ("prefetch", "ptx_commit_group", "ptx_wait_group", "start_profile_intrinsic", "end_profile_intrinsic")
_JUMPS = {"break_loop": "break", "continue_loop": "continue", "ret": "return", "thread_return": "return"}
_FOREVER = Const(np.int64(2**62))


def translate(function: Any, *, wide: bool = False) -> tree.Function:
    """Raises `InterpreterError` for a function that cannot be run at all. If `wide`, each float is one size wider."""
    return _Translator(Symbols(wide=wide)).function(function)


class _Translator:
    def __init__(self, symbols: Symbols) -> None:
        self._symbols = symbols
        self._expression = Expressions(self._symbols)
        self._threads = Threads(self._symbols, self._expression)
        #: The thread axes that the loops around this place are bound to, and the variables of the virtual ones.
        self._bound: tuple[str, ...] = ()
        self._virtual: dict[str, Expr] = {}
        self._combiner: Any = None
        #: A jump sets a flag of its loop, or of the function, and the statements after it test that.
        self._flags: dict[tuple[str, Loop | None], Buffer] = {}
        self._raised: list[Buffer] = []

    def function(self, function: Any) -> tree.Function:
        made = self._symbols.function
        for parameter, is_buffer in parameters_of(function):
            if is_buffer and _is_var(offset := parameter.elem_offset):  # an array starts at its first element
                self._symbols.variables.setdefault(hash(offset), ZERO)
            made.parameters.append(self._declare(parameter) if is_buffer else self._scalar(parameter))
        for storage in made.storages:
            storage.is_argument = True
        body = self._statement(function.body)
        made.body = self._lowered_flag("return", None) + body
        for store in made.stores:
            if store.target.buffer.storage.reduced_over and not store.target.is_reduction:
                store.update = None  # the threads that share the result each do this to their own
        return made

    def _scalar(self, parameter: Any) -> tree.Var:
        var = self._expression(parameter)
        if not isinstance(var, tree.Var):
            raise InterpreterError("a buffer's offset as a parameter")
        return var

    def _statement(self, node: Any) -> Body:
        if node is None:
            return []
        if rule := getattr(self, f"_{kind_of(node).lower().removeprefix('sblock') or 'block'}", None):
            return rule(node)  # type: ignore[no-any-return]
        if not hasattr(node, "dispatch"):
            raise InterpreterError(f"a statement of the kind `{kind_of(node)}`")
        self._expression.not_run(call_name(node), node.args)  # one of TIRx's operations on whole tiles
        return []

    def _using_memory(self, translate: Callable[[], Any]) -> tuple[Body, Any]:
        """The note of the shared memory that a statement or a value uses, and that one."""
        self._symbols.recent = []
        made = translate()
        shared = [access for access in self._symbols.recent if access.buffer.storage.is_shared]
        # TVM plans all dynamic shared memory as one buffer.
        uses = [("dynamic" if (s := a.buffer.storage).scope == "shared.dyn" else s, a.is_store) for a in shared]
        reads, writes = (frozenset(what for what, is_store in uses if is_store == side) for side in (False, True))
        return [tree.SharedUse(reads, writes)] * bool(uses), made

    def _value(self, node: Any) -> tuple[Body, Expr]:
        return self._using_memory(partial(self._expression, node))

    # Plain statements

    def _seqstmt(self, node: Any) -> Body:
        body: Body = []
        rest, steering = body, self._symbols.steering
        for statement in node.seq:
            count = len(self._raised)
            rest += self._statement(statement)
            if self._raised[count:]:
                rest.append(branch := If(self._unraised(self._raised[count:]), []))
                rest, self._symbols.steering = branch.then, self._symbols.steering | branch.condition.sources
        self._symbols.steering = steering
        return body

    def _bufferstore(self, node: Any) -> Body:
        note, store = self._using_memory(partial(self._expression.store, node))
        return [*note, store]

    def _letstmt(self, node: Any) -> Body:
        if dtype_name(node.var) == "handle":  # whatever is done through the pointer is not seen
            self._expression.not_run(str(node.var.name), [node.value])
            return self._statement(getattr(node, "body", None))
        note, value = self._value(node.value)
        return [*note, self._symbols.bind(node.var, value), *self._statement(getattr(node, "body", None))]

    _bind = _letstmt

    def _ifthenelse(self, node: Any) -> Body:
        note, condition = self._value(node.condition)
        with self._symbols.steered_by(condition):
            return [*note, If(condition, self._statement(node.then_case), self._statement(node.else_case))]

    def _assertstmt(self, node: Any) -> Body:
        return [tree.Require(self._expression(node.condition)), *self._statement(getattr(node, "body", None))]

    def _evaluate(self, node: Any) -> Body:
        if kind_of(call := node.value) != "Call" or (name := call_name(call)) in _IDLE:
            return []
        args = list(call.args)
        if name in _BARRIERS or (name == "call_extern" and args[0].value in _BARRIERS):
            self._symbols.keep_order()
            return [tree.Barrier()]
        if name in _JUMPS:
            return self._jump(_JUMPS[name])
        if name == "assume":
            return []
        if name == "tvm_thread_allreduce":
            note, body = self._using_memory(partial(self._threads.all_reduce, args, self._combiner))
            return [*note, *body]
        note, value = self._value(call)
        return [*note, tree.Bind(tree.Var(name), value)]

    def _attrstmt(self, node: Any) -> Body:
        key, body = node.attr_key, partial(self._statement, node.body)
        if key in ("thread_extent", "virtual_thread"):
            return self._bound_loop(node.node.var, str(node.node.thread_tag), ZERO, self._expression(node.value), body)
        if key == "tirx.device_entry":
            return self._launched(body)
        if key == "reduce_scope":
            self._combiner = node.node
        if key == "buffer_bind_scope":
            bounds = self._expression.all(node.value.args)
            return self._window(node.node[0], node.node[1], bounds[::2], bounds[1::2]) + body()
        return body()

    def _prefetch(self, _: Any) -> Body:
        return []

    # Loops

    def _for(self, node: Any) -> Body:
        start, extent, body = (
            self._expression(node.min),
            self._expression(node.extent),
            partial(self._statement, node.body),
        )
        if node.thread_binding is not None:
            return self._bound_loop(node.loop_var, str(node.thread_binding.thread_tag), start, extent, body)
        step = ONE if getattr(node, "step", None) is None else self._expression(node.step)
        extent = extent if step is ONE else Apply(lambda length, step: -(-length // step), extent, step)
        loop = Loop("parallel" if int(node.kind) == PARALLEL else "serial", extent, str(node.loop_var.name), start)
        loop.is_vectorised = int(node.kind) == VECTORIZED
        if loop.kind == "parallel":
            self._symbols.keep_order()
        return self._loop(loop, node.loop_var, loop.var if step is ONE else Apply(np.multiply, loop.var, step), body)

    def _loop(self, loop: Loop, variable: Any, count: Expr, body: Callable[[], Body]) -> Body:
        bind = self._symbols.bind(variable, self._symbols.cast_like(variable, _added(loop.start, count)))
        loop.shown = bind.var
        return self._repeated(loop, lambda: [bind, *body()])

    def _while(self, node: Any) -> Body:
        loop = Loop("serial", _FOREVER, needs_order=True)

        def body() -> Body:
            loop.condition = self._expression(node.condition)
            with self._symbols.steered_by(loop.condition):
                return self._statement(node.body)

        return self._repeated(loop, body)

    def _repeated(self, loop: Loop, body: Callable[[], Body]) -> Body:
        symbols, count = self._symbols, len(self._raised)
        with symbols.inside(loop):
            made = body()
            loop.body = self._lowered_flag("continue", loop) + made
            ending = [flag for flag in self._raised[count:] if flag.name != "continue"]
            if ending:
                going = self._unraised(ending)
                loop.condition = tree.Choice(going, loop.condition, Const(np.False_)) if loop.condition else going
        if loop.condition:  # an access before a `break` runs only if an earlier iteration did not break
            for access in symbols.function.accesses:
                access.steering |= loop.condition.sources if loop in access.loops else frozenset()
        self._raised[count:] = [flag for flag in ending if flag.name == "return"]
        return [*self._lowered_flag("break", loop), loop]

    def _bound_loop(self, variable: Any, tag: str, start: Expr, extent: Expr, body: Callable[[], Body]) -> Body:
        if tag in self._virtual:
            return [self._symbols.bind(variable, self._symbols.cast_like(variable, self._virtual[tag])), *body()]
        if not tag.startswith(("blockIdx", "threadIdx")):
            loop = Loop("virtual", extent, str(variable.name), start)
            self._virtual |= {tag: loop.var} if "." in tag else {}
            made = self._loop(loop, variable, loop.var, body)
            self._virtual.pop(tag, None)
            return made

        def bound() -> Body:
            bind = self._symbols.bind(
                variable, self._symbols.cast_like(variable, _added(start, self._threads.axis(tag, extent)))
            )
            self._bound += (tag,)
            with self._symbols.steered_by(extent):
                made = [bind, *body()]
            self._bound = self._bound[:-1]
            return made

        return self._launched(bound)

    def _launched(self, body: Callable[[], Body]) -> Body:
        if self._symbols.launch:
            return body()
        self._symbols.keep_order()
        launch, count = Loop("launch", ONE), len(self._raised)
        with self._symbols.inside(launch):
            made = body()
            launch.body = self._lowered_flag("return", launch) + made
        del self._raised[count:]
        return [launch]

    def _scopeiddefstmt(self, node: Any) -> Body:
        if not self._symbols.launch:
            raise InterpreterError("a thread's number outside `T.device_entry`")
        return self._threads.scope_ids(getattr(node, "def"))

    # Jumps

    def _break(self, _: Any) -> Body:
        return self._jump("break")

    def _continue(self, _: Any) -> Body:
        return self._jump("continue")

    def _return(self, _: Any) -> Body:
        return self._jump("return")

    def _jump(self, kind: str) -> Body:
        symbols = self._symbols
        key = kind, symbols.launch if kind == "return" else symbols.loops[-1]
        if key not in self._flags:
            self._flags[key] = flag = symbols.scalar(kind, "bool")
            flag.storage.loops = symbols.loops[: symbols.loops.index(key[1]) + (kind != "break")] if key[1] else ()
        self._raised.append(self._flags[key])
        return [symbols.assign(self._flags[key], Const(np.True_))]

    def _lowered_flag(self, kind: str, loop: Loop | None) -> Body:
        flag = self._flags.get((kind, loop))
        return [tree.Allocate(flag.storage), self._symbols.assign(flag, Const(np.False_))] if flag else []

    def _unraised(self, flags: Iterable[Buffer]) -> Expr:
        return Apply(np.invert, tree.folded(np.logical_or, map(self._symbols.access, flags)))

    # Blocks and buffers

    def _blockrealize(self, node: Any) -> Body:
        symbols, block = self._symbols, node.block
        predicate, values = self._expression(node.predicate), self._expression.all(node.iter_values)
        axes = list(block.iter_vars)
        binds = [symbols.bind(axis.var, value) for axis, value in zip(axes, values, strict=True)]
        reduced = [(bind.var, axis) for bind, axis in zip(binds, axes, strict=True) if axis.iter_type == REDUCTION]
        firsts = [Apply(np.equal, var, self._expression(axis.dom.min)) for var, axis in reduced]
        is_first = tree.folded(np.logical_and, firsts) if firsts else Const(np.True_)
        over, count = self._threads.axes_in(*firsts), len(symbols.function.stores)
        with symbols.steered_by(predicate):
            body = [*binds, *self._threads.reduction(over, partial(self._block, block, is_first))]
        if over and symbols.launch and not symbols.function.stores[count].target.buffer.storage.reduced_over:
            # Threads along any other axis would each add the same again.
            body = [If(tree.First(symbols.launch, frozenset(self._bound)), body)]
        is_always = isinstance(predicate, Const) and predicate.value
        return (body if is_always else [If(predicate, body)]) + [tree.Barrier()] * bool(over)

    _realize = _blockrealize

    def _block(self, block: Any, is_first: Expr = ONE) -> Body:
        body: Body = []
        for buffer in block.alloc_buffers:
            body.append(tree.Allocate(storage := self._declare(buffer).storage))
            storage.is_movable = True
        for match in block.match_buffers:
            region = match.source
            whole = region.source if kind_of(region) == "TensorRegion" else region.buffer
            body += self._window(match.buffer, whole, *self._region(region.region))
        if block.init is not None:
            with self._symbols.steered_by(is_first):
                body.append(If(is_first, self._statement(block.init)))
        return body + self._statement(block.body)

    def _declare(self, node: Any, shape: list[Expr] | None = None) -> Buffer:
        """A buffer with a storage of its own."""
        shape = shape or self._expression.all(node.shape)
        storage = self._symbols.storage(str(node.name), dtype_name(node), shape, str(node.scope()))
        self._name(node, storage)
        buffer = self._expression.view(node, storage, storage.shape)
        if buffer.strides and buffer.shape:
            spans = (
                Apply(np.multiply, size, stride) for size, stride in zip(buffer.shape, buffer.strides, strict=True)
            )
            storage.size = tree.folded(np.maximum, spans)
        return buffer

    def _name(self, buffer: Any, storage: tree.Storage) -> None:
        """Since 0.27 a buffer is itself the variable that points to its data."""
        self._symbols.storages[hash(buffer if kind_of(buffer) == "Var" else buffer.data)] = storage

    def _window(self, node: Any, source: Any, starts: list[Expr], lengths: list[Expr]) -> Body:
        """A buffer that is a region of another. Its symbolic sizes are the region's."""
        symbols, whole, sizes = self._symbols, self._expression.buffer(source), list(node.shape)
        starts = whole.relative(starts)
        fresh = [(size, length) for size, length in zip(sizes[::-1], lengths[::-1], strict=False) if _is_var(size)]
        body: Body = [symbols.bind(size, length) for size, length in fresh if hash(size) not in symbols.variables]
        for placing in filter(_is_var, (*node.strides, node.elem_offset)):  # they serve only calls that are not run
            symbols.variables[hash(placing)] = Const(ZERO.value, frozenset([tree.ADDRESS]))
        shape, dtype = self._expression.all(sizes), self._symbols.dtype(node)[0]
        symbols.buffers[hash(node)] = Buffer(str(node.name), whole.storage, dtype, shape, window=(whole, starts))
        self._name(node, whole.storage)
        return body

    def _allocbuffer(self, node: Any) -> Body:
        return [tree.Allocate(self._declare(node.buffer).storage), *self._statement(getattr(node, "body", None))]

    def _bufferrealize(self, node: Any) -> Body:
        """TE allocates the region that a stage computes here, which may reach past the tensor's own shape."""
        if self._expression.storage_at(node.buffer.data):
            return self._statement(node.body)
        starts, lengths = self._region(node.bounds)
        buffer = self._declare(node.buffer, lengths)
        buffer.origin = starts
        return [tree.Allocate(buffer.storage), *self._statement(node.body)]

    def _region(self, ranges: Any) -> tuple[list[Expr], list[Expr]]:
        return self._expression.all(r.min for r in ranges), self._expression.all(r.extent for r in ranges)

    def _allocate(self, node: Any) -> Body:
        data, shape = node.buffer_var, self._expression.all(node.extents)
        storage = self._symbols.storage(str(data.name), str(node.dtype), shape, str(data.type_annotation.storage_scope))
        self._symbols.storages[hash(data)] = storage
        return [tree.Allocate(storage), *self._statement(node.body)]

    def _declbuffer(self, node: Any) -> Body:
        if kind_of(buffer := node.buffer) == "Var":
            self._name(buffer, self._expression.buffer(buffer, node.data).storage)
        return self._statement(getattr(node, "body", None))


def _is_var(node: Any) -> bool:
    return kind_of(node) in ("Var", "SizeVar")


def _added(start: Expr, count: Expr) -> Expr:
    return count if isinstance(start, Const) and not start.value else Apply(np.add, start, count)
