"""Another way to build a job, as data: it is applied in a trial, and written as a fix."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from types import SimpleNamespace
from typing import Any

from tvm_nbdebug.dialects.literal import UnwritableError, literal
from tvm_nbdebug.dialects.perform import evaluate
from tvm_nbdebug.dialects.writing.calls import contexts_text, value_text
from tvm_nbdebug.dialects.writing.imports import imports_for
from tvm_nbdebug.fixes import call_sites
from tvm_nbdebug.fixes.fixing import Edits, fix
from tvm_nbdebug.live.scene import Scene
from tvm_nbdebug.report import Fix
from tvm_nbdebug.trial.job import Build, Context, Job, Step
from tvm_nbdebug.usercode.user_call import call_at

_RECORDS = "tvm.autotvm.apply_history_best([*map(tvm.autotvm.record.decode, {})])"


@dataclass(frozen=True)
class BuildPlan:
    """What is None or empty stays as the user had it. A trial evaluates the very code that the fix holds."""

    #: A `Target`, which names this machine's processor.
    target: Any = None
    opt_level: int | None = None
    #: A template for the module.
    transform: str | None = None
    #: In its place: the arguments of `tvm_nbdebug.schedule`.
    vector_bits: int | None = None
    tiles: Mapping[str, tuple[int, ...]] = field(default_factory=dict)
    fast_math: bool = False
    #: Lines of an AutoTVM log.
    records: tuple[str, ...] = ()

    def apply(self, job: Job) -> Job:
        assert job.build
        context = self._context(job.build)
        if self.records:
            context = replace(context, records=(*context.records, evaluate("", _RECORDS.format(self.records))))
        job = job.with_build(context=context, target=job.build.target if self.target is None else self.target)
        step = Step(_Template(self._template), context) if self._template else None
        return replace(job, steps=(*job.steps, step)) if step else job

    def as_edits(self, scene: Scene, build: Build) -> Fix | None:
        """The user's own lines, changed. None where they cannot be run again without loss."""
        site = build.given_at or build.site
        edits: list[Edits] = []
        if self._template:
            edits.append(call_sites.wrap_module(scene, site, self._template, suits_all=False))
        if self.target is not None:
            edits.append(call_sites.set_argument(scene, site, "target", value_text(self.target)))
        if self.records:
            if not (call := call_at(scene.program, build.site)):
                return None
            edits.append(call.source.enclose(call.node, self._header(build, is_whole=False)))
        elif self.opt_level is not None:
            edits.append(call_sites.set_context(scene, build.site, build.context, opt_level=self.opt_level))
        return fix(scene, edits)

    def as_function(self, build: Build) -> Fix:
        """For a build that is at no line of the user's. An option that has no text becomes a parameter."""
        has_params = build.function.startswith("relay.")
        given = {"target": build.target if self.target is None else self.target, **build.options}
        texts = {name: _text_or(name, value) for name, value in given.items() if value is not None}
        arguments = [f"{name}={text}" for name, text in texts.items()]
        parameters = ["mod", *(name for name, text in texts.items() if text == name), *["params=None"] * has_params]
        body = [f"mod = {self._template.replace('{}', 'mod')}"] if self._template else []
        body.append(f"return {build.function}({', '.join(['mod', *arguments, *['params=params'] * has_params])})")
        if header := self._header(build, is_whole=True):
            body = [header, *(f"    {line}" for line in body)]
        code = "\n    ".join([f"def build_faster({', '.join(parameters)}):", *body])
        return Fix("\n".join([*imports_for(code), "", "", code]))

    @property
    def _template(self) -> str | None:
        if self.vector_bits is None:
            return self.transform
        tiles = f", tiles={literal(dict(self.tiles))}" if self.tiles else ""
        return f"tvm_nbdebug.schedule({{}}, vector_bits={self.vector_bits}{tiles}{', fast_math=True' * self.fast_math})"

    def _context(self, build: Build) -> Context:
        return build.context if self.opt_level is None else replace(build.context, opt_level=self.opt_level)

    def _header(self, build: Build, *, is_whole: bool) -> str:
        contexts = contexts_text(self._context(build)) if is_whole or self.opt_level is not None else []
        items = [_RECORDS.format([*self.records])] * bool(self.records) + contexts
        return f"with {', '.join(items)}:" if items else ""


def _text_or(name: str, value: Any) -> str:
    try:
        return value_text(value)
    except UnwritableError:
        return name


class _Template:
    """Stands in for a pass."""

    def __init__(self, text: str) -> None:
        self._text, self.info = text, SimpleNamespace(name=text.partition("(")[0].rpartition(".")[2])

    def __call__(self, module: Any) -> Any:
        return evaluate("", self._text.replace("{}", "given"), given=module)
