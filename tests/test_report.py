"""The stored format. Never change a file in fixtures/: every later release must open it as it is."""

import io
import json
from importlib.resources import files
from pathlib import Path

import jsonschema
import pytest

from tests.cells import on_both_tvms
from tvm_nbdebug.export import FORMATS, serialize
from tvm_nbdebug.report import MIME_TYPE, VERSION, Report, ReportError
from tvm_nbdebug.trace.files import read_file

SCHEMA = json.loads((files("tvm_nbdebug") / "report.schema.json").read_text())


@pytest.fixture
def saved():
    return json.loads((Path(__file__).parent / "fixtures" / "report-v1.json").read_text(encoding="utf-8"))


def test_a_version_1_report_opens_whole(saved):
    jsonschema.validate(saved, SCHEMA)
    assert Report.from_json(saved).to_json() == saved


@pytest.mark.parametrize("form", FORMATS)
def test_a_version_1_report_shows_in_every_view(saved, form):
    shown = serialize([Report.from_json(saved)], form)
    assert all(words in shown for words in ("not enough values to unpack", "tile_co", "LowerTensorExpr"))


def test_the_order_of_a_saved_reports_keys_does_not_matter(saved):
    reordered = json.dumps(dict(reversed(saved.items()))).encode()
    assert read_file(io.BytesIO(reordered), "report.json") == [Report.from_json(saved)]


def test_a_detail_from_a_later_release_is_ignored(saved):
    assert Report.from_json({**saved, "later": 1}) == Report.from_json(saved)


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"version": VERSION + 1}, "upgrade"),
        ({"version": None}, "not a tvm_nbdebug report"),
        ({"frames": [{"language": "cobol", "function": "f"}]}, r"report.frames\[0\].language"),
        ({"hints": [{}]}, "has no id"),
    ],
)
def test_what_cannot_be_opened_says_why_and_fails_the_schema(saved, change, words):
    with pytest.raises(ReportError, match=words):
        Report.from_json(saved | change)
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate(saved | change, SCHEMA)


@on_both_tvms
@pytest.mark.parametrize("method", ["nearest", "nearest_neighbor"])
def test_live_reports_follow_the_schema(kernel, model, method):
    kernel.check(model)
    jsonschema.validate(
        kernel.run(f"%%tvmdebug --passes --locals\nbuild(model({method!r}));").bundles[0][MIME_TYPE], SCHEMA
    )


def test_the_schema_and_the_page_of_hints_are_up_to_date():
    from scripts.generate import contents

    stale = [path.name for path, text in contents().items() if path.read_text(encoding="utf-8") != text]
    assert stale == [], "run `make generated`"
