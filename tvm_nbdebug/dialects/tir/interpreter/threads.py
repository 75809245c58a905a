"""Translates thread bindings, and reductions over threads."""

from collections.abc import Callable
from typing import Any

import numpy as np

from tvm_nbdebug.dialects.tir.interpreter import tree
from tvm_nbdebug.dialects.tir.interpreter.expressions import Expressions, update_in
from tvm_nbdebug.dialects.tir.interpreter.symbols import Symbols
from tvm_nbdebug.dialects.tir.interpreter.tree import Apply, Body, Const, Expr, InterpreterError
from tvm_nbdebug.dialects.tir.reading import dtype_name, kind_of

#: TIRx's `ScopeBinding`s: a block in the grid, a thread in its block, a warp in its block, and a lane in its warp.
_BLOCK_ID, _THREAD_ID, _WARP_ID, _LANE_ID = 1, 7, 4, 6
_WARP = Const(np.int64(32))


class Threads:
    def __init__(self, symbols: Symbols, expressions: Expressions) -> None:
        self._symbols, self._expression = symbols, expressions

    def axis(self, tag: str, length: Expr) -> tree.Var:
        """The variable of one of the launch's axes. As in TVM, every loop that is bound to it shares that."""
        assert self._symbols.launch
        return self._symbols.launch.axes.setdefault(tag, (tree.Var(tag), length))[0]

    def scope_ids(self, definition: Any) -> Body:
        """TIRx's `T.cta_id`, `T.thread_id`, `T.warp_id` and `T.lane_id`."""
        scope, names = int(definition.scope), list(definition.def_ids)
        lengths = self._expression.all(definition.extents or ())
        values: list[Expr]
        if scope in (_BLOCK_ID, _THREAD_ID) and lengths:
            stem = "blockIdx" if scope == _BLOCK_ID else "threadIdx"
            values = [self.axis(f"{stem}.{letter}", length) for letter, length in zip("xyz", lengths, strict=False)]
        elif scope == _WARP_ID and len(lengths) == 1:
            threads = self.axis("threadIdx.x", Apply(np.multiply, lengths[0], _WARP))
            values = [Apply(np.floor_divide, Apply(lambda number, _: number, tree.THREAD, threads), _WARP)]
        elif scope == _LANE_ID and len(names) == 1:
            values = [Apply(np.mod, tree.THREAD, _WARP)]
        else:
            raise InterpreterError("the number of a cluster or a warp group")
        return [
            self._symbols.bind(name, self._symbols.cast_like(name, value))
            for name, value in zip(names, values, strict=True)
        ]

    def axes_in(self, *values: Expr) -> set[str]:
        """The axes of a block's threads that these depend on."""
        axes, sources = launch.axes if (launch := self._symbols.launch) else {}, tree.sources_of(*values)
        return {tag for tag, (var, _) in axes.items() if var in sources and tag.startswith("threadIdx")}

    def reduction(self, axes: set[str], translate: Callable[[], Body]) -> Body:
        """Statements that reduce over these axes, which TVM makes safe."""
        symbols = self._symbols
        if not axes or symbols.reduced_over:
            return translate()
        assert symbols.launch
        symbols.reduced_over, start = axes, len(symbols.function.stores)
        body, symbols.reduced_over = translate(), set()
        *starts, last = symbols.function.stores[start:]
        if last.update and all(store.target.buffer is last.target.buffer for store in starts):
            return body
        symbols.keep_order()
        turn = tree.folded(_paired, (symbols.launch.axes[tag][0] for tag in sorted(axes)))
        return [tree.InTurn(turn, body)]

    def all_reduce(self, args: list[Any], combiner: Any) -> Body:
        """`tvm_thread_allreduce(count, *values, condition, *results, *axes)`."""
        symbols, count = self._symbols, int(args[0])
        values, results = self._expression.all(args[1 : count + 1]), args[count + 2 : 2 * count + 2]
        totals = [symbols.scalar("total", dtype_name(value)) for value in args[1 : count + 1]]
        axes = self.axes_in(*self._expression.all(args[2 * count + 2 :]))
        identities = self._expression.all(combiner.identity_element)
        body: Body = [tree.Allocate(total.storage) for total in totals]
        body += [symbols.assign(total, identity) for total, identity in zip(totals, identities, strict=True)]
        symbols.keep_order()

        def combine() -> Body:
            pairs = zip([*combiner.lhs, *combiner.rhs], [*map(symbols.access, totals), *values], strict=True)
            symbols.variables |= {hash(var): value for var, value in pairs}
            combined = self._expression.all(combiner.result)
            if count == 1:
                target = symbols.access(totals[0], is_store=True)
                update = update_in(combined[0], kind_of(combiner.result[0]), target, bool)
                return [symbols.store(target, combined[0], update)]
            binds = [tree.Bind(tree.Var("combined", value), value) for value in combined]
            return [*binds, *(symbols.assign(total, bind.var) for total, bind in zip(totals, binds, strict=True))]

        body.append(tree.If(self._expression(args[count + 1]), self.reduction(axes, combine)))
        targets = [self._expression.access(result, is_store=True) for result in results]
        symbols.results |= {target.buffer.storage: axes for target in targets}
        return body + [symbols.store(at, symbols.access(total)) for at, total in zip(targets, totals, strict=True)]


def _paired(one: Any, other: Any) -> Any:
    return one * 2**16 + other
