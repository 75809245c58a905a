"""Translates TVM's expressions and buffers."""

import operator
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np

from tvm_nbdebug import dialects
from tvm_nbdebug.dialects.tir.interpreter import arithmetic, tree
from tvm_nbdebug.dialects.tir.interpreter.symbols import ZERO, Symbols
from tvm_nbdebug.dialects.tir.interpreter.tree import Access, Apply, Buffer, Choice, Const, Expr, InterpreterError
from tvm_nbdebug.dialects.tir.reading import dtype_name, kind_of, nodes_in

_TRUE, _FALSE = Const(np.True_), Const(np.False_)
_LOADS = ("BufferLoad", "TensorLoad")
#: By the name of an intrinsic or of a GPU's own function, in lower case and without underscores.
_ATOMICS: dict[str, Any] = {"atomicadd": np.add, "atomicmax": np.maximum, "atomicmin": np.minimum, "atomadd": np.add}
_ATOMICS |= {"atomicor": np.bitwise_or, "atomicand": np.bitwise_and, "atomicxor": np.bitwise_xor}
#: The lane of its warp that a thread takes a value from, given its own lane and the call's operand.
_SHUFFLES = {"": lambda _, lane: lane, "_up": operator.sub, "_down": operator.add, "_xor": operator.xor}
_SHUFFLES = {
    form.format(way): pick for way, pick in _SHUFFLES.items() for form in ("tvm_warp_shuffle{}", "__shfl{}_sync")
}
_WARP = 32


class Expressions:
    def __init__(self, symbols: Symbols) -> None:
        self._symbols = symbols

    def __call__(self, node: Any) -> Expr:
        kind = kind_of(node)
        if kind in arithmetic.OPERATORS:
            return _applied(kind, arithmetic.OPERATORS[kind], self(node.a), self(node.b))
        if kind in _LOADS:
            return self.access(node)
        if rule := getattr(self, f"_{kind.lower()}", None):
            return rule(node)  # type: ignore[no-any-return]
        raise InterpreterError(f"an expression of the kind `{kind}`")

    def all(self, nodes: Any) -> list[Expr]:
        return [self(node) for node in nodes]

    def access(self, node: Any, *, is_store: bool = False) -> Access:
        if getattr(node, "predicate", None) is not None:
            raise InterpreterError("a masked load or store")
        return self._symbols.access(*self._element(node), node, is_store=is_store)

    def _element(self, access: Any) -> tuple[Buffer, list[Expr]]:
        buffer = self.buffer(_buffer_of(access))
        return buffer, buffer.relative(self.all(access.indices))

    def store(self, node: Any) -> tree.Store:
        value, own = self(stored := node.value), node.buffer
        target = self.access(node, is_store=True)

        def is_target(load: Access) -> bool:
            return _buffer_of(load.node).same_as(own) and dialects.current().equal(load.node.indices, node.indices)

        return self._symbols.store(target, value, update_in(value, kind_of(stored), target, is_target))

    def buffer(self, node: Any, data: Any = None) -> Buffer:
        """One that was declared, or a new view of the storage that its data points to."""
        if known := self._symbols.buffers.get(hash(node)):
            return known
        storage = self.storage_at(node.data if data is None else data)
        if storage is None:
            raise InterpreterError(f"the buffer `{node.name}`, which is made from a pointer")
        view = self.view(node, storage, self.all(node.shape))
        if len(view.shape) == 1 and not (storage.is_argument or view.offset):
            # A pass that makes an allocation larger may leave its flat view as it was.
            view.shape = [Apply(operator.floordiv, storage.size, Const(np.int64(view.width)))]
        return view

    def view(self, node: Any, storage: tree.Storage, shape: Any) -> Buffer:
        dtype, width = self._symbols.dtype(node)
        if dtype.itemsize != storage.dtype.itemsize:
            raise InterpreterError(f"the view of `{storage.name}` as {dtype}")
        offset = None if node.elem_offset is None else self(node.elem_offset)
        offset = None if isinstance(offset, Const) and not offset.value else offset
        buffer = Buffer(str(node.name), storage, dtype, shape, self.all(node.strides), offset, width)
        self._symbols.buffers[hash(node)] = buffer
        return buffer

    def storage_at(self, pointer: Any) -> tree.Storage | None:
        is_data = kind_of(pointer) == "Call" and call_name(pointer) == "buffer_data"
        return self._symbols.storages.get(hash(pointer.args[0] if is_data else pointer))

    def not_run(self, name: str, arguments: Any) -> tree.Sources:
        """Take note of a call that is left out. It may have written any buffer that it was handed."""
        handed = {storage for argument in arguments for storage in self._writable(argument)}
        for storage in handed:
            storage.fed_by.add(name)
            storage.filled_by.add(name)
        self._symbols.function.calls.add(name)
        return frozenset([name])

    def _writable(self, argument: Any) -> Iterator[tree.Storage]:
        if kind_of(argument) in _LOADS:
            return
        if kind_of(argument) == "Call" and call_name(argument) == "tvm_access_ptr" and argument.args[4].value == 1:
            return
        for node in nodes_in(argument, "Var", *_LOADS):
            key = hash(_buffer_of(node) if kind_of(node) in _LOADS else node)
            if buffer := self._symbols.buffers.get(key):
                yield buffer.storage
            elif storage := self._symbols.storages.get(key):
                yield storage

    def _var(self, node: Any) -> Expr:
        """One that nothing binds is a parameter or a symbolic size."""
        symbols, key = self._symbols, hash(node)
        if key not in symbols.variables:
            symbols.variables[key] = var = tree.Var(str(node.name))
            symbols.function.scalars[var] = self._symbols.dtype(node)[0]
        return symbols.variables[key]

    def _intimm(self, node: Any) -> Expr:
        return Const(np.array(node.value).astype(self._symbols.dtype(node)[0])[()])

    _sizevar, _floatimm = _var, _intimm

    def _cast(self, node: Any) -> Expr:
        dtype, value = self._symbols.dtype(node)[0], self(source := node.value)
        if dtype.kind not in "iu" or "float" not in dtype_name(source):
            return self._symbols.cast_like(node, value)
        functions = partial(arithmetic.cast, dtype), partial(arithmetic.overflows, dtype)
        return tree.Partial(*functions, arithmetic.OVERFLOWING_CAST, value)

    def _not(self, node: Any) -> Expr:
        return Apply(np.invert, self(node.a))

    _bitwisenot = _not

    def _and(self, node: Any) -> Expr:
        first, second = self._guarded(node.a, node.b)
        return Choice(first, second, _FALSE) if _loads(second) else Apply(np.logical_and, first, second)

    def _or(self, node: Any) -> Expr:
        first, second = self._guarded(node.a, node.b)
        return Choice(first, _TRUE, second) if _loads(second) else Apply(np.logical_or, first, second)

    def _select(self, node: Any) -> Expr:
        """TVM makes a branch of a scalar one. In a vector it computes both sides."""
        lanes = [loop.var for loop in self._symbols.loops if loop.is_vectorised]
        return self._choice(node.condition, node.true_value, node.false_value, lanes=lanes)

    def _choice(self, *nodes: Any, lanes: Sequence[tree.Var] = ()) -> Expr:
        condition, yes, no = self._guarded(*nodes)
        is_branch = (_loads(yes) or _loads(no)) and condition.sources.isdisjoint(lanes)
        return Choice(condition, yes, no) if is_branch else Apply(np.where, condition, yes, no)

    def _guarded(self, condition: Any, *others: Any) -> list[Expr]:
        with self._symbols.steered_by(first := self(condition)):
            return [first, *self.all(others)]

    def _let(self, node: Any) -> Expr:
        return tree.After([self._symbols.bind(node.var, self(node.value))], self(node.body))

    def _ramp(self, node: Any) -> Expr:
        return Apply(partial(arithmetic.ramp, self._symbols.dtype(node)[1]), self(node.base), self(node.stride))

    def _broadcast(self, node: Any) -> Expr:
        return Apply(partial(arithmetic.broadcast, self._symbols.dtype(node)[1]), self(node.value))

    def _shuffle(self, node: Any) -> Expr:
        return Apply(partial(arithmetic.shuffle, [int(index) for index in node.indices]), *self.all(node.vectors))

    def _call(self, node: Any) -> Expr:
        name, args = call_name(node), list(node.args)
        if name in ("call_extern", "call_pure_extern"):
            name, args = str(args[0].value), args[1:]
            name = bare if (bare := name.lstrip("_").removesuffix("f")) in arithmetic.INTRINSICS else name
        elif name.startswith("tvm_call_") and kind_of(args[0]) == "StringImm":
            name = str(args[0].value)
        if name == "if_then_else":
            return self._choice(*args)
        if name == "reinterpret" and dtype_name(node) != "handle":
            return Apply(partial(arithmetic.reinterpret, self._symbols.dtype(node)[0]), self(args[0]))
        if name in arithmetic.INTRINSICS:
            return self._symbols.cast_like(node, _applied(name, arithmetic.INTRINSICS[name], *self.all(args)))
        if name in _SHUFFLES:
            self._symbols.keep_order()
            return tree.Exchange(
                self(args[1]), Apply(partial(_partner, _SHUFFLES[name]), tree.THREAD, *self.all(args[2:4]))
            )
        combine = _ATOMICS.get(name.replace("_", "").lower())
        if combine and len(args) == 2 and (place := self._pointed_at(args[0])):
            return self._atomic(node, combine, place, args[1])
        loads = [self(argument) for argument in args if kind_of(argument) in _LOADS]
        unknown = Const(self._zero_like(node), self.not_run(name, args))
        return tree.After([tree.Bind(tree.Var(name), load) for load in loads], unknown)

    def _zero_like(self, node: Any) -> Any:
        try:
            dtype, width = self._symbols.dtype(node)
        except InterpreterError:  # a pointer, or nothing
            return ZERO.value
        return np.zeros((width, 1) if width > 1 else (), dtype)[()]

    def _pointed_at(self, pointer: Any) -> tuple[Buffer, list[Expr]] | None:
        name = call_name(pointer) if kind_of(pointer) == "Call" else None
        if name == "address_of" and kind_of(load := pointer.args[0]) in _LOADS:
            return self._element(load)
        storage = self.storage_at(pointer.args[1] if name == "tvm_access_ptr" else pointer)
        offset = self(pointer.args[2]) if name == "tvm_access_ptr" else ZERO
        return (Buffer(storage.name, storage, storage.dtype, [storage.size]), [offset]) if storage else None

    def _atomic(self, node: Any, combine: Any, place: tuple[Buffer, list[Expr]], amount: Any) -> Expr:
        """What it returns depends on the order of the threads, and so is not known."""
        symbols, operand = self._symbols, Apply(partial(arithmetic.cast, place[0].dtype), self(amount))
        written = next(reversed(nodes_in(node.args[len(node.args) - 2], *_LOADS)), node)
        load, target = symbols.access(*place, written), symbols.access(*place, is_store=True)
        target.written_as = load
        store = symbols.store(
            target, Apply(combine, load, operand), tree.Update(combine, load, operand), is_atomic=True
        )
        return tree.After([store], Const(self._zero_like(node), frozenset([tree.ATOMIC_RESULT])))


def update_in(value: Expr, kind: str, target: Access, is_target: Any) -> tree.Update | None:
    """The value as an update, if it combines the target's own element with something that is not of its storage."""
    if kind not in arithmetic.COMBINERS or not isinstance(value, Apply):
        return None
    for load, operand in (value.args, value.args[::-1]):
        storage = target.buffer.storage
        is_own = isinstance(load, Access) and load.buffer is target.buffer and target.buffer.dtype == storage.dtype
        if is_own and storage not in operand.sources | target.steering and is_target(load):
            return tree.Update(arithmetic.COMBINERS[kind], load, operand)  # type: ignore[arg-type]
    return None


def call_name(call: Any) -> str:
    """Without its namespace, which differs between versions."""
    return str(call.op.name_hint if kind_of(call.op) == "GlobalVar" else call.op.name).rpartition(".")[2]


def _applied(name: str, function: Any, *args: Expr) -> Expr:
    if name in arithmetic.UNDEFINED and not isinstance(args[1], Const):
        return tree.Partial(function, *arithmetic.UNDEFINED[name], *args)
    return Apply(function, *args)


def _buffer_of(access: Any) -> Any:
    return access.source if kind_of(access) == "TensorLoad" else access.buffer


def _loads(expression: Expr) -> bool:
    return any(isinstance(source, tree.Storage) for source in expression.sources)


def _partner(pick: Any, thread: Any, operand: Any, width: Any = _WARP) -> Any:
    own = thread % width
    lane = pick(own, operand)
    return thread - own + np.where((lane >= 0) & (lane < width), lane, own)
