"""In a trial, sends the libraries that TVM's C++ and its linker write to the trial's own folder."""

from collections.abc import Callable
from functools import cache
from typing import Any

from tvm_nbdebug.probe.calls import Probe
from tvm_nbdebug.trial.shadow import shadowed


@cache
def redirect_libraries() -> None:
    """Make TVM save and load libraries through a trial's private copies, for the rest of this process."""
    probe = Probe()
    probe.patches.after_import("tvm.runtime.module", lambda found: _redirect_writers(found.Module))
    probe.wrap("tvm.runtime.module", "load_module", _load)
    for module in ("tvm.contrib.utils", "tvm.support.utils"):
        probe.wrap(module, "TempDirectory.relpath", lambda original, *args: shadowed(original(*args), "write"))


def _redirect_writers(module_class: Any) -> None:
    for name in ("export_library", "save", "write_to_file"):
        if hasattr(module_class, name):
            setattr(module_class, name, _writer(getattr(module_class, name)))


def _writer(original: Callable[..., Any]) -> Callable[..., Any]:
    def write(module: Any, file_name: Any, *args: Any, **kwargs: Any) -> Any:
        return original(module, shadowed(file_name, "write"), *args, **kwargs)

    return write


def _load(original: Callable[..., Any], path: Any, *args: Any, **kwargs: Any) -> Any:
    """An archive is linked beside itself."""
    return original(shadowed(path, "read" if str(path).endswith(".so") else "write"), *args, **kwargs)
