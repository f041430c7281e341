"""Scripts that have one line for each step, and whose assertion is the model's.

A bound backend's script is of this kind. A framework's store gets one if no script on its own API shows the fault.
"""

import importlib
import inspect
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from statecert.scripts import opening
from statecert.scripts.drafts import PROGRAM_CALLS, Interface, error_names
from statecert.scripts.excerpt import excerpt
from statecert.scripts.factories import OFFERED, call_of, examined, imported, is_installed, located
from statecert.scripts.outline import ANY_ERROR, FROM_A_REPLY, Case, Check, Factory, Outline, Statement, reply_variable
from statecert.scripts.replay import taken_by
from statecert.scripts.values import Node, Part, named, quoted, snapshot, with_comprehensions

_PREFIX, _STORES = "sc0123456789ab_0", ("store_v9000", "other_store_v9001")
_PLAYER = 'Player(play, reference, WRITES, Path(folder, "notes"))'
_APPENDIX = "# The rest spells out those steps as calls on the store's own methods, and sets the store up."


def bound_outline(case: Case, reference: str) -> tuple[Outline, Factory]:
    """Returns the outline for a bound backend, and its factory. This makes a store."""
    binding, (module, name, folder) = imported(reference), located(reference)
    own_import = (f"from {module} import {name.partition('.')[0]}",)
    if not hasattr(binding, "functions"):
        binding, name = binding(), f"{name}()"

    def call(callback: Any, path: str, first: str, args: Mapping[str, Node]) -> Node:
        listed = ", ".join(f"{quoted(key)}: {node}" for key, node in args.items())
        through_the_binding = Node(
            f"{name}.{path}({f'{first}, ' * bool(first)}args={{{listed}}})",
            imports=(*own_import, *(line for node in args.values() for line in node.all_imports())),
        )
        return call_of(callback.function, args, first) or through_the_binding

    def step_on(store: str, method: str, args: dict[str, Any]) -> Node:
        nodes = {key: _argument(value) for key, value in binding.suite.decoded(method, args).items()}
        if method in binding.functions:
            return call(binding.functions[method], f"functions[{quoted(method)}]", store, nodes)
        return Node(f"{store}.{method}(", "object", tuple(Part(key, f"{key}=", nodes[key]) for key in nodes), ")")

    opener = call(
        binding.opener, "opener", "", {key: Node(OFFERED[key]) for key in ("folder", "store", "resume", "proxy")}
    )
    closer = call(binding.closer, "closer", "STORE", {"discard": Node("DISCARD")}) if binding.closer else Node("")
    steps = {at: step for at, step in enumerate(case.steps) if step.call in binding.suite.interface.calls}
    nodes = {at: step_on(_STORES[step.process], step.call, step.args) for at, step in steps.items()}
    samples = {step.call: step_on("STORE", step.call, (step.rounds or [step.args])[0]) for step in steps.values()}
    imports = {line for node in (opener, closer, *nodes.values()) for line in node.all_imports()}
    is_local = not all(is_installed(line.split()[1]) for line in imports)
    factory = Factory(opener.text, tuple(imports), folder if is_local else None, closer=closer.text)
    factory, awaited = examined(factory, [] if case.is_silent else list(samples.values()))
    is_async = dict(zip(samples, awaited or [factory.is_async] * len(samples), strict=True))
    statements = [Statement(at, reply_variable(at), nodes[at], is_async=is_async[steps[at].call]) for at in steps]
    return _outline(case, statements, binding.refusals), factory


def long_outline(case: Case, interface: Interface) -> Outline:
    """Returns an outline that calls the suite's own functions, and has a copy of them."""
    calls = importlib.import_module(interface.calls_module)
    methods = {step.call for step in case.steps if hasattr(calls, step.call)}
    needed = {opening: {"connected"}, calls: {"connect", *methods}}
    if any(step.call in PROGRAM_CALLS for step in case.steps):
        needed[importlib.import_module(interface.programs_module)] = {"play", "reference", "WRITES"}
        needed[importlib.import_module(interface.playing_module)] = {"Player"}
    statements = []
    for at, step in enumerate(case.steps):
        function = getattr(calls, step.call, None)
        if function or step.call in PROGRAM_CALLS:
            args = taken_by(function, step.args) if function else step.args
            listed = ", ".join([_STORES[step.process], *(f"{key}={_argument(value)}" for key, value in args.items())])
            node = Node(f"{step.call}({listed})" if function else f"{_PLAYER}.{step.call}({listed})")
            statements.append(
                Statement(at, reply_variable(at), node, is_async=not function or inspect.iscoroutinefunction(function))
            )
    imports, definitions = excerpt(needed)
    appendix = "\n\n\n".join([_APPENDIX, *definitions])
    return replace(
        _outline(case, statements, calls.REFUSALS), imports=tuple(imports), appendix=appendix, uses_threads=True
    )


def connecting(factory: Factory) -> Factory:
    """Returns the factory of what the suite's functions take."""
    proxy = f", proxy={OFFERED['proxy']}" * ("proxy=" in factory.call)
    call = f"connected({factory.call.partition('(')[0]}, connect, Path(folder), PREFIX{proxy})"
    return Factory(call, factory.imports, factory.path, entered="async with")


def variants(case: Case, outline: Outline) -> Iterator[Outline]:
    """Yields the outline as it may have to end: with a hang, an exception, a demand for a refusal or an assertion."""
    *before, last = outline.statements
    order = case.orders[0] if len(case.orders) == 1 and case.orders[0].place == last.place else None
    if case.is_silent or (case.error and not case.conditions):
        yield from (replace(outline, raises=name) for name in ([""] if case.is_silent else error_names(case.error)))
        return
    if order and order.was_refused and not order.refusals:
        yield replace(outline, statements=[*before, replace(last, refusals=())], raises=ANY_ERROR)
    if order and order.refusals and not order.was_refused:
        kinds = tuple(pair for pair in last.refusals if any(quoted(why) in pair[1] for why in order.refusals))
        if kinds:
            yield replace(outline, statements=[*before, replace(last, refusals=kinds, must_be_refused=True)])
    if case.conditions:
        yield replace(outline, check=Check(" or ".join(case.conditions), tuple(case.subjects), tuple(case.imports)))


def as_json(outline: Outline) -> Outline:
    """Returns the outline with each reply that it checks turned into JSON, where a tuple is a list."""
    names = [one.target for one in outline.statements if outline.check and one.target in outline.check.condition]
    return replace(outline, conversions=tuple(f"{name} = json.loads(json.dumps({name}))" for name in names))


def _outline(case: Case, statements: Sequence[Statement], refusals: Mapping[type, str]) -> Outline:
    kinds = sorted(refusals, key=lambda kind: -len(kind.__mro__))
    caught = tuple((named(kind), str(snapshot({"outcome": "refused", "reason": refusals[kind]}))) for kind in kinds)
    tolerant = [replace(one, refusals=caught if case.steps[one.place].may_be_refused else ()) for one in statements]
    return Outline(case.steps, tolerant, {name: (_PREFIX, process) for process, name in enumerate(_STORES)}, _PREFIX)


def _argument(value: Any) -> Node:
    def name_of(part: Any) -> str | None:
        if isinstance(part, dict) and "$n" in part:
            return f"{snapshot(part['$n'])} + {'str(n)' if isinstance(part['$n'], str) else 'n'}"
        return part.get(FROM_A_REPLY) if isinstance(part, dict) else None

    return with_comprehensions(snapshot(value, name_of))
