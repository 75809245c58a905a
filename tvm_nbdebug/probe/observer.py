"""Events for whoever must know of them at once, because the process may not live to be asked."""

from tvm_nbdebug.probe.recording import Call, Lowering, PassRun


class Observer:
    """Ignores every event. An exception in a method fails the user's build."""

    def tvm_loaded(self) -> None:
        """TVM has been imported, before or during the watch."""

    def stage_changed(self, number: int) -> None:
        """An import, a pass, a build or a run has started, which is counted from 1; or has ended, which is 0."""

    def call_started(self, call: Call) -> None:
        """The user's code has called a build or a pass."""

    def call_ended(self) -> None:
        """Hear that the watched call has returned or raised."""

    def passes_changed(self, running: list[PassRun]) -> None:
        """A pass has started or ended."""

    def operator_lowered(self, lowering: Lowering) -> None:
        """Relay has chosen an implementation for a call."""
