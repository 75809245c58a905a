"""A run's memory faults, and what it does not know well enough to call one."""

from dataclasses import dataclass

from tvm_nbdebug.dialects.tir.interpreter import tree
from tvm_nbdebug.dialects.tir.interpreter.tree import Access, Source, Storage
from tvm_nbdebug.report import FaultKind

#: The loop variables and thread axes of one iteration or thread, with their values.
Who = dict[str, int]


@dataclass(eq=False)
class Fault:
    """The first time that an access went wrong. A race's `access` is a write, and `other` is what it races with."""

    kind: FaultKind
    access: Access
    buffer: str
    index: tuple[int, ...]
    shape: tuple[int, ...]
    who: Who
    other: tuple[Access, Who] | None = None
    #: The write's value is made of the element's old one.
    is_update: bool = False

    @property
    def causes(self) -> set[Source]:
        """All that decides whether it happens."""
        writes = self.access.buffer.storage.filled_by if self.kind == "uninitialised" else set()
        return tree.origins(self.access.steering | writes | (self.other[0].steering if self.other else set()))


class Faults:
    def __init__(self, function: tree.Function) -> None:
        self._found: dict[tuple[str, Access], Fault] = {}
        #: The sources whose values are not the true ones, and those among them whose writes were not all made.
        self.unknown: set[Source] = {*function.calls, tree.ATOMIC_RESULT, tree.ADDRESS}
        self._unfinished = set(self.unknown)

    @property
    def found(self) -> list[Fault]:
        return list(self._found.values())

    def add(self, fault: Fault) -> None:
        """Unless it may be owed to a value that is not the true one."""
        if (fault.kind, fault.access) not in self._found and self.unknown.isdisjoint(fault.causes):
            self._found[fault.kind, fault.access] = fault

    def spoil(self, storage: Storage, *, is_unfinished: bool = False) -> None:
        """From here on, what is read from it is not what the kernel would read."""
        self.unknown.add(storage)
        if is_unfinished:
            self._unfinished.add(storage)

    def has_all_writes(self, storage: Storage) -> bool:
        return storage not in self._unfinished and self.is_known(storage.filled_by)

    def is_known(self, sources: tree.Sources | set[Source]) -> bool:
        return self.unknown.isdisjoint(tree.origins(sources))
