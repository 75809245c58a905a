"""Puts a source model, or a piece of one, through TVM as the user's own was."""

import gc
import logging
from dataclasses import replace
from typing import Any, Literal

from tvm_nbdebug import dialects
from tvm_nbdebug.dialects.model import Model, ModelError, Node, Repairs
from tvm_nbdebug.dialects.perform import perform
from tvm_nbdebug.probe import forget_watches
from tvm_nbdebug.report import Experiment
from tvm_nbdebug.search.attempt import as_experiment, attempt
from tvm_nbdebug.search.models import judge
from tvm_nbdebug.search.models.repair import repaired
from tvm_nbdebug.search.models.sample import Sample
from tvm_nbdebug.trial.budget import Budget
from tvm_nbdebug.trial.failure import DIFFERS, Failure
from tvm_nbdebug.trial.job import Build, Context, Import, Job, Run
from tvm_nbdebug.trial.outcome import Outcome

Stage = Literal["import", "build", "run"]

#: The importers' options that mean the same for a piece as for the whole.
_GENERAL_OPTIONS = ("opset", "convert_config", "custom_convert_map", "run_ep_decomposition")


class Bench:
    """It builds with the passes and settings of the job."""

    def __init__(self, job: Job, budget: Budget, target: Any = "llvm", *, runs: bool = True) -> None:
        assert job.source
        self.budget, self.experiments = budget, list[Experiment]()
        #: That of the report, if there is one.
        self.failure: Failure | None = None
        self.last_stage: Stage = "run" if runs else "build"
        self._function, self._steps = job.source.function, job.steps
        self._options = {name: value for name, value in job.source.options.items() if name in _GENERAL_OPTIONS}
        context = replace(job.build.context, target=None, records=()) if job.build else Context(opt_level=3)
        # A piece may have dynamic shapes where the whole has none, and only Relay's virtual machine takes those.
        function = dialects.current().plain_builds[-1].function
        self._build = Build(function, target, context=replace(context, opt_level=max(context.opt_level, 1)))
        self._plain = dialects.current().plain_builds[-1]

    def warm_up(self, model: Model) -> None:
        """TVM loads much on its first build, which every fork would do again. Passes that suit only the whole go."""
        sample = Sample.of(*model.simplest())
        try:
            forget_watches()
            perform(self.job(sample.model, sample, "build", plain=True))
        except Exception:
            logging.getLogger(__name__).debug("TVM cannot build the simplest model", exc_info=True)
        gc.freeze()  # or each fork's first collection would copy all of its memory
        if self._steps and not self.run(sample).passed:
            self._steps = ()

    def job(self, model: Model, sample: Sample, stage: Stage = "run", *, plain: bool = False) -> Job:
        build, run = self._plain if plain else self._build, Run(inputs=dict(enumerate(sample.feed.values())))
        return Job(
            Import(self._function, model.native, self._options),
            steps=() if plain or stage == "import" else self._steps,
            build=None if stage == "import" else build,
            run=run if stage == self.last_stage == "run" else None,
        )

    def run(
        self, sample: Sample, repairs: Repairs | None = None, stage: Stage = "run", *, plain: bool = False
    ) -> Outcome:
        """The outcome's value is TVM's outputs by name. They are not judged."""
        try:
            model = repaired(sample.model, repairs or Repairs())
        except Exception as error:  # the libraries that do repairs raise what they like
            return Outcome("invalid", detail=first_line(error))
        outcome = attempt(self.job(model, sample, stage, plain=plain), self.budget)
        names, arrays = sample.model.outputs, outcome.value
        if outcome.passed and arrays is not None and len(arrays) != len(names):
            return replace(
                outcome, kind="differs", failure=DIFFERS, detail=f"{len(arrays)} outputs, not {len(names)}", value={}
            )
        return replace(outcome, value=dict(zip(names, arrays or (), strict=False)))

    def judge_node(self, piece: Sample, node: Node, repairs: Repairs | None = None, *, plain: bool = False) -> Outcome:
        outcome = self.run(piece, repairs, plain=plain)
        if outcome.passed and (name := judge.wrong_output(piece, node, outcome.value)):
            return replace(
                outcome, kind="differs", failure=DIFFERS, detail=judge.describe(outcome.value[name], piece.values[name])
            )
        return outcome

    def stage_of(self, sample: Sample, outcome: Outcome, repairs: Repairs | None = None) -> Stage:
        """Where a trial that did not pass went wrong."""
        earlier: tuple[Stage, ...] = ("import", "build") if outcome.kind in ("failed", "crashed") else ()
        return next((stage for stage in earlier if not self.run(sample, repairs, stage).passed), "run")

    def note(self, change: str, outcome: Outcome) -> None:
        """An importer's error may list several operators, so its words need not be the same."""
        is_same = outcome.failure and (not self.failure or self.failure[:2] == outcome.failure[:2])
        row = as_experiment(change, outcome, (outcome.failure if is_same else None) or DIFFERS)
        self.experiments.append(replace(row, outcome="works") if outcome.passed and not outcome.value else row)


def first_line(error: Exception) -> str:
    line = str(error).strip().partition("\n")[0][:200]
    return line if isinstance(error, ModelError) else f"{type(error).__name__}: {line}"
