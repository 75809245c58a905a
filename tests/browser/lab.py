"""A real JupyterLab on loopback, driven through Chromium. scripts/screenshot.py uses it too."""

import json
import os
import secrets
import shutil
import subprocess
import sys
import time
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import nbformat

from tvm_nbdebug.render.html import to_html
from tvm_nbdebug.render.text import to_text
from tvm_nbdebug.report import MIME_TYPE, Report

BUNDLE = Path(__file__).parents[2] / "labextension" / "prebuilt"
PATIENCE_SECONDS = 120
CHROMIUM_FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]
SETTINGS = {
    "@jupyterlab/apputils-extension/notification": {"fetchNews": "false", "checkForUpdates": False},
    "@jupyterlab/apputils-extension/themes": {"adaptive-theme": True},
    "@jupyterlab/docmanager-extension/plugin": {"autosave": False},
}

MALI_CELL = """%%tvmdebug --passes --locals
import tvm
from tvm import relay

image = relay.var("image", shape=(1, 56, 56, 8))
kernel = relay.var("kernel", shape=(3, 3, 8, 64))
features = relay.nn.conv2d(image, kernel, padding=(1, 1), data_layout="NHWC", kernel_layout="HWIO")
model = tvm.IRModule.from_expr(relay.nn.relu(features))
executable = relay.vm.compile(model, target=tvm.target.Target("opencl -device=mali", host="llvm"))"""


@dataclass
class Server:
    url: str
    token: str
    home: Path

    def write(self, cells, kernel="tvm-relay"):
        """Save a notebook for that kernel, and give its name. Nothing signs it, so it is untrusted."""
        name = f"{secrets.token_hex(3)}.ipynb"
        cells = [nbformat.v4.new_code_cell(cell) if isinstance(cell, str) else cell for cell in cells]
        metadata = {"kernelspec": {"name": kernel, "display_name": kernel}}
        nbformat.write(nbformat.v4.new_notebook(cells=cells, metadata=metadata), self.path(name))
        return name

    def path(self, name):
        return self.home / "notebooks" / name

    @contextmanager
    def without_extension(self):
        """Pages that load meanwhile have the extension disabled."""
        config = self.home / "config" / "labconfig" / "page_config.json"
        _write_json(config, {"disabledExtensions": {"tvm-nbdebug": True}})
        try:
            yield
        finally:
            config.unlink()


def saved_cell(report, source="compile_model()", **fields):
    """A cell whose saved output is a report, or any JSON in a report's place."""
    if isinstance(report, Report):
        data = {MIME_TYPE: report.to_json(), "text/html": to_html(report), "text/plain": to_text(report)}
    else:
        data = {MIME_TYPE: report, "text/plain": "\x1b[31mthe plain text\x1b[0m"}
    return nbformat.v4.new_code_cell(source, outputs=[nbformat.v4.new_output("display_data", data)], **fields)


@contextmanager
def serve(home):
    """JupyterLab and Notebook, with this checkout's bundle, and with all their state under `home`."""
    for folder in ("notebooks", "bundle/labextensions"):
        (home / folder).mkdir(parents=True)
    (home / "bundle/labextensions/tvm-nbdebug").symlink_to(BUNDLE)
    for plugin, values in SETTINGS.items():
        _write_json(home / "config/lab/user-settings" / f"{plugin}.jupyterlab-settings", values)
    token = secrets.token_hex(16)
    folders = {"JUPYTER_PATH": "bundle", "JUPYTER_CONFIG_DIR": "config", "JUPYTER_DATA_DIR": "data"}
    folders |= {"JUPYTER_RUNTIME_DIR": "runtime", "IPYTHONDIR": "ipython"}
    environment = os.environ | {key: str(home / name) for key, name in folders.items()} | {"JUPYTER_TOKEN": token}
    options = ["--no-browser", "--allow-root", "--ip=127.0.0.1", "--port=0", "--LabApp.extension_manager=readonly"]
    options += ["--LabApp.expose_app_in_browser=True", "--JupyterNotebookApp.expose_app_in_browser=True"]
    command = [sys.executable, "-m", "jupyterlab", *options]
    log = home / "server.log"
    with log.open("w") as output:
        process = subprocess.Popen(command, cwd=home / "notebooks", env=environment, stdout=output, stderr=output)
    try:
        wait_until(lambda: "is running at" in log.read_text() or process.poll() is not None)
        assert process.poll() is None, log.read_text()
        port = json.loads((home / "runtime" / f"jpserver-{process.pid}.json").read_text())["port"]
        yield Server(f"http://127.0.0.1:{port}", token, home)
    finally:
        process.terminate()
        process.wait(PATIENCE_SECONDS)


@contextmanager
def chromium():
    # Imported here because pytest also collects this folder in the TVM environments, which lack Playwright.
    from playwright.sync_api import expect, sync_playwright

    path = shutil.which("chromium") or shutil.which("chromium-browser")
    assert path, "there is no chromium on PATH"
    expect.set_options(timeout=PATIENCE_SECONDS * 1000)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=CHROMIUM_FLAGS)


def expect(locator):
    from playwright.sync_api import expect

    return expect(locator)


def selected_row(explorer):
    return explorer.get_by_role("treeitem", selected=True)


class Lab:
    """One browser tab that shows one notebook at a time."""

    def __init__(self, browser, server, route="lab?reset", **options):
        options = {"viewport": {"width": 1400, "height": 1100}, "permissions": ["clipboard-read"]} | options
        self.server = server
        self.page = browser.new_context(**options).new_page()
        self.page.set_default_timeout(PATIENCE_SECONDS * 1000)
        self.page.request.get(f"{server.url}/lab?token={server.token}")
        self.page.goto(f"{server.url}/{route}")
        self.page.wait_for_function("window.jupyterapp")
        self.finish("await jupyterapp.restored")
        self.page.locator("#jupyterlab-splash").wait_for(state="detached")
        self.explorers = self.page.locator(".tvm-nbdebug-explorer")

    def close(self):
        self.page.context.close()

    def finish(self, statements, **values):
        """Run asynchronous JavaScript. Unlike `page.evaluate`, this gives up after a time."""
        self.page.wait_for_function(f"async ({{{', '.join(values)}}}) => {{ {statements}; return true }}", arg=values)

    def command(self, name):
        self.finish("await jupyterapp.commands.execute(name)", name=name)

    def open(self, name, *, kernel=False):
        """Show a notebook in place of whatever was open, whose changes are dropped."""
        self.finish(
            """const previous = [...jupyterapp.shell.widgets('main')];
            window.panel = await jupyterapp.commands.execute('docmanager:open', {path, kernelPreference});
            previous.forEach(widget => widget.dispose());
            await panel.revealed""",
            path=name,
            kernelPreference={"shouldStart": kernel, "canStart": kernel},
        )
        self.page.wait_for_function("jupyterapp.shell.currentWidget === panel")
        if kernel:
            self.finish("await panel.sessionContext.ready; await panel.sessionContext.session.kernel.info")

    def show(self, *cells):
        """The first explorer of a new, untrusted notebook that has no kernel."""
        self.open(self.server.write(cells))
        return self.explorers.first

    def cells(self):
        """The open notebook's cells, as they would be saved."""
        return self.page.evaluate("(window.panel ?? jupyterapp.shell.currentWidget).model.toJSON().cells")

    def run(self, index):
        """Run one cell to its end, and give it."""
        self.page.evaluate("index => { panel.content.activeCellIndex = index; panel.content.deselectAll() }", index)
        self.command("notebook:run-cell")
        return self.cells()[index]

    def clipboard(self):
        return self.page.evaluate("navigator.clipboard.readText()")


def wait_until(condition):
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not condition():
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.2)


def _write_json(path, value):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(value))
