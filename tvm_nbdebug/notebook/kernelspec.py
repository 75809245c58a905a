"""The name under which Jupyter starts this kernel. A kernel is not told it."""

import json
import os
import sys
from pathlib import Path


def kernel_name() -> str:
    """As its notebook was last saved, or else that of an installed kernel which runs this Python."""
    for find in (_from_notebook, _from_installed):
        try:
            return str(find())
        except (OSError, ValueError, LookupError, TypeError, ImportError):
            continue  # there is no notebook, or no such kernel
    return "python3"


def _from_notebook() -> object:
    return json.loads(Path(os.environ["JPY_SESSION_NAME"]).read_bytes())["metadata"]["kernelspec"]["name"]


def _from_installed() -> str:
    from jupyter_client.kernelspec import KernelSpecManager

    specs = KernelSpecManager(ensure_native_kernel=False).get_all_specs()
    names = {found["spec"]["argv"][0]: name for name, found in specs.items()}
    return str(names[sys.executable])
