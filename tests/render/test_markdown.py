import pytest
from markdown_it import MarkdownIt

from tests.render import samples
from tvm_nbdebug.render.markdown import to_markdown
from tvm_nbdebug.report import Error, Report


def test_the_bug_report_holds_versions_target_flags_trace_and_reproducer():
    text = to_markdown(samples.failure())
    assert text.startswith("## ValueError in TOPI schedule\n")
    for part in ["**tvm:** `0.19.0`", "`opencl -device=mali`", "USE_LLVM=ON", "Traceback (most", "build(one_conv())"]:
        assert part in text
    assert "> _schedule_pack  tvm/topi/mali/conv2d.py:149" in text


def test_local_variables_stay_out():
    assert "max_unroll" not in to_markdown(samples.failure())


@pytest.mark.parametrize(
    ("path", "shown"),
    [
        ("/home/ada_l/tvm/a.py", "~/tvm/a.py"),
        ("/Users/ada.l/a.py", "~/a.py"),
        ("/root/a.py", "~/a.py"),
        ("C:\\Users\\Ada L\\a.py", "~\\a.py"),
        ("g++ -I/home/ada/include", "g++ -I~/include"),
        ("/rootfs/a.py", "/rootfs/a.py"),
        ("/opt/app/home/page.py", "/opt/app/home/page.py"),
    ],
)
def test_home_folders_are_shortened_in_code_and_in_prose(path, shown):
    report = Report(Error("OSError", path), target=path, notices=[path])
    assert MarkdownIt().render(to_markdown(report)).count(shown) == 3


def test_markup_and_fences_in_any_field_stay_text():
    text = to_markdown(samples.with_markup())
    blocks = MarkdownIt().enable("table").parse(text)
    tokens = [*blocks, *(child for block in blocks for child in block.children or [])]
    raw_html = [token.content for token in tokens if token.type.startswith("html")]
    assert all(html.startswith(("<details><summary>", "</details>")) and "pwned" not in html for html in raw_html)
    fences = [token for token in tokens if token.type == "fence"]
    assert len(fences) == sum(token.type == "fence" for token in MarkdownIt().parse(to_markdown(samples.failure())))
    assert "\x1b" not in text


def test_a_huge_report_fits_in_a_github_issue():
    assert len(to_markdown(samples.large(frames=5000, passes=2000, ir_lines=2000))) < 65_536
