"""What an adapter for a suite has to write, in no particular language."""

import inspect
from collections.abc import Iterator
from importlib import import_module

from msgspec import Struct

from statecert.protocol.backend import Json
from statecert.scaffold.shapes import Record, Shape, Shapes
from statecert.scaffold.text import Names, pascal
from statecert.suite.model import DeclaredModel
from statecert.suite.suite import Suite

_HANDLED_BY_THE_WIRE = ("store", "hold")
_CAPABILITIES = {
    "hold": "each call that has a pause point pauses there",
    "concurrent": "the store takes overlapping calls",
    "durable": "opening with `resume` loads the store from storage, even after SIGKILL",
    "shared": "two processes can have one store open",
    "faults": "the store injects the fault that a call's `fault` asks for",
}


class Method(Struct, frozen=True):
    name: str
    wire_name: str
    params: Record
    result: Shape
    notes: list[str]
    waits: bool


class Outline(Struct, frozen=True):
    name: str
    config: Record
    methods: list[Method]
    capabilities: dict[str, str]
    """What each of those that apply to the suite means."""
    is_declared: bool
    type_names: Names


def outline_of(suite: Suite, spelling: dict[str, str]) -> Outline:
    """Returns a suite's outline. `spelling` says how the language writes `pause`, `keep` and `kept`."""
    interface, is_declared = suite.interface, isinstance(suite.model, DeclaredModel)
    definitions, shapes = interface.definitions, Shapes(interface.definitions)

    def record(definition: str, title: str, but: tuple[str, ...]) -> Record:
        return Record(shapes.names.claim(title), shapes.fields(shapes.flattened(definitions[definition]), title, but))

    config = record("config", "Config", ("ignoring",))
    results: dict[str, Shape] = {}
    methods = []
    for name, traits in interface.direct_calls.items():
        params = record(f"{name}.params", f"{pascal(name)}Params", _HANDLED_BY_THE_WIRE)
        schema = definitions[f"{name}.result"]
        title = "Reply" if is_declared else f"{pascal(name)}Result"
        title = schema["$ref"].rpartition("/")[2] if schema.keys() == {"$ref"} else title
        if title not in results:
            results[title] = _result(shapes, schema, title)
        notes = list(_notes(suite, name, spelling))
        methods.append(Method(name, suite.wire_name(name), params, results[title], notes, traits.waits))
    applies = {"hold": any("hold" in interface.params(name) for name in interface.calls)}
    applies["faults"] = bool(interface.fault_params)
    capabilities = {name: meaning for name, meaning in _CAPABILITIES.items() if applies.get(name, True)}
    return Outline(suite.name, config, methods, capabilities, is_declared, shapes.names)


def _result(shapes: Shapes, schema: Json, title: str) -> Shape:
    whole = shapes.flattened(schema)
    if "outcome" not in whole["properties"]:
        return shapes.of(schema, title) if whole["properties"] else Record(shapes.names.claim(title), ())
    # The wire answers `held` for a call that pauses.
    outcomes = [outcome for outcome in whole["properties"]["outcome"]["enum"] if outcome != "held"]
    variants = {outcome: shapes.flattened(schema, outcome) for outcome in outcomes}
    for outcome in variants.keys() & {"refused", "unknown"}:
        variants[outcome]["properties"].pop("value", None)
    refusal = variants["refused"]["properties"]
    shapes.of(refusal["reason"], f"{title.removesuffix('Result')}Reason")  # Names it.
    if "revision_conflict" in refusal["reason"].get("enum", ()):
        # The schema leaves these to the model, so that a wrong one breaks the rule that it belongs to.
        refusal |= {"expected": {"type": "integer"}, "actual": {"type": "integer"}}
    return shapes.tagged(title, "outcome", variants, is_result=True)


def _notes(suite: Suite, name: str, spelling: dict[str, str]) -> Iterator[str]:
    traits = suite.interface.calls[name]
    if isinstance(suite.model, DeclaredModel):
        operation = suite.model.operations[name]
        function = operation.model.function
        statement = next(rule.statement for rule in suite.model.rules if rule.name == operation.rule)
        yield f"{'This call is optional. ' * operation.optional}Rule {operation.rule}: {statement}"
        yield f"The function {name} in {function.__module__} models its value and refusals. {function.__doc__ or ''}"
    elif traits.keeps:
        yield f"Give the backend's own snapshot, not a copy, to {spelling['keep']}."
    elif traits.keyword:
        yield f"Answer from {spelling['kept']} if the params have `{traits.takes}`, or else from the current content."
    elif traits.takes:
        yield f"Answer from the object that {spelling['kept']} gives, as it is now."
    elif description := _description(suite.name, name):
        yield description
    if "hold" in suite.interface.params(name):
        yield f"To pause, use {spelling['pause']}. It waits only when the call is to be held."
    if traits.fault:
        yield f"Only a backend that declares `faults` is sent `{traits.fault}`."


def _description(contract: str, call: str) -> str | None:
    """Returns a call's docstring in the interface of the contract's Python backends."""
    members = vars(import_module(f"statecert.protocol.{contract}")).values()
    return next(inspect.getdoc(vars(one)[call]) for one in members if inspect.isclass(one) and call in vars(one))
