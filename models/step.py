"""What a model is: a pure step from (state, call, reply) to the next state or a violation.

States are values. No method edits the state, the call or the reply that it is given.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Generic, TypeVar

from statecert.models.rules import REFUSAL_IS_CLEAN, RESPONSIVE, Rule
from statecert.structs import Struct

Json = dict[str, Any]
State = TypeVar("State")


class Call(Struct, frozen=True):
    """A method, without its suite's prefix, and its params, without `store`.

    A model sees a `release` with the held call as its params: `{"method": ..., "params": ...}`.
    """

    method: str
    params: Json


class Accepted(Struct, Generic[State], frozen=True):
    state: State
    hits: tuple[str, ...] = ()
    """The rules whose situation really arose, and which this reply could have broken."""
    others: tuple[State, ...] = ()
    """Further possible next states, where the contract leaves a choice that the reply does not show."""


class Violation(Struct, frozen=True):
    rule: str
    expected: str
    """What was allowed, in a few words."""
    wanted: Any = None
    got: Any = None
    """With `wanted`: the two JSON values to show as a diff, where words are not enough."""
    at: str = ""
    """The path of `got` in the reply."""
    detail: str = ""
    """What a reader would have to search for, such as the malformed field. No failures are told apart by it."""


class Model(ABC, Generic[State]):
    suite: str
    rules: tuple[Rule, ...]
    writes: frozenset[str]
    """The methods that may change the store."""
    stand_ins: frozenset[str] = frozenset()
    """Writes that an adapter makes in an agent's place, with whatever calls its backend has. Core cuts none short."""
    not_atomic: frozenset[str] = frozenset()
    """Writes that a kill or a cancellation may leave half done."""
    aliasing_rule: str | None = None
    """The rule that is broken if editing an argument or a result changes the store."""
    circumstantial: frozenset[str] = frozenset()
    """Rules that take the blame for any wrong read after a certain kind of write, whether or not the kind mattered."""
    symbols: Json = {}
    """The symbols `{name: text}` that may stand for a param in a trace, each with a value of the type it yields."""

    @abstractmethod
    def initial(self, config: Json, strict: bool) -> State: ...

    @abstractmethod
    def step(self, state: State, call: Call, reply: Json, overlapping: Sequence[Call]) -> Accepted[State] | Violation:
        """Judges a reply that fits its schema and is neither `unknown` nor `unavailable`.

        `overlapping` holds the other writes that were in flight, or lost, during the call.
        """

    @abstractmethod
    def effects(self, state: State, call: Call) -> Iterable[State]:
        """Returns the states that a lost write leads to if it takes effect now; none if it would be refused."""

    @abstractmethod
    def undecided(self, state: State, call: Call, reply: Json | None) -> State:
        """Returns the state after a write answered `unknown`, `unavailable` or nothing, before any effect of it."""

    @abstractmethod
    def detached(self, state: State) -> State:
        """Returns the state after a reopen or a kill: without the hold and the kept snapshots."""

    @abstractmethod
    def resolve(self, state: State, method: str, args: Json) -> Json | None:
        """Returns the params to send, or None if a symbol is unbound or the contract says that this is never sent."""

    @abstractmethod
    def audit(self, state: State) -> Sequence[Call]:
        """Returns the reads that show the store, beginning with what the last write touched.

        They have a step's args, so they may hold symbols, and are resolved like any other step.
        """

    def trust(self, method: str, args: Json) -> None:
        """Takes note of a step that comes from a stored trace or from the user, and from no generator."""
        return

    def written_args(self, state: State, method: str, args: Json) -> Json:
        """Returns the args of a step that a person wrote in Python, as a trace holds them."""
        return args

    def reply_for_a_user(self, reply: Json) -> Any:
        """Returns what such a step gives back."""
        return reply

    def why_never_sent(self, state: State, method: str, args: Json) -> str:
        """Explains why `resolve` gives nothing for this call."""
        symbols = [value for value in args.values() if isinstance(value, dict) and value.keys() & self.symbols]
        unbound = f"no reply has given a value to {' or '.join(map(repr, symbols))}, or " if symbols else ""
        return f"{unbound}the contract says that no caller makes this call in this state"

    def unresolved(self, state: State, call: Call) -> Json:
        """Returns args for which `resolve` gives the params of this call, which was sent in this state."""
        return call.params

    def refuses(self, state: State, call: Call) -> bool:
        """Tells whether this write must be refused."""
        return not list(self.effects(state, call))

    def hold_rule(self, held: str, write: str) -> str | None:
        """Returns the rule for a write that is made while a call of the method `held` is held, if one has a say."""
        return next((rule.name for rule in self.rules if rule.needs == "hold"), None)

    def reattach(self, state: State) -> Sequence[Call]:
        """Returns the calls that bring a new attachment up to date."""
        return ()

    def may_overlap(self, first: Call, second: Call) -> bool:
        """Tells whether two calls that may each be sent now may be sent in either order, or at once."""
        return True

    def is_sendable_in_any_order(self, state: State, calls: Sequence[Call]) -> bool:
        """Tells whether no order of these overlapping calls makes one of them a call that is never sent."""
        return True

    def ignoring(self, config: Json, rules: Sequence[str]) -> Json:
        """Returns a config under which these rules are not judged, if the model has one."""
        return config

    def minds_aliasing(self, strict: bool) -> bool:
        """Tells whether, at this level, editing an argument or a result must leave the store as it is."""
        return self.aliasing_rule is not None

    def scribbled(self, state: State) -> State:
        """Returns the state after such an edit. It may differ only in what counts hits."""
        return state

    def is_remembered(self, call: Call) -> bool:
        """Tells whether later replies depend on when this read was made."""
        return False

    def is_unspecified(self, state: State) -> bool:
        """Tells whether nothing is demanded of a reply in this state."""
        return False

    def state_key(self, state: State) -> object:
        """Returns the part of the state that decides verdicts. The rest only names rules and counts hits."""
        return state

    def silence_rule(self, state: State, call: Call) -> str:
        """Returns the rule that is broken if this call is never answered."""
        return RESPONSIVE

    def refusal_rule(self, symptom: str, reason: str) -> str:
        """Returns the rule to name when `symptom` shows only after a refusal for `reason`."""
        return REFUSAL_IS_CLEAN


def refusal(reasons: Iterable[str]) -> str:
    return f"refused ({' or '.join(reasons)})"


def counted(count: int, one: str, many: str = "") -> str:
    return f"{count:,} {one if count == 1 else many or one + 's'}"


def same_json(left: Any, right: Any) -> bool:
    """Tells whether two values are equal, keeping `1` apart from `true`, which Python's equality does not."""
    return bool(left == right) and _same_booleans(left, right)


def _same_booleans(left: Any, right: Any) -> bool:
    """Looks into two equal values. A model's state may also hold tuples, other mappings and dataclasses."""
    if left is right or isinstance(left, str):
        return True
    if isinstance(left, int | float):
        return isinstance(left, bool) == isinstance(right, bool)
    if isinstance(left, list | tuple):
        return all(map(_same_booleans, left, right))
    if isinstance(left, Mapping):
        return all(_same_booleans(item, right[key]) for key, item in left.items())
    fields = getattr(left, "__match_args__", ())
    return all(_same_booleans(getattr(left, name), getattr(right, name)) for name in fields)
