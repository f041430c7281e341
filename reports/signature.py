"""What identifies a bug: how it shows, and what a trace needs in order to show it.

One bug has many minimal traces. Its signature is what all those that were seen have in common.
"""

from msgspec import Struct


class Signature(Struct, frozen=True, omit_defaults=True):
    symptom: tuple[str, ...] = ()
    """The call at fault, the kind of its reply, and the fields that were wrong."""
    needs: tuple[str, ...] = ()
    """The calls, options, items and values that could be neither left out nor made plain."""
    area: str = ""
    """The symptom, roughly."""
    awkward: tuple[str, ...] = ()
    """Those of the needs that set a bug apart from others with its symptom: NUL, say, or an odd value in one field."""

    def covers(self, other: "Signature") -> bool:
        """Whether the other shows in the same way, and needs all that this one does."""
        return set(self.symptom) <= set(other.symptom) and set(self.needs) <= set(other.needs)

    def may_cover(self, other: "Signature") -> bool:
        """As `covers`, but it is enough that the symptoms have something in common."""
        return not set(self.symptom).isdisjoint(other.symptom) and set(self.needs) <= set(other.needs)

    def resembles(self, other: "Signature") -> bool:
        """Whether to report the two as one. This is laxer than `covers`, which alone decides what is known."""
        if self.covers(other) or other.covers(self):
            return True
        if self.awkward or other.awkward:
            return not set(self.awkward).isdisjoint(other.awkward)
        return self.area == other.area

    def shared_with(self, other: "Signature") -> "Signature":
        return Signature(
            _both(self.symptom, other.symptom),
            _both(self.needs, other.needs),
            self.area,
            _both(self.awkward, other.awkward),
        )


NOT_DETERMINISTIC = Signature(("a wrong reply that does not repeat",), area="not deterministic")


def _both(first: tuple[str, ...], second: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(item for item in first if item in second)
