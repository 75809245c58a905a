"""An ONNX model or an exported PyTorch program as a `Program`. Its own framework is its reference."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property, partial
from typing import Any

from tvm_nbdebug import dialects
from tvm_nbdebug.dialects.devices import runs_here
from tvm_nbdebug.dialects.literal import literal
from tvm_nbdebug.dialects.model import Repairs, SourceModel
from tvm_nbdebug.dialects.program import Program, Selection
from tvm_nbdebug.dialects.writing.arrays import LONGEST_SETTING, ArrayWriter, is_setting
from tvm_nbdebug.trial.arrays import is_finite, is_numeric, widened
from tvm_nbdebug.trial.inputs import at_other_sizes
from tvm_nbdebug.trial.job import Build, Change, Context, Import, Job, Run, Written
from tvm_nbdebug.trial.reference import ModelError, Part, Reference, Type, Values

#: The importers' options that mean the same for a piece as for the whole.
_GENERAL_OPTIONS = ("opset", "convert_config", "custom_convert_map", "run_ep_decomposition")


class SourceProgram(Program):
    """`job` gives the importer, the passes and the build. `is_fed_by_user` is False for inputs that were made up."""

    is_source_model = True
    _is_resized = False

    def __init__(self, job: Job, model: SourceModel, feed: Values, *, is_fed_by_user: bool = True) -> None:
        assert job.source
        self.model, self.is_fed_by_user = model, is_fed_by_user
        self._feed = {name: feed[name] for name in model.inputs}
        run = job.run and Run(inputs=dict(enumerate(self._feed.values())))
        self.job = replace(job, source=replace(job.source, model=model.native), module=None, run=run)

    @classmethod
    def of(cls, job: Job, model: SourceModel, feed: Values, *, is_fed_by_user: bool = True) -> "SourceProgram":
        """For a job of the user's, which may have stopped at any stage. This one goes on to a run if it can."""
        assert job.source
        options = {name: value for name, value in job.source.options.items() if name in _GENERAL_OPTIONS}
        theirs = job.build or Build("", context=Context(opt_level=3))
        target = next(target for target in (theirs.target, theirs.context.target, "llvm") if target is not None)
        context = replace(theirs.context, opt_level=max(theirs.context.opt_level, 1), target=None, records=())
        # A piece may have dynamic shapes where the whole has none, and only Relay's virtual machine takes those.
        build = Build(dialects.current().plain_builds[-1].function, target, context=context)
        run = Run() if job.run or runs_here(build) else None
        template = Job(Import(job.source.function, None, options), steps=job.steps, build=build, run=run)
        return cls(template, model, feed, is_fed_by_user=is_fed_by_user)

    @property
    def parts(self) -> list[Part]:
        return self.model.parts

    @property
    def feed(self) -> Values:
        return self._feed

    @cached_property
    def values(self) -> dict[str, Any]:
        """The inputs, and every tensor that the framework makes of them. Raises `ModelError`."""
        names = [name for part in self.parts for name in part.outputs if name in self.model.used]
        return self._feed | {name: v for name, v in self.model.run(self._feed, names).items() if is_numeric(v)}

    def type_of(self, name: str) -> Type | None:
        array = self.values[name] if name in vars(self).get("values", ()) else None
        return self.model.declared(name) if array is None else Type(array.dtype.name, array.shape)

    def references(self, outputs: int) -> Iterator[Reference]:
        yield self.model

    def piece(self, selection: Selection, job: Job | None = None, values: Values | None = None) -> "SourceProgram":
        model = self.model
        given = self.values if values is None else values
        known = {name: v for name, v in given.items() if is_numeric(v) or (selection.pinned and isinstance(v, int))}
        read = [name for part in selection.parts for name in part.inputs]
        # What is no tensor cannot be an input, so the nodes that make it come along.
        parts = model.in_order([*selection.parts, *model.upstream(read, {*known, *_results(selection.parts)})])
        read = [name for part in parts for name in part.inputs]
        unread = set(_results(parts)) - set(read)
        outputs = selection.outputs or [
            n for n in _results(parts) if n in known and (n in unread or n in model.outputs)
        ]
        if selection.wide:
            arrays = {name: known[name] if name in known else model.constant(name) for name in read}
            known = {name: widened(array) for name, array in arrays.items() if array is not None}
        if not outputs:
            raise ModelError("these nodes give no tensor")
        cut = model.cut(parts, outputs, known, pinned=selection.pinned)
        piece = SourceProgram(job or self.job, cut, known, is_fed_by_user=self.is_fed_by_user)
        piece.selection = selection
        return piece

    def selections(self, parts: Sequence[Part]) -> Iterator[Selection]:
        """A piece always runs on the real values. Only its script may do without them."""
        yield Selection(tuple(parts))
        yield Selection(tuple(parts), values=("all",))

    def handed_on(self, count: int) -> tuple[str, ...]:
        needed = {*self.model.outputs, *(name for part in self.parts[count:] for name in part.inputs)}
        needed &= self.model.varying & self.values.keys()
        names = [name for name in _results(self.parts[:count]) if name in needed]
        return tuple(names or list(self.model.inputs)[:1])

    def alike(self) -> list[list[Part]]:
        groups = defaultdict(list)
        for part in self.model.upstream(self.model.outputs):
            # What makes no tensor is tried with the nodes that read it, and a size is no tensor in TVM.
            if any(name in self.values for name in part.outputs) and not part.measures and part.kind != "Constant":
                groups[self._signature(part)].append(part)
        return list(groups.values())

    def changes(self, suspect: Part | None) -> Iterator[Change]:
        if not suspect:
            return map(repairing, self.model.general_remedies())
        return map(repairing, [*self.model.remedies(suspect), Repairs(outside=(suspect.name,))])

    def resized(self) -> "SourceProgram | None":
        """The same on inputs of another size, if it is to take any. None for one that is resized already."""
        assert self.job.source
        is_pinned = self.job.source.repairs and self.job.source.repairs.shapes
        feeds = () if self._is_resized or is_pinned else at_other_sizes(self.model.inputs, self._feed)
        for feed in filter(self.model.allows, feeds):
            other = SourceProgram(self.job, self.model, feed, is_fed_by_user=self.is_fed_by_user)
            other._is_resized = True
            with suppress(ModelError):
                if all(is_finite(other.values.get(name)) for name in self.model.outputs):
                    return other
        return None

    @property
    def pin(self) -> Repairs:
        """The repair that fixes its symbolic sizes at those of the user's inputs, if there are such."""
        names = self.model.symbolic_inputs if self.is_fed_by_user else []
        return Repairs({name: self._feed[name].shape for name in names}, fold=bool(names))

    def written(self) -> Written:
        source, model, arrays = self.job.source, self.model, ArrayWriter()
        assert source and self.selection  # noqa: PT018
        keeps_values = bool(self.selection.values)

        def spell(name: str, array: Any) -> str:
            is_constant = name not in model.inputs
            is_short = is_constant and array.size <= LONGEST_SETTING and model.is_setting(name)
            is_literal = is_short or is_setting(array, is_constant=is_constant)
            return arrays.kept(array, is_literal) if is_literal or keeps_values else arrays.stand_in(array)

        home, _, importer = source.function.rpartition(".")
        options = "".join(f", {name}={literal(v)}" for name, v in source.options.items() if isinstance(v, bool | int))
        lines = [f"from {home} import {importer}"]
        if self.job.run or model.framework != "ONNX":
            lines.append(f"inputs = [{', '.join(spell(name, array) for name, array in self._feed.items())}]")
        lines += [
            model.script(spell),
            f"{'mod, params' if dialects.has_relay() else 'mod'} = {importer}(model{options})",
        ]
        feeds = {literal(name): f"inputs[{index}]" for index, name in enumerate(model.inputs)}
        assertion = "    np.testing.assert_allclose(ours, theirs, rtol=1e-3, atol=1e-4)"
        check = (*model.expected_text, "for ours, theirs in zip(outputs, expected):", assertion)
        return Written("\n".join(lines), tuple(arrays.needed), feeds, check)

    def _signature(self, part: Part) -> tuple[object, ...]:
        if self.model.is_static(part):  # whatever is wrong with one, folding repairs it
            return part.kind, *part.attributes
        shapes = [self.values[name].shape if name in self.values else None for name in part.outputs]
        sharing = map(part.inputs.index, part.inputs)
        return part.kind, *part.attributes.items(), *map(self._kind, part.inputs), *shapes, *sharing

    def _kind(self, name: str) -> object:
        """A short constant of integers may be axes or sizes, which choose a path through the importer."""
        array, varies = (
            self.values[name] if name in self.values else self.model.constant(name),
            name in self.model.varying,
        )
        if array is None:
            return name
        chooses_a_path = not varies and array.size <= LONGEST_SETTING and array.dtype.kind in "biu"
        return array.dtype.name, array.shape, varies, array.tobytes() if chooses_a_path else None


def repairing(repairs: Repairs) -> Change:
    """A repair computes the same in another way, so needing one is TVM's defect."""
    label = ", ".join(repairs.arguments).replace("`", "'")
    return Change(f"`{label}`", partial(_with_repairs, repairs), fault="tvm", layer="frontend", repairs=repairs)


def _with_repairs(repairs: Repairs, job: Job) -> Job:
    assert job.source
    return replace(job, source=replace(job.source, repairs=(job.source.repairs or Repairs()) | repairs))


def _results(parts: Sequence[Part]) -> list[str]:
    return [name for part in parts for name in part.outputs]
