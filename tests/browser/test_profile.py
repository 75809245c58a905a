import pytest

from tests.browser.lab import expect, saved_cell
from tests.render import samples

pytestmark = pytest.mark.system


def test_a_bar_selects_its_kernel(lab):
    explorer = lab.show(saved_cell(samples.profiled()))
    selected = explorer.get_by_role("group", name="Selected kernel")
    expect(selected).to_contain_text("T.grid(64, 1536, 384)")
    explorer.get_by_role("option", name="a, b, c").click()
    expect(selected).to_contain_text("y = relay.add(x, c)")
    lab.page.keyboard.press("ArrowDown")
    expect(selected).to_contain_text("relu0")
