"""The interpreter's faults as plain data and sentences, which can leave the process."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

from tvm_nbdebug.dialects.plain import shape_text
from tvm_nbdebug.report import FaultKind

if TYPE_CHECKING:
    from tvm_nbdebug.dialects.tir.interpreter.faults import Fault, Who
    from tvm_nbdebug.dialects.tir.interpreter.tree import Access

#: Of a scheduled kernel's loops, a sentence names only the outermost ones.
_MOST_VARIABLES = 8


class Spot(NamedTuple):
    """A load or a store, as what is needed to find it in the user's code."""

    buffer: str
    is_store: bool
    #: Its indices as TVM prints them.
    indices: str
    #: It is this one, from 0, of that many loads or stores of the buffer.
    number: int
    total: int
    #: The file and the line, where TVM kept those.
    span: tuple[str, int] | None


@dataclass(frozen=True)
class KernelFault:
    kind: FaultKind
    kernel: str
    buffer: str
    index: tuple[int, ...]
    shape: tuple[int, ...]
    #: One sentence.
    detail: str
    #: The access, and for a race the other one too.
    spots: tuple[Spot, ...]

    @property
    def title(self) -> str:
        kernel, buffer = f"`{self.kernel}`", f"`{self.buffer}`"
        if self.kind == "out-of-bounds":
            return f"{kernel} {'writes' if self.spots[0].is_store else 'reads'} outside {buffer}"
        return (
            f"{kernel} has a race on {buffer}" if self.kind == "race" else f"{kernel} reads {buffer} before it is set"
        )

    @property
    def advice(self) -> str:
        return _ADVICE[self.kind]


_ADVICE = {
    "out-of-bounds": "TVM checks no index when a kernel runs, so this touches another element or other memory. Correct "
    "the index or the loop's length, or guard the access with `if` or `T.if_then_else`.",
    "race": "The result depends on which access comes first. Give each thread or iteration its own element, or "
    "use a reduction or an atomic operation. A barrier orders only the threads of one block.",
    "uninitialised": "A new buffer holds whatever its memory held before. Set the element first: for a reduction, in "
    "`T.init()`.",
}


def described(fault: "Fault", kernel: str) -> KernelFault:
    element = f"`{fault.buffer}[{', '.join(map(str, fault.index)) or '()'}]`"
    when = f" when {_who(fault.who)}" * bool(fault.who)
    if fault.other:
        other, who = fault.other
        verb = "writes it too" if other.is_store else "reads it"
        detail = f"{_who(fault.who)} writes {element}, and {_who(who)} {verb}, with nothing to order them."
    elif fault.kind == "uninitialised":
        detail = f"It reads {element}{when}, before anything has written that element."
    else:
        verb = "writes" if fault.access.is_store else "reads"
        detail = f"It {verb} {element}{when}, but `{fault.buffer}` has the shape {shape_text(fault.shape)}."
    accesses = [fault.access, *(fault.other or ())[:1]]
    return KernelFault(fault.kind, kernel, fault.buffer, fault.index, fault.shape, detail, tuple(map(_spot, accesses)))


def _who(who: "Who") -> str:
    pairs = [f"{name} = {value}" for name, value in who.items()]
    return f"`{', '.join(pairs[:_MOST_VARIABLES] + ['…'] * (len(pairs) > _MOST_VARIABLES))}`"


def _spot(access: "Access") -> Spot:
    access = access.written_as or access
    buffer = access.buffer
    span: Any = getattr(access.node, "span", None)
    alike = [
        a for a in buffer.storage.accesses if a.buffer is buffer and a.is_store == access.is_store and not a.written_as
    ]
    indices = ", ".join(str(index).rpartition("\n")[2] for index in getattr(access.node, "indices", ()))
    span = span.spans[len(span.spans) - 1] if hasattr(span, "spans") else span  # from a macro: the line inside it
    place = None if span is None else (str(span.source_name.name), int(span.line))
    return Spot(buffer.name, access.is_store, indices, alike.index(access), len(alike), place)
