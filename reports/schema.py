"""Prints the JSON Schema of report.json: `python -m statecert.reports.schema > reports/report.schema.json`."""

import sys
from typing import Any

import msgspec

from statecert.reports.files import as_json
from statecert.reports.result import Report


def report_schema() -> dict[str, Any]:
    return {"$schema": "https://json-schema.org/draft/2020-12/schema", **msgspec.json.schema(Report)}


if __name__ == "__main__":
    sys.stdout.buffer.write(as_json(report_schema()))
