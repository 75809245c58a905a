"""Runs the tutorials in the kernels that they name, and saves their outputs for readers who have no kernel.

Run it from the top of the checkout: .venv/lab/bin/python -m scripts.run_tutorials [examples/NAME.ipynb ...]
"""

import json
import os
import re
import shutil
import sys
import sysconfig
import tempfile
from pathlib import Path

import nbformat
from jupyter_client import KernelManager
from nbclient import NotebookClient

from tvm_nbdebug.notebook.display import bundle
from tvm_nbdebug.report import MIME_TYPE, Report

CHECKOUT = Path(__file__).resolve().parents[1]
EXAMPLES = CHECKOUT / "examples"
TUTORIALS = sorted(EXAMPLES.glob("[0-9][0-9]-*.ipynb"))


def execute(path: Path, folder: Path, manager: KernelManager | None = None) -> nbformat.NotebookNode:
    """Run a tutorial in an empty folder. Only a cell that is tagged `raises-exception` may fail."""
    for module in EXAMPLES.glob("*.py"):
        shutil.copy(module, folder)
    # Under PYTEST_CURRENT_TEST, ipykernel would not forward native output as it does for users.
    environment = {name: value for name, value in os.environ.items() if name != "PYTEST_CURRENT_TEST"}
    environment |= {"IPYTHONDIR": str(folder / "ipython"), "TMPDIR": str(folder)}
    options = {"timeout": 600, "record_timing": False, "store_widget_state": False, "coalesce_streams": True}
    client = NotebookClient(nbformat.read(path, 4), manager, **options)
    return client.execute(cwd=str(folder), env=environment, cleanup_kc=True)


def make_portable(notebook: nbformat.NotebookNode, folder: Path) -> None:
    """Take out of the outputs what holds only on this machine, or in the kernel that has just ended."""
    places = {
        rf"{re.escape(str(folder))}/ipykernel_\d+": "ipykernel",
        re.escape(str(folder)): "examples",
        rf"{re.escape(str(CHECKOUT))}/\.venv/\w+": "venv",
        re.escape(str(CHECKOUT)): "tvm-nbdebug",
        re.escape(str(Path(sysconfig.get_path("stdlib")).parents[1])) + "(?=/lib/)": "python",
    }
    for cell in code_cells(notebook):
        # A progress line erases itself with spaces.
        text = json.dumps([output for output in cell.outputs if not output.get("text", "").isspace()])
        for pattern, neutral in places.items():
            text = re.sub(pattern, neutral, text)
        cell.outputs = nbformat.from_dict(json.loads(text))
        for output in report_outputs(cell):
            report = Report.from_json(output.data[MIME_TYPE])
            report.replayable = False
            # The HTML and the text wrap and shorten paths, so they are drawn again.
            output.data = bundle(report)


def code_cells(notebook: nbformat.NotebookNode) -> list[nbformat.NotebookNode]:
    return [cell for cell in notebook.cells if cell.cell_type == "code"]


def report_outputs(cell: nbformat.NotebookNode) -> list[nbformat.NotebookNode]:
    return [output for output in cell.outputs if MIME_TYPE in output.get("data", {})]


def main() -> None:
    for path in map(Path, sys.argv[1:] or TUTORIALS):
        with tempfile.TemporaryDirectory() as name:
            folder = Path(name).resolve()
            notebook = execute(path, folder)
            make_portable(notebook, folder)
        for cell in code_cells(notebook):
            if "raises-exception" in cell.metadata.get("tags", []) and not report_outputs(cell):
                sys.exit(f"{path.name} was not saved: cell [{cell.execution_count}] gave no report")
        nbformat.write(notebook, path)
        print(f"{path.name}: {path.stat().st_size // 1000} kB")


if __name__ == "__main__":
    main()
