import pytest

from tvm_nbdebug.highlight import highlight
from tvm_nbdebug.render import excerpts
from tvm_nbdebug.report import Pass


@pytest.mark.parametrize(("marked", "numbers"), [(11, [11, 12, 13]), (50, [49, 50, 51]), (110, [108, 109, 110])])
def test_an_excerpt_of_code_holds_its_marked_line(marked, numbers):
    code = highlight("".join(f"x = {n}\n" for n in range(11, 111)), "python", first_line=11, marked=[marked])
    part = excerpts.excerpt(code, 3)
    lines = excerpts.code_lines(part)
    assert [line.runs[-1] for line in lines] == [("mi", str(n)) for n in numbers]
    assert ["".join(text for _, text in line.runs) for line in lines] == [f"x = {n}" for n in numbers]
    assert [line.number for line in lines if line.marked] == [marked]
    assert excerpts.extent(part) == f"lines {numbers[0]}–{numbers[-1]} of 100"


def test_a_long_text_loses_its_middle_and_says_so():
    assert excerpts.both_ends("\n".join(map(str, range(10))), 4) == "0\n1\n… 6 lines left out …\n8\n9"


def test_a_pass_is_not_charged_for_the_passes_that_it_ran():
    passes = [Pass("outer", ms=10), Pass("inner", depth=1, ms=4), Pass("inner", depth=1, ms=3), Pass("last", ms=1)]
    assert excerpts.slowest_passes(passes) == [("inner", 2, 7), ("outer", 1, 3), ("last", 1, 1)]
