"""Files of tuning records."""

from pathlib import Path

from tvm_nbdebug.hints import Advice, Evidence, live_rule
from tvm_nbdebug.hints.messages.phrases import code, guess, nearest
from tvm_nbdebug.live.edits import fix
from tvm_nbdebug.live.scene import Scene


@live_rule("tuning-log-missing", "tuning-measure")
def tuning_log_missing(_: Evidence, scene: Scene) -> Advice | None:
    """The file of tuning records does not exist: tuning has not run, or wrote it elsewhere."""
    error, call = scene.error, scene.user_call
    if not isinstance(error, FileNotFoundError) or not error.filename or not call:
        return None
    if not scene.frame(r"^tvm\.autotvm\.(record|task\.dispatcher):"):
        return None
    path = Path(error.filename)
    meant = nearest(path.name, (other.name for other in path.parent.glob(f"*{path.suffix}")), cutoff=0.8)
    written = call.argument(0) if call.name == "apply_history_best" and not meant else None
    return Advice(
        f"The tuning log {code(path)} does not exist",
        guess(meant)
        + "It is written by a tuner's `log_to_file` callback, so tune first. A relative path starts at the kernel's "
        "working directory.",
        fix=fix(scene, call.source.replace(written, "[]") if written else None, caveat="It builds untuned."),
        respelling=(str(error.filename), str(path.with_name(meant))) if meant else None,
    )
