import pytest

from tests.browser.lab import Lab, chromium, serve


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    with serve(tmp_path_factory.mktemp("jupyter")) as server:
        yield server


@pytest.fixture(scope="session")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture(scope="session")
def lab(browser, server):
    """One tab for most tests: loading JupyterLab takes longer than any of them."""
    return Lab(browser, server)
