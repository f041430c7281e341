"""What identifies a bug: the ways in which it shows, and what a trace needs in order to show each.

One bug has several minimal traces, which are its variants. `covers` is strict, and decides whether a failure is one
that was seen before. `resembles` is lax, and only decides which new failures are reported as one finding.
"""

from collections.abc import Iterable
from itertools import product

from msgspec import Struct

from statecert.models.step import Json
from statecert.models.trace import Step, Trace

ODD = "an odd "
MANY = "many items"
IN_A_RACE, BY_TIMING = "in a race", "by timing"
IGNORES, LOSES, CONFUSES, REFUSES = "ignores", "loses", "confuses", "refuses"
_IN, _IS = "in ", " is "
_TO_THE_ARGUMENT, _TO_THE_KEY = 3, 4

Explanation = tuple[str, ...]
"""What a store would have to do to give a wrong reply. `diagnose/explanations.py` lists the kinds."""


class Signature(Struct, frozen=True, omit_defaults=True):
    symptom: tuple[str, ...] = ()
    """The call at fault, the kind of its reply, and what was wrong in the reply."""
    needs: tuple[str, ...] = ()
    """The calls, options, items and values that could be neither left out nor made plain."""
    area: str = ""
    """The symptom, roughly."""
    awkward: tuple[str, ...] = ()
    """Those of the needs that set a bug apart from others with its symptom: NUL, say, or an odd value in one field."""
    odd_fields: tuple[str, ...] = ()
    """The fields that hold its odd values."""
    explanations: tuple[Explanation, ...] = ()
    """What the store would have to ignore or confuse to give its reply."""
    writes: tuple[str, ...] = ()
    """The calls that change the store."""
    paused: tuple[str, ...] = ()
    """The calls that were held, or that the scheduler stopped."""
    lines: tuple[str, ...] = ()
    """The source text at which they were stopped. Unlike a line's number, it outlasts most edits."""
    error: str = ""
    """The gist of the exception that the store raised."""

    @property
    def wrong(self) -> set[str]:
        """What was wrong in the reply: the names of fields, and whether items were missing or extra."""
        parts = (part.removeprefix(_IN) for part in self.symptom if _lists_differences(part))
        return {name for part in parts for name in part.split(", ")}

    @property
    def outline(self) -> set[str]:
        """The rest of the symptom."""
        return {part for part in self.symptom if not _lists_differences(part)}

    @property
    def traits(self) -> set[str]:
        """The awkward input that it needs, whatever field that is in."""
        return {one for one in self.awkward if not one.startswith(ODD)}

    @property
    def choices(self) -> set[str]:
        """The values that it needs, of those that a schema lists."""
        return {one for one in self.needs if _IS in one}

    def accounts_for(self, other: "Signature") -> bool:
        """Tells whether the two have one explanation, and the other's trace has all that this one needs for it."""
        needed = ({*some.writes, *some.odd_fields, *some.choices} for some in (self, other))
        if not set.issubset(*needed) or self.traits != other.traits:
            return False
        shared = (one for one, two in product(self.explanations, other.explanations) if _agree(one, two))
        # Any further write may be what makes an earlier one get lost.
        return any(one[0] != LOSES or self.writes == other.writes for one in shared)

    def has_the_input_of(self, other: "Signature") -> bool:
        """Tells whether the same awkward input, in the same field, gets the same kind of reply, by whichever call."""
        is_awkward_alike = self.traits == other.traits and _meet(self.odd_fields, other.odd_fields)
        return is_awkward_alike and bool(self.traits - {MANY}) and self.area == other.area

    def is_explained_like(self, other: "Signature") -> bool:
        """Tells whether two explanations begin with the same call and argument, or end in the same key."""
        for one, two in product(self.explanations, other.explanations):
            if one[0] == two[0] == CONFUSES or one[:_TO_THE_ARGUMENT] == two[:_TO_THE_ARGUMENT] or one[-1] == two[-1]:
                return True
        return False

    def is_wrong_like(self, other: "Signature") -> bool:
        """Tells whether the two replies are wrong in a common way. One that says nothing of it fits any other."""
        return not (self.wrong and other.wrong) or not self.wrong.isdisjoint(other.wrong)

    def shows_like(self, other: "Signature") -> bool:
        """Tells whether the other has this symptom."""
        return self.outline <= other.outline and self.is_wrong_like(other)

    def may_cover(self, other: "Signature") -> bool:
        """Tells whether the other has this symptom, and its trace has all that this one needs."""
        if other.lines and not (set(self.lines) <= set(other.lines) and set(self.paused) <= set(other.paused)):
            return False
        return self.shows_like(other) and set(self.needs) <= set(other.needs)

    def covers(self, other: "Signature") -> bool:
        """As `may_cover`, but the other needs no awkward input of its own, and no hold where this needs none."""
        has_a_new_hold = bool(other.paused and not self.paused)
        return self.may_cover(other) and other.traits <= {*self.needs, *self.awkward} and not has_a_new_hold

    def shared_with(self, other: "Signature") -> "Signature":
        wrong = ", ".join(sorted(self.wrong & other.wrong))
        symptom = self.outline & other.outline | ({_IN + wrong} if wrong else set())
        needs, paused = {*self.needs} & {*other.needs}, {*self.paused, *other.paused}
        return Signature(tuple(sorted(symptom)), tuple(sorted(needs)), self.area, paused=tuple(sorted(paused)))


NOT_DETERMINISTIC = Signature(("a wrong reply that does not repeat",), area="not deterministic")


class Variant(Struct, frozen=True):
    """One way in which a bug shows."""

    rule: str
    """Its id."""
    signature: Signature
    config: Json
    steps: tuple[Step, ...]

    @property
    def trace(self) -> Trace:
        return Trace(self.config, self.steps)

    def covers(self, other: "Variant") -> bool:
        return self.rule == other.rule and self.signature.covers(other.signature)

    def has_the_cause_of(self, other: "Variant") -> bool:
        return self.signature.accounts_for(other.signature) or other.signature.accounts_for(self.signature)

    def resembles(self, other: "Variant") -> bool:
        """Tells whether the two are likely to have one cause, to judge by their signatures alone."""
        one, two, is_one_rule = self.signature, other.signature, self.rule == other.rule
        if self.covers(other) or other.covers(self) or (one.error and one.error == two.error):
            return True
        if IN_A_RACE in one.symptom or IN_A_RACE in two.symptom:
            return _is_one_race(self, other) or _is_one_race(other, self)
        if self.has_the_cause_of(other):
            return True
        if not is_one_rule:
            return _meet(one.traits - {MANY}, two.traits) and _meet(one.odd_fields, two.odd_fields)
        if one.awkward and two.awkward:
            confusions = (some for some in one.explanations if some[0] == CONFUSES)
            return _meet(one.awkward, two.awkward) or _meet(confusions, two.explanations)
        # A call that makes its own data reports the same fault in a reply of another shape.
        is_alike = (len(self.steps) == 1) != (len(other.steps) == 1) and _meet(one.wrong, two.wrong)
        return not (one.awkward or two.awkward) and (one.area == two.area or is_alike or one.is_explained_like(two))


def _agree(first: Explanation, second: Explanation) -> bool:
    """Tells whether they are the same, or one names a part of the value whose key the other names."""
    shared = max(_TO_THE_KEY, min(len(first), len(second)))
    return first[:shared] == second[:shared]


def _is_one_race(first: Variant, second: Variant) -> bool:
    """Tells whether the second races the same call as the first, or at the same line."""
    one, two = first.signature, second.signature
    if BY_TIMING in two.symptom:
        calls = (step.call for step in second.steps if step.client)
        return _meet(one.paused or (one.needs if BY_TIMING in one.symptom else ()), calls)
    # A hold can stage races that break several rules, and a moved pause point stands for the hold of one rule.
    is_of_another_rule = first.rule != second.rule and all(map(_is_staged, (first, second)))
    return _meet(one.lines, two.lines) or (_meet(one.paused, two.paused) and not is_of_another_rule)


def _is_staged(variant: Variant) -> bool:
    return any(step.as_hold or step.args.get("hold") for step in variant.steps)


def _lists_differences(part: str) -> bool:
    return part.startswith(_IN) and part != IN_A_RACE


def _meet(first: Iterable[object], second: Iterable[object]) -> bool:
    return not set(first).isdisjoint(second)
