"""Prints the JSON Schema of report.json: `python -m statecert.reports.schema > reports/report.schema.json`."""

import ast
import inspect
import itertools
import sys
from typing import Any

import msgspec

from statecert.reports import result
from statecert.reports.files import as_json


def report_schema() -> dict[str, Any]:
    """Returns the schema, with the docstring of each field as its description."""
    schema = msgspec.json.schema(result.Report)
    for name, definition in schema["$defs"].items():
        (source,) = ast.parse(inspect.getsource(getattr(result, name))).body
        for pair in itertools.pairwise(ast.iter_child_nodes(source)):
            match pair:
                case ast.AnnAssign(ast.Name(field)), ast.Expr(ast.Constant(str(docstring))):
                    definition["properties"][field]["description"] = docstring
    return {"$schema": "https://json-schema.org/draft/2020-12/schema", **schema}


if __name__ == "__main__":
    sys.stdout.buffer.write(as_json(report_schema()))
