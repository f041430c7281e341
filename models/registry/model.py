"""The reference model of the registry suite."""

from collections.abc import Iterable, Sequence

from msgspec import Struct
from msgspec.json import encode
from msgspec.structs import replace

from statecert.models.registry.content import edited, hashed_texts, ids_of, is_portable, is_sendable, same_content
from statecert.models.registry.rules import RULES
from statecert.models.rules import REFUSAL_IS_CLEAN, RESPONSIVE
from statecert.models.step import Accepted, Call, Json, Model, Violation, refusal

_READS = frozenset({"version", "snapshot", "kept", "ids"})
_AFTER_FAILURE = ("failed-update-invisible", REFUSAL_IS_CLEAN)


class Registry(Struct, frozen=True):
    version: int
    content: Json
    kept: dict[str, tuple[int, Json]] = {}
    held: bool = False
    crossed: bool = False
    """Another write was published during the hold."""
    last: tuple[str, ...] = ("starts-at-one",)
    """The rules of the last write: the first takes the blame for a wrong read, and a right one hits them all."""
    confirmed: bool = False


Judgement = Accepted[Registry] | Violation


class RegistryModel(Model[Registry]):
    suite = "registry"
    rules = RULES
    writes = frozenset({"replace", "update"})
    aliasing_rule = "snapshot-immutable"
    circumstantial = frozenset({"no-lost-update"})

    def initial(self, config: Json, strict: bool) -> Registry:
        return Registry(1, config["content"])

    def step(self, state: Registry, call: Call, reply: Json, overlapping: Sequence[Call]) -> Judgement:
        method, params = call.method, call.params
        if method == "snapshot" or method == "version":
            return _read(state, params, reply, whole=method == "snapshot")
        if method == "ids":
            return _ids(state, params, reply)
        if method == "kept":
            return _kept(state, params["keep"], reply)
        # Overlap without a hold is the engine's business: it names such a failure `linearizable`.
        behind_hold = any(other.params.get("hold") for other in overlapping)
        if method == "release":
            contended = state.crossed or bool(overlapping)
            return _write(replace(state, held=False, crossed=False), params["params"], reply, contended)
        if reply["outcome"] == "held":
            return Accepted(replace(state, held=True))
        return _write(state, params, reply, state.held or behind_hold)

    def effects(self, state: Registry, call: Call) -> Iterable[Registry]:
        return [] if call.params.get("fail") else [_published(state, call.params, ())]

    def undecided(self, state: Registry, call: Call, reply: Json | None) -> Registry:
        released = replace(state, held=False, crossed=False) if call.method == "release" else state
        return replace(released, last=())

    def detached(self, state: Registry) -> Registry:
        return replace(state, kept={}, held=False, crossed=False)

    def resolve(self, state: Registry, method: str, args: Json) -> Json | None:
        if method == "update":
            sendable = all(edit["id"] and is_portable(edit.get("parameters")) for edit in args["edits"])
        elif method == "replace":
            sendable = is_sendable(args["content"])
        elif method == "snapshot":
            sendable = True
        else:
            sendable = ("keep" not in args or args["keep"] in state.kept) and "" not in args.values()
        return args if sendable else None

    def audit(self, state: Registry) -> Sequence[Call]:
        return [Call("snapshot", {}), *(Call("kept", {"keep": keep}) for keep in state.kept)]

    def hold_rule(self, held: str, write: str) -> str | None:
        return "no-lost-update"

    def is_remembered(self, call: Call) -> bool:
        return "keep" in call.params

    def state_key(self, state: Registry) -> object:
        # As bytes, because Python's equality would take `true` for `1` in a tool's parameters.
        return state.version, state.held, encode((state.content, state.kept), order="sorted")

    def silence_rule(self, state: Registry, call: Call) -> str:
        return "readers-not-blocked" if state.held and call.method in _READS else RESPONSIVE

    def refusal_rule(self, symptom: str, reason: str) -> str:
        return "failed-update-invisible" if reason == "update_failed" else REFUSAL_IS_CLEAN


def _write(state: Registry, params: Json, reply: Json, contended: bool) -> Judgement:
    if params.get("fail"):
        if reply["outcome"] != "refused":
            return Violation("failed-update-invisible", refusal(["update_failed"]))
        return Accepted(replace(state, last=_AFTER_FAILURE, confirmed=False))
    version = state.version + 1
    if reply["outcome"] == "refused" or reply["version"] != version:
        return Violation("no-lost-update" if contended else "monotonic", f"published {version}")
    rules = ("no-lost-update", "publishes-whole") if contended else ("publishes-whole",)
    return Accepted(_published(state, params, rules), ("monotonic",))


def _published(state: Registry, params: Json, rules: tuple[str, ...]) -> Registry:
    content = edited(state.content, params["edits"]) if "edits" in params else params["content"]
    return Registry(state.version + 1, content, state.kept, state.held, state.held, rules)


def _read(state: Registry, params: Json, reply: Json, whole: bool) -> Judgement:
    if reply["version"] != state.version:
        return Violation(_blame(state, "monotonic"), f"version {state.version}")
    hits = ("readers-not-blocked",) if state.held else ()
    if not whole:
        return Accepted(state, hits)
    if not same_content(state.content, reply["content"]):
        expected = f"the content of version {state.version}"
        return Violation(_blame(state, "publishes-whole"), expected, state.content, reply["content"], at="content")
    if "keep" in params:
        state = replace(state, kept={**state.kept, params["keep"]: (state.version, state.content)})
    if state.confirmed:
        return Accepted(state, hits)
    return Accepted(replace(state, confirmed=True), hits + state.last)


def _blame(state: Registry, otherwise: str) -> str:
    if state.held and not state.crossed:
        return "readers-not-blocked"
    return state.last[0] if state.last and state.last[0] != "publishes-whole" else otherwise


def _kept(state: Registry, keep: str, reply: Json) -> Judgement:
    version, content = state.kept[keep]
    if reply["version"] != version or not same_content(content, reply["content"]):
        wanted = {"version": version, "content": content}
        return Violation("snapshot-immutable", f"version {version}, as when it was taken", wanted, reply)
    return Accepted(state, ("snapshot-immutable",) if version != state.version else ())


def _ids(state: Registry, params: Json, reply: Json) -> Judgement:
    version, content = state.kept[params["keep"]] if "keep" in params else (state.version, state.content)
    wanted = ids_of(content, params["agent"], params["tool"])
    if reply["promptId"] == wanted["promptId"] and reply["toolId"] == wanted["toolId"]:
        return Accepted(state, ("content-ids",) if wanted["promptId"] and wanted["toolId"] else ())
    rule = "content-ids"
    if version != state.version:
        rule = "snapshot-immutable"
    elif state.held:
        rule = "readers-not-blocked"
    wrong = "promptId" if reply["promptId"] != wanted["promptId"] else "toolId"
    text = hashed_texts(content, params["agent"], params["tool"])[wrong]
    expected = f"promptId {wanted['promptId'] or 'null'} toolId {wanted['toolId'] or 'null'}"
    return Violation(rule, expected, detail=f"{wrong} is the hash of {text!a}" if text else "")
