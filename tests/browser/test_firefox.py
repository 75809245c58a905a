"""Playwright cannot drive Debian's Firefox, so one tour of the explorer goes through Mozilla's own driver."""

import shutil

import pytest

from tests.browser.lab import PATIENCE_SECONDS, saved_cell, wait_until
from tests.render import samples

pytestmark = pytest.mark.system


@pytest.fixture
def firefox(tmp_path):
    from marionette_driver.marionette import Marionette

    path = shutil.which("firefox-esr") or shutil.which("firefox")
    assert path, "there is no firefox on PATH"
    options = {"port": 0, "headless": True, "workspace": str(tmp_path), "gecko_log": str(tmp_path / "gecko.log")}
    firefox = Marionette(bin=path, startup_timeout=PATIENCE_SECONDS, **options)
    try:
        firefox.start_session()
        firefox.timeout.implicit = PATIENCE_SECONDS
        firefox.set_window_rect(width=1300, height=2200)
        yield firefox
    finally:
        firefox.cleanup()


def test_the_explorer_works_in_firefox(firefox, server):
    def find(selector):
        return firefox.find_element("css selector", selector)

    report = samples.wrong_numbers()
    name = server.write([saved_cell(report), saved_cell(samples.failure())])
    firefox.navigate(f"{server.url}/notebooks/{name}?token={server.token}")
    assert find(".tvm-headline").text.startswith("Wrong numbers")
    find(".tvm-point").click()
    assert "layer0" in find(".tvm-gap-facts").text
    firefox.actions.sequence("key", "keyboard").send_keys("\ue014").perform()  # the right arrow
    assert "layer1" in find(".tvm-gap-facts").text
    find(".tvm-search").send_keys("LowerTE")
    assert "LowerTE" in find(".tvm-row[aria-selected=true]").text
    find(".tvm-primary").click()
    source = "return window.wrappedJSObject.jupyterapp.shell.currentWidget.model.cells.get(1).sharedModel.getSource()"
    wait_until(lambda: firefox.execute_script(source) == report.hints[0].fix.code)
