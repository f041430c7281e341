"""What a rule is, and the rules that every suite has."""

from collections.abc import Collection, Mapping
from typing import Literal, get_args

from statecert.structs import Struct, replace

CONTRACT_VERSION = 1

Level = Literal["core", "strict"]
Harm = Literal["data leak", "data loss", "wrong result", "crash or hang", "divergence"]
"""What breaking a rule does to an application, worst first. A divergence only sets a store apart from others."""
HARMS: tuple[Harm, ...] = get_args(Harm)
Harms = Mapping[str, tuple[Harm, str]]
"""For each rule, its harm and what an application would see."""

WELL_FORMED = "well-formed"
RESPONSIVE = "responsive"
REFUSAL_IS_CLEAN = "refusal-is-clean"
LINEARIZABLE = "linearizable"
DURABLE = "durable"
CANCEL_SAFE = "cancel-safe"

OBJECTS = "objects"
"""The capability of a bound backend, whose calls take and return Python objects."""

_CALL_OF_CAPABILITY = {"hold": "release", "durable": "reopen"}


class Rule(Struct, frozen=True):
    """One promise of the contract. Its public id is `<suite>.<name>`."""

    name: str
    statement: str
    level: Level = "core"
    needs: str | None = None
    """The capability without which the rule cannot be tested."""
    held: tuple[str, ...] = ()
    """The methods that must each have paused, where hits can come from only one of them."""
    calls: tuple[str, ...] = ()
    """The calls that it cannot be tested without. If one is absent from the backend, the rule is unsupported."""
    harm: Harm = "wrong result"
    effect: str = ""
    """What an application would see of a store that breaks it."""

    def lacks(self, absent: Collection[str]) -> list[str]:
        """Returns those of the absent calls that it needs. A capability brings a call of its own."""
        needed = (*self.calls, _CALL_OF_CAPABILITY.get(self.needs or ""))
        return [call for call in needed if call and call in absent]


WELL_FORMED_RULE = Rule(
    WELL_FORMED,
    "Every reply must fit its schema, and a well-formed request must get no protocol error.",
    harm="crash or hang",
    effect="A valid call raises an error, or gives something that its caller cannot use.",
)
RESPONSIVE_RULE = Rule(
    RESPONSIVE,
    "Every call must be answered in time. Only a registry write may wait for a held update.",
    harm="crash or hang",
    effect="A call never returns, or ends the store's process.",
)
COMMON_RULES = (WELL_FORMED_RULE, RESPONSIVE_RULE)
REFUSAL_RULE = Rule(
    REFUSAL_IS_CLEAN,
    "A refused call must change nothing, at once or later.",
    effect="A call that was refused has changed the store all the same.",
)
LINEARIZABLE_RULE = Rule(
    LINEARIZABLE,
    "Overlapping calls, from one process or two, must have an order that the model accepts and that respects "
    "real time.",
    needs="concurrent",
    effect="Calls that run at the same time can lose a write, or see one half done.",
)
DURABLE_RULE = Rule(
    DURABLE,
    "After a reopen or a kill, all that was acknowledged must be there, and a call cut short must be there wholly "
    "or not at all.",
    needs="durable",
    harm="data loss",
    effect="A restart or a crash loses or damages what was written.",
)
CANCEL_RULE = Rule(
    CANCEL_SAFE,
    "A write whose task is cancelled must happen wholly or not at all.",
    needs="cancellable",
    effect="A timeout or a cancelled task leaves a write half done.",
)
OWN_COPIES_RULE = Rule(
    "own-copies",
    "Editing an object that a call took or returned must not change the store.",
    "strict",
    needs=OBJECTS,
    effect="Code that edits what it saved or loaded changes the stored data too, with no write.",
)


class FaultFamily(Struct, frozen=True):
    """Faults beneath a store that two rules judge: one is about the data, and one about the store object."""

    name: str
    needs: str
    rule: str
    recovery_rule: str

    @property
    def counted_as(self) -> str:
        return f"{self.name}_faults"

    @property
    def stuck_counted_as(self) -> str:
        return f"stuck_after_{self.name}_faults"


CONNECTION_FAULTS = FaultFamily("connection", "proxy", "connection-loss", "connection-recovery")
DISK_FAULTS = FaultFamily("disk", "disk", "disk-failure", "disk-recovery")
FAULT_FAMILIES = (CONNECTION_FAULTS, DISK_FAULTS)
_AMID_A_FAULT = (
    "a call may raise, and its write must then be there wholly or not at all. What was acknowledged must be there "
    "once, no reply may be wrong, and a new store object must work afterwards."
)
FAULT_RULES = (
    Rule(
        CONNECTION_FAULTS.rule,
        f"When a connection is lost, {_AMID_A_FAULT}",
        needs=CONNECTION_FAULTS.needs,
        harm="data loss",
        effect="A network error or a database restart loses, repeats or hides data, or stops the store for good.",
    ),
    Rule(
        CONNECTION_FAULTS.recovery_rule,
        "After a lost connection, the same store object must work again within a few calls.",
        "strict",
        CONNECTION_FAULTS.needs,
        harm="crash or hang",
        effect="After one network error, calls keep failing until the application makes a new store object.",
    ),
    Rule(
        DISK_FAULTS.rule,
        f"When the disk is full, descriptors run out or a database is locked, {_AMID_A_FAULT}",
        needs=DISK_FAULTS.needs,
        harm="data loss",
        effect="A moment in which files cannot be used loses, damages or hides data.",
    ),
    Rule(
        DISK_FAULTS.recovery_rule,
        "Once its files can be used again, the same store object must work again within a few calls.",
        "strict",
        DISK_FAULTS.needs,
        harm="crash or hang",
        effect="After one failed write, calls keep failing until the application makes a new store object.",
    ),
)
OF_FAULTS = tuple(rule.name for rule in FAULT_RULES)
_OF_EVERY_SUITE = (*COMMON_RULES, LINEARIZABLE_RULE, DURABLE_RULE, CANCEL_RULE, OWN_COPIES_RULE, *FAULT_RULES)


def is_own(rule_id: str) -> bool:
    """Tells whether a rule is its suite's own, and not one of those that the engine gives every suite."""
    return rule_id.partition(".")[2] not in {rule.name for rule in _OF_EVERY_SUITE}


def needing(calls: tuple[str, ...], *rules: Rule) -> list[Rule]:
    """Rules that every suite has, with the calls that they need in one suite."""
    return [replace(rule, calls=calls) for rule in rules]
