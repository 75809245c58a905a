"""Makes docs/images/explorer.png by running and investigating the Mali cell in a real JupyterLab.

Run it from the top of the checkout: .venv/lab/bin/python -m scripts.screenshot
"""

import tempfile
from pathlib import Path

from tests.browser.lab import MALI_CELL, Lab, chromium, serve

IMAGE = Path(__file__).parents[1] / "docs" / "images" / "explorer.png"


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
        lab.explorers.locator(".tvm-sheet").screenshot(path=IMAGE)


if __name__ == "__main__":
    main()
