"""What a long import, pass, build or run is busy with."""

from collections.abc import Sequence
from typing import NamedTuple

from tvm_nbdebug.probe.recording import PassRun
from tvm_nbdebug.trial.job import Job

_MOST_NAMED = 4


class Activity(NamedTuple):
    #: Such as "The build".
    stage: str
    seconds: float
    #: The innermost pass, and the kernels that it or else the code generator is working on.
    running: PassRun | None
    kernels: tuple[str, ...]

    @classmethod
    def of(cls, job: Job, passes: Sequence[PassRun], lowered: tuple[str, ...], seconds: float) -> "Activity":
        """`passes` are those that are running, and `lowered` the kernels that are ready for the code generator."""
        stage = "run" if job.run else "build" if job.build else "pass" if job.steps else "import"
        running = next((run for run in reversed(passes) if run.name != "sequential"), None)
        kernels = () if running or job.run else lowered
        if running and running.name.startswith(("tir", "s_tir")) and (module := running.module) is not None:
            kernels = tuple(str(var.name_hint) for var in module.get_global_vars())
        return cls(f"The {stage}", seconds, running, kernels)

    @property
    def place(self) -> str:
        """Such as "in `tir.Simplify`, on the kernel `fused_add`". Empty if nothing is known."""
        count, names = len(self.kernels), ", ".join(f"`{name}`" for name in sorted(self.kernels))
        kernels = f"{count:,} kernels" if count > _MOST_NAMED else f"the kernel{'s' * (count > 1)} {names}"
        if self.running:
            return f"in `{self.running.name}`" + f", on {kernels}" * bool(count)
        return f"generating code for {kernels}" * bool(count)
