"""A TIR function as the few kinds of node that the interpreter runs. Nothing here needs TVM."""

import operator
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import reduce
from typing import Any, Literal, NamedTuple, TypeAlias

#: What a value can depend on: a loop's or a parameter's variable, a buffer's contents, or what has no known result.
Source: TypeAlias = "Var | Storage | str"
Sources: TypeAlias = frozenset[Source]


class InterpreterError(Exception):
    """The function holds something without which none of it can be run. The message names that."""


class Expr:
    sources: Sources = frozenset()


def sources_of(*expressions: Expr) -> Sources:
    return frozenset[Source]().union(*(expression.sources for expression in expressions))


@dataclass(eq=False)
class Const(Expr):
    value: Any
    sources: Sources = frozenset()


class Var(Expr):
    """One that is given `value` depends on what that does. Any other is a source itself."""

    def __init__(self, name: str, value: Expr | None = None) -> None:
        self.name, self.sources = name, value.sources if value else frozenset([self])


class Apply(Expr):
    """A NumPy function of some values."""

    def __init__(self, function: Callable[..., Any], *args: Expr) -> None:
        self.function, self.args, self.sources = function, args, sources_of(*args)


def folded(function: Callable[[Any, Any], Any], values: Iterable[Expr]) -> Expr:
    """One or more values, combined two at a time."""
    return reduce(lambda first, second: Apply(function, first, second), values)


class Choice(Expr):
    """One of two values. The other is not evaluated."""

    def __init__(self, condition: Expr, yes: Expr, no: Expr) -> None:
        self.condition, self.yes, self.no, self.sources = condition, yes, no, sources_of(condition, yes, no)


class After(Expr):
    """A value, once some statements have run."""

    def __init__(self, body: "Body", value: Expr) -> None:
        self.body, self.value, self.sources = body, value, value.sources


class Partial(Expr):
    """A function that has no one result on the operands for which `is_undefined` holds. `what` names such a use."""

    def __init__(self, function: Callable[..., Any], is_undefined: Callable[..., Any], what: str, *args: Expr) -> None:
        self.function, self.is_undefined, self.what = function, is_undefined, what
        self.args, self.sources = args, sources_of(*args) | {what}


class Exchange(Expr):
    """A value as another thread of the warp has it. `partner` gives that thread's number from `THREAD`."""

    def __init__(self, value: Expr, partner: Expr) -> None:
        self.value, self.partner, self.sources = value, partner, sources_of(value, partner)


class First(Expr):
    """Whether a thread is the first along each axis of its block that is not among `bound`."""

    def __init__(self, launch: "Loop", bound: frozenset[str]) -> None:
        self.launch, self.bound = launch, bound


#: Values that the interpreter does not have.
ATOMIC_RESULT, ADDRESS = "what an atomic operation returns", "the address of a buffer"
#: In a launch: the block's number, the thread's within its block, and the thread's among all.
BLOCK, THREAD, GLOBAL_THREAD = Var("block"), Var("thread"), Var("global thread")


@dataclass(eq=False)
class Storage:
    """An argument's or an allocation's elements. Several buffers may be views of it."""

    name: str
    dtype: Any
    shape: Sequence[Expr]
    size: Expr
    scope: str
    #: The loops around its allocation.
    loops: tuple["Loop", ...] = ()
    is_argument: bool = False
    #: A block allocates it, so TVM moves it into the innermost loop that holds all its uses.
    is_movable: bool = False
    #: The thread axes that a reduction into it runs over. Those threads all get the one result.
    reduced_over: set[str] = field(default_factory=set)
    accesses: list["Access"] = field(default_factory=list)
    #: What decides the values in it, and what decides which of its elements are written.
    fed_by: set[Source] = field(default_factory=set)
    filled_by: set[Source] = field(default_factory=set)

    @property
    def is_shared(self) -> bool:
        return self.scope.startswith(("shared", "warp"))


@dataclass(eq=False)
class Buffer:
    """A shape over a storage, or over the `window` of another buffer that starts at some indices."""

    name: str
    storage: Storage
    dtype: Any
    shape: Sequence[Expr]
    strides: Sequence[Expr] = ()
    offset: Expr | None = None
    #: More than one if its elements are vectors.
    width: int = 1
    window: tuple["Buffer", Sequence[Expr]] | None = None
    #: The indices that the function's code has for its first element, if they are not 0.
    origin: Sequence[Expr] = ()

    def relative(self, indices: list[Expr]) -> list[Expr]:
        return [Apply(operator.sub, *pair) for pair in zip(indices, self.origin, strict=False)] or indices


@dataclass(eq=False)
class Access(Expr):
    """A load, or the target of a store."""

    buffer: Buffer
    indices: Sequence[Expr]
    is_store: bool
    loops: tuple["Loop", ...]
    #: What decides which element it touches, and that with what decides whether it runs.
    address: Sources
    steering: Sources
    #: TVM's own node. None for a buffer of ours.
    node: Any = None
    #: It is part of a reduction over threads, which TVM makes safe.
    is_reduction: bool = False
    #: For an atomic operation's store, the load that stands for it in the function's code.
    written_as: "Access | None" = None

    def __post_init__(self) -> None:
        self.sources = self.address | {self.buffer.storage}


class Update(NamedTuple):
    """A store's value as `combine(load, operand)`, where the load is of the element that is stored."""

    combine: Any
    load: Access
    operand: Expr


@dataclass(eq=False)
class Store:
    target: Access
    value: Expr
    update: Update | None = None
    is_atomic: bool = False
    #: Its value is made of what the same storage holds.
    rewrites: bool = False


@dataclass(eq=False)
class Bind:
    var: Var
    value: Expr


@dataclass(eq=False)
class If:
    condition: Expr
    then: "Body"
    otherwise: "Body" = field(default_factory=list)


@dataclass(eq=False)
class Loop:
    """`var` counts from 0. A launch is a loop over blocks, and has the variable and the length of each thread axis."""

    kind: Literal["serial", "parallel", "virtual", "launch"]
    extent: Expr
    name: str = ""
    start: Expr = field(default_factory=Expr)
    var: Var = field(default_factory=lambda: Var("iteration"))
    body: "Body" = field(default_factory=list)
    #: The variable as the user's code has it, if it has one.
    shown: Var | None = None
    #: It ends early once this is false.
    condition: Expr | None = None
    axes: dict[str, tuple[Var, Expr]] = field(default_factory=dict)
    #: Something in it, such as a barrier, has a meaning only when its iterations run one after the other.
    needs_order: bool = False
    is_vectorised: bool = False


@dataclass(eq=False)
class InTurn:
    """Statements that the threads run one after the other, in the order of `turn`."""

    turn: Expr
    body: "Body"


@dataclass(eq=False)
class Allocate:
    storage: Storage


@dataclass(eq=False)
class Barrier:
    """One that the function has."""


@dataclass(eq=False)
class SharedUse:
    """The shared memory that the next statement reads and writes. TVM puts a barrier between such uses."""

    reads: frozenset[object]
    writes: frozenset[object]


@dataclass(eq=False)
class Require:
    condition: Expr


Statement: TypeAlias = Store | Bind | If | Loop | InTurn | Allocate | Barrier | SharedUse | Require
Body: TypeAlias = list[Statement]


@dataclass(eq=False)
class Function:
    parameters: list[Buffer | Var] = field(default_factory=list)
    body: Body = field(default_factory=list)
    storages: list[Storage] = field(default_factory=list)
    loops: list[Loop] = field(default_factory=list)
    stores: list[Store] = field(default_factory=list)
    #: The dtypes of its scalar parameters and symbolic sizes.
    scalars: dict[Var, Any] = field(default_factory=dict)
    #: The names of the calls that are not run.
    calls: set[str] = field(default_factory=set)

    @property
    def accesses(self) -> Iterator[Access]:
        return (access for storage in self.storages for access in storage.accesses)


def origins(sources: Sources | set[Source]) -> set[Source]:
    """These sources, and all that flows into those that are storages."""
    found, pending = set(sources), list(sources)
    for source in pending:
        if isinstance(source, Storage):
            pending += source.fed_by - found
            found |= source.fed_by
    return found
