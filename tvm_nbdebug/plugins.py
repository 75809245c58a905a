"""Other packages' hints and layers (docs/extending.md)."""

import warnings
from functools import cache
from importlib.metadata import entry_points


@cache
def load_plugins() -> None:
    """Import each module named in the `tvm_nbdebug` entry point group: importing registers what it defines."""
    for entry in entry_points(group="tvm_nbdebug"):
        try:
            entry.load()
        except Exception as error:
            warnings.warn(f"tvm_nbdebug could not load the plugin {entry.name}: {error!r}", stacklevel=1)
