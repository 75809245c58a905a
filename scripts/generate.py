"""Writes the files that are made from the code: the report's JSON Schema and the page of hints."""

import json
from pathlib import Path

from pydantic import TypeAdapter

from tvm_nbdebug.catalog import reference_tables
from tvm_nbdebug.report import VERSION, Report

ROOT = Path(__file__).parents[1]
_HINTS_PAGE = """\
# Hints

<!-- Made from the rules' own words by `make generated`. -->

A hint quotes the failure's own values, says whose fault it is, and states its confidence. No match gives no hint.
`tvm-nbdebug hints ID` prints one entry of this page.

| Reads | Means |
| --- | --- |
| text | The message, the frames and TVM's output. It serves pasted logs too; in a live cell it may also get a fix. |
| live values | The running program's variables and model. When it is sure, it replaces the hints from text. |
| a cell that worked | Something that TVM accepted without a word. It shows as one collapsed note. |

"""


def contents() -> dict[Path, str]:
    schema = TypeAdapter(Report).json_schema()
    schema["properties"]["version"] = {"const": VERSION}
    schema["required"] = [name for name, field in Report.__dataclass_fields__.items() if not field.kw_only]
    schema = {"$schema": "https://json-schema.org/draft/2020-12/schema", **schema}
    return {
        ROOT / "tvm_nbdebug" / "report.schema.json": json.dumps(schema, indent=1) + "\n",
        ROOT / "docs" / "hints.md": _HINTS_PAGE + reference_tables(),
    }


if __name__ == "__main__":
    for path, text in contents().items():
        path.write_text(text, encoding="utf-8")
