"""What every search needs of a program, whatever its kind: its parts, pieces of it, and a reference for its results."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from copy import copy
from dataclasses import dataclass
from typing import Any

from tvm_nbdebug import dialects
from tvm_nbdebug.trial.job import Change, Job, Written
from tvm_nbdebug.trial.reference import Part, Reference, Values


@dataclass(frozen=True)
class Selection:
    """What a piece keeps of a program. A smaller one has fewer items in one of its tuples, or more in `bypassed`."""

    #: Producers first. A value that they read and do not make becomes an input.
    parts: tuple[Any, ...] = ()
    #: The values to return. By default, those that none of the parts reads.
    outputs: tuple[Any, ...] = ()
    #: Its inputs have the sizes of their real values, and none is symbolic.
    pinned: bool = False
    #: It computes in floats of the next wider dtype.
    wide: bool = False
    # The items of the rest mean something only to the program itself.
    #: Operators that give way to an operand of their own type, so that their neighbours stay connected.
    bypassed: tuple[Any, ...] = ()
    #: The weights that stay constants, and the weights and inputs that keep their values. The others get stand-ins.
    constants: tuple[Any, ...] = ()
    values: tuple[Any, ...] = ()
    #: In place of all those: the names of functions to write as TVM prints them.
    functions: tuple[str, ...] = ()


class Program(ABC):
    """A Relay or Relax module, an ONNX model, a torch program or a scheduled kernel. A piece of one is one too."""

    #: Puts it through TVM as the user's own was.
    job: Job
    #: For a piece: what it keeps of the whole.
    selection: Selection | None = None
    #: An ONNX or PyTorch model, which its own framework runs and so shows to be valid.
    is_source_model = False
    #: What it is called, and what its size counts.
    noun, unit = "model", "operators"

    @property
    @abstractmethod
    def parts(self) -> Sequence[Part]:
        """Producers first."""

    @property
    @abstractmethod
    def feed(self) -> Values:
        """The inputs of its run, by its references' names for them."""

    @property
    def size(self) -> int:
        return len(self.parts)

    @abstractmethod
    def references(self, outputs: int) -> Iterator[Reference]:
        """What can give its right results, the best first. `outputs` is how many arrays a run of it gives."""

    @abstractmethod
    def piece(self, selection: Selection, job: Job | None = None, values: Values | None = None) -> "Program":
        """A smaller program, with the passes and settings of `job`. Raises `InapplicableError`.

        `values` are those that flow into it, where they are known.
        """

    def changed(self, job: Job) -> "Program":
        """The same program with another job, such as one that a change has been made to."""
        twin = copy(self)
        twin.job = job
        return twin

    def alike(self) -> list[list[Part]]:
        """The parts that can be tried alone on their real values, in groups that TVM has no reason to tell apart."""
        return []

    def learn(self, values: Values) -> None:  # noqa: B027 (most know their values already)
        """Keep some values that flow through it, for the pieces that read them."""

    def selections(self, parts: Sequence[Part]) -> Iterator[Selection]:
        """Ways to keep these parts. Each keeps more of the user's own values than the one before, and the last all."""
        yield Selection(tuple(parts))

    def handed_on(self, count: int) -> tuple[str, ...]:
        """The values of its first parts that later ones need or that it returns, where it has such values."""
        return ()

    def last_resorts(self) -> Iterator[Selection]:
        """Ways to keep all of it that do not go by its parts."""
        return iter(())

    def bypassable(self, selection: Selection) -> Iterator[Any]:
        """What could be added to a selection's `bypassed`."""
        return iter(())

    def changes(self, suspect: Part | None) -> Iterator[Change]:
        """What to try on a part, or else on the whole, that only this kind of program allows. The best come first."""
        return iter(())

    def written(self) -> Written:
        """A piece as the lines of a script. Raises `InapplicableError`."""
        assert isinstance(self.job.module, Written)
        return self.job.module

    def run_text(self, written: Written) -> list[str]:
        """Lines that run `built`, and set `outputs` to a list of NumPy arrays."""
        assert self.job.build
        return dialects.current().run_text(self.job.build, "main", written.feeds)
