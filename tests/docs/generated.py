"""The pages of the manual that are made from the suites. `UPDATE_DOCS=1 pytest tests/docs` writes them."""

from statecert.scaffold.outline import outline_of
from statecert.scaffold.shapes import Choice, ListOf, MapOf, Record, Scalar, Tagged, Union
from statecert.scaffold.typescript import TypeScript
from statecert.suite.catalogue import CONTRACTS, Catalogue

RULES_HEADING = """# Rules

A rule's id is `<suite>.<rule>`. Its *harm* says what breaking it does to an application, and findings are sorted by
that. A *divergence* only sets a store apart from others. A finding whose reply only lacks something is a data loss,
even under a rule about leaks. The brackets name the source of a framework's promise. This
page is generated from the suites, and `statecert rules SUITE` also prints what an application would see.
"""
CALLS_HEADING = """# The calls of the frameworks' suites

A finding's steps are made of these calls. One with no description is the store's method of that name.
[The framework suites](frameworks.md) say what the calls leave free, and what they never send.

An [adapter](../how-to/starters.md) answers each as `<suite>/<call>`, with `store` among the params, and gives
`{outcome: "ok", value}` or a refusal. `?` marks what is optional, and `{...}` a record that `statecert init` spells out
in full. This page is generated from the suites.
"""


def suites():
    catalogue = Catalogue()
    return [catalogue[name] for name in dict.fromkeys([*CONTRACTS, *sorted(catalogue)])]


def rule_row(rule):
    level = f"{rule.level}, needs `{rule.needs}`" if rule.needs else rule.level
    return f"| `{rule.name}` | {level} | {rule.harm} | {rule.statement.replace('|', '&#124;')} |"


def rules_page():
    """Gives each rule once. A suite only names those that an earlier suite has in the same words."""
    lines, first_in = [RULES_HEADING], {}
    for suite in suites():
        rows = {rule_row(rule): rule.name for rule in suite.rules.values()}
        own = [row for row in rows if first_in.setdefault(row, suite.name) == suite.name]
        lines += [f"## {suite.name}", "", "| Rule | Level | Harm | Statement |", "|---|---|---|---|", *own, ""]
        for earlier in dict.fromkeys(first_in[row] for row in rows if row not in own):
            names = ", ".join(f"`{name}`" for row, name in rows.items() if first_in[row] == earlier)
            lines += [f"As in [{earlier}](#{earlier}): {names}.", ""]
    return "\n".join(lines)


def spelled(shape, depth):
    match shape:
        case Scalar(kind):
            return "integer" if kind == "bigint" else kind
        case ListOf(item):
            return f"[{spelled(item, depth)}]"
        case MapOf(value):
            return f"map<{spelled(value, depth)}>"
        case Union(options):
            return "|".join(dict.fromkeys(spelled(option, depth) for option in options))
        case Choice(_, values):
            return "|".join(f'"{value}"' for value in values) if len(values) < 4 else "string"
        case Record(_, fields) if depth < 2:
            named = (f"{one.key}{'?' * (not one.is_required)}:{spelled(one.shape, depth + 1)}" for one in fields)
            return f"{{{', '.join(named)}}}"
        case Record() | Tagged():
            return "{...}"


def call_row(suite, method):
    operation, params = suite.model.operations[method.name], spelled(method.params, 0).replace("|", "\\|")
    return f"| `{method.name}{'?' * operation.optional}` | {operation.model.function.__doc__ or ''} | `{params}` |"


def calls_page():
    lines = [CALLS_HEADING]
    for suite in (suite for suite in suites() if suite.name not in CONTRACTS):
        rows = (call_row(suite, method) for method in outline_of(suite, TypeScript.wire_calls).methods)
        lines += [f"## {suite.name}", "", "| Call | What it does | Params |", "|---|---|---|", *rows, ""]
    return "\n".join(lines)


PAGES_FROM_THE_SUITES = {"rules.md": rules_page, "calls.md": calls_page}
