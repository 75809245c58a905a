"""Makes docs/images/ in a real JupyterLab: it investigates the Mali cell, and profiles the last tutorial's model.

Run it from the top of the checkout: .venv/lab/bin/python -m scripts.screenshot
"""

import tempfile
from pathlib import Path

import nbformat

from scripts.run_tutorials import CHECKOUT, EXAMPLES, code_cells
from tests.browser.lab import MALI_CELL, Lab, chromium, serve

IMAGES = CHECKOUT / "docs" / "images"


def main() -> None:
    with tempfile.TemporaryDirectory() as home, serve(Path(home)) as server, chromium() as browser:
        lab = Lab(browser, server, viewport={"width": 1280, "height": 1600}, device_scale_factor=1.5)
        lab.command("application:toggle-left-area")
        _, _, body = MALI_CELL.partition("\n")
        lab.open(server.write(["%load_ext tvm_nbdebug", f"%%tvmdebug\n{body}"]), kernel=True)
        lab.run(0)
        lab.run(1)
        lab.explorers.get_by_role("button", name="Investigate").click()
        lab.explorers.get_by_text("fails the same way on its own").wait_for()
        lab.explorers.get_by_role("button", name="Stop").wait_for(state="hidden")
        lab.explorers.locator(".tvm-sheet").screenshot(path=IMAGES / "explorer.png")
        lab.finish("await panel.sessionContext.shutdown()")

        cells = [cell.source for cell in code_cells(nbformat.read(EXAMPLES / "15-slow-model.ipynb", 4))][:3]
        lab.open(server.write(cells, "tvm-relax"), kernel=True)
        for index in range(len(cells)):
            lab.run(index)
        lab.explorers.last.locator(".tvm-sheet").screenshot(path=IMAGES / "profile.png")


if __name__ == "__main__":
    main()
