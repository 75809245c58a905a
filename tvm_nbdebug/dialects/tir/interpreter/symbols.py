"""The variables and buffers of a function that is being translated, and where in it the translation is."""

import operator
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any

import numpy as np

from tvm_nbdebug.dialects.tir.interpreter import arithmetic, tree
from tvm_nbdebug.dialects.tir.interpreter.tree import Access, Apply, Buffer, Const, Expr, Loop, Storage, Store
from tvm_nbdebug.dialects.tir.reading import dtype_name

ZERO, ONE = Const(np.int64(0)), Const(np.int64(1))


class Symbols:
    def __init__(self, *, wide: bool) -> None:
        self.function, self._wide = tree.Function(), wide
        #: Each by the address of TVM's object, whose `==` makes an expression.
        self.variables: dict[int, Expr] = {}
        self.buffers: dict[int, Buffer] = {}
        self.storages: dict[int, Storage] = {}
        self.loops: tuple[Loop, ...] = ()
        #: What decides whether the statement at hand runs.
        self.steering: tree.Sources = frozenset()
        #: The thread axes that the block at hand reduces over.
        self.reduced_over: set[str] = set()
        #: The storages that `tvm_thread_allreduce` writes, each with its axes.
        self.results: dict[Storage, set[str]] = {}
        #: The accesses of the statement at hand.
        self.recent: list[Access] = []

    @property
    def launch(self) -> Loop | None:
        return next((loop for loop in self.loops if loop.kind == "launch"), None)

    @contextmanager
    def steered_by(self, *conditions: Expr) -> Iterator[None]:
        outer, self.steering = self.steering, self.steering | tree.sources_of(*conditions)
        yield
        self.steering = outer

    @contextmanager
    def inside(self, loop: Loop) -> Iterator[None]:
        self.function.loops.append(loop)
        self.loops += (loop,)
        with self.steered_by(loop.extent):
            yield
        self.loops = self.loops[:-1]

    def keep_order(self) -> None:
        """Have the loops around this place run one iteration after the other."""
        for loop in self.loops:
            loop.needs_order = True

    def dtype(self, typed: Any) -> tuple[Any, int]:
        """The dtype of the elements of an expression, of a buffer or of a dtype's name, and how many make one value."""
        element, width = arithmetic.numpy_dtype(typed if isinstance(typed, str) else dtype_name(typed))
        is_widened = self._wide and "float" in element.name
        return np.dtype("float64" if element.itemsize >= 4 else "float32") if is_widened else element, width

    def cast_like(self, node: Any, value: Expr) -> Expr:
        return Apply(partial(arithmetic.cast, self.dtype(node)[0]), value)

    def bind(self, node: Any, value: Expr) -> tree.Bind:
        """Give one of TVM's variables a value."""
        self.variables[hash(node)] = var = tree.Var(str(node.name), value)
        return tree.Bind(var, value)

    def storage(self, name: str, dtype: str, shape: Sequence[Expr], scope: str) -> Storage:
        element, width = self.dtype(dtype)
        size = tree.folded(operator.mul, [Const(np.int64(width)), *shape])
        self.function.storages.append(storage := Storage(name, element, shape, size, scope, self.loops))
        return storage

    def scalar(self, name: str, dtype: str) -> Buffer:
        """A local buffer of ours, with one element."""
        storage = self.storage(name, dtype, (), "local")
        return Buffer(name, storage, storage.dtype, storage.shape)

    def access(
        self, buffer: Buffer, indices: Sequence[Expr] = (), node: Any = None, *, is_store: bool = False
    ) -> Access:
        address, view = tree.sources_of(*indices), buffer
        while view.window:
            view, starts = view.window
            address |= tree.sources_of(*starts)
        address |= tree.sources_of(*view.strides, view.offset or ZERO)
        access = Access(buffer, indices, is_store, self.loops, address, address | self.steering, node)
        access.is_reduction = bool(self.reduced_over)
        buffer.storage.accesses.append(access)
        self.recent.append(access)
        return access

    def store(
        self, target: Access, value: Expr, update: tree.Update | None = None, *, is_atomic: bool = False
    ) -> Store:
        storage = target.buffer.storage
        storage.fed_by |= value.sources | target.steering
        storage.filled_by |= target.steering
        if storage.scope == "local":
            storage.reduced_over |= self.reduced_over
        if isinstance(value, Access) and self.launch in storage.loops and not storage.is_shared:
            # TE has one thread copy a reduction's result. TVM then merges the two buffers, so that all have it.
            storage.reduced_over |= self.results.get(value.buffer.storage, set())
        self.function.stores.append(store := Store(target, value, update, is_atomic))
        store.rewrites = bool(update) or (storage in value.sources and not target.is_reduction)
        return store

    def assign(self, scalar: Buffer, value: Expr) -> Store:
        return self.store(self.access(scalar, is_store=True), value)
