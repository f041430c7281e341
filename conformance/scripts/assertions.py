"""Finds assertions that tell a script's run on a faulty store from its runs on a correct one."""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from statecert.scripts.outline import Check
from statecert.scripts.running import Notes
from statecert.scripts.values import LONG, Node, Part, is_same, snapshot, with_comprehensions

Path = tuple[tuple[bool, Any], ...]
"""Each step is a field's name or else a key, and says which."""

_SHORT_VALUE, _SHORT_LIST, _CONTEXT, _MOST_PROJECTIONS = 60, 100, 20, 2


@dataclass(frozen=True)
class Difference:
    target: str
    """The statement after which it shows."""
    variable: str
    path: Path
    sides: tuple[Node | None, Node | None]
    """What the two stores have there. None if there is no such key."""
    check: Check

    def swap(self, own_prefix: str, target: str, objects: dict[str, Any], prefix: str) -> None:
        """Gives the place its value on the other store, to see whether the suite's reply depends on it.

        The ids in the sides begin with `own_prefix`, and those in the objects with `prefix`.
        """
        if target == self.target and self.variable in objects:
            got, wanted = (side and side.respelled(own_prefix, prefix) for side in self.sides)
            objects[self.variable] = _swapped(objects[self.variable], self.path, (got, wanted))


class Comparison:
    def __init__(self, got: Notes, wanted: Notes, again: Notes, sent: set[Any], items: str) -> None:
        """`again` is a second run on the correct store, and `sent` has the text and numbers in the script."""
        self._got, self._wanted, self._again, self._sent, self._items = got, wanted, again, sent, items
        self._target = self._variable = ""

    def differences(self, targets: Sequence[str]) -> Iterator[Difference]:
        """Yields the narrowest differences just after each of these statements."""
        for self._target in targets:
            sides = [notes.get(self._target, {}) for notes in (self._got, self._wanted, self._again)]
            for self._variable in reversed(sides[0]):
                if all(self._variable in side for side in sides):
                    got, wanted, again = (side[self._variable] for side in sides)
                    yield from self._between(self._variable, (), got, wanted, again)

    def _between(self, source: str, path: Path, got: Node, wanted: Node, again: Node) -> Iterator[Difference]:
        if is_same(got, wanted):
            return
        if got.kind != wanted.kind or got.kind == "leaf":
            checks: Iterator[Check] = self._of_values(source, got, wanted, again)
        elif got.kind == "sequence":
            checks = self._of_lists(source, got, wanted, again)
        else:
            checks = iter(())
        for check in checks:
            yield Difference(self._target, self._variable, path, (got, wanted), check)
        has_places = len(got.parts) == len(wanted.parts) and (self._items == "in order" or len(got.parts) == 1)
        if got.kind == wanted.kind and (got.kind != "sequence" or has_places):
            yield from self._between_parts(source, path, got, wanted, again)

    def _between_parts(self, source: str, path: Path, got: Node, wanted: Node, again: Node) -> Iterator[Difference]:
        has, due, due_again = ({part.key: part.node for part in node.parts} for node in (got, wanted, again))
        for key in {**due, **has}:
            inner, name = (*path, (got.kind == "object", key)), snapshot(key)
            if key in has and key in due:
                accessor = got.accessor(Part(key, "", got))
                yield from self._between(source + accessor, inner, has[key], due[key], due_again.get(key, due[key]))
            elif got.kind == "mapping" and (key in due) == (key in due_again):
                condition = f"{name} in {source}" if key in due else f"{name} not in {source}"
                # A key that the script did not send may be someone else's.
                if key not in due and key not in self._sent:
                    condition = f"sorted({source}) == {snapshot(sorted(due))}"
                sides = has.get(key), due.get(key)
                yield Difference(self._target, self._variable, inner, sides, Check(condition, (source,)))

    def _of_values(self, source: str, got: Node, wanted: Node, again: Node) -> Iterator[Check]:
        is_steady = is_same(wanted, again)
        if wanted.text in ("None", "True", "False"):
            yield Check(f"{source} is {wanted}", (source,))
        elif wanted.kind != "leaf" and (len(str(wanted)) > _SHORT_VALUE or not is_steady or got.text == "None"):
            is_missing = got.text == "None"
            if got.literals() - self._sent:  # It may be someone else's.
                return
            yield Check(f"{source} is not None" if is_missing else f"{source} != {got}", (source,), got.imports)
        elif (not is_steady or wanted.value not in self._sent) and (
            earlier := self._earlier(self._wanted, wanted, source)
        ):
            yield Check(f"{source} == {earlier}", (source, earlier))
        elif not is_steady:
            if earlier := self._earlier(self._got, got, source):
                yield Check(f"{source} != {earlier}", (source,))
        elif (
            isinstance(wanted.value, str | bytes) and len(wanted.value) > LONG and type(got.value) is type(wanted.value)
        ):
            yield _of_long_texts(source, got.value, wanted.value)
        else:
            yield Check(f"{source} == {wanted}", (source,), tuple(wanted.all_imports()))

    def _earlier(self, notes: Notes, value: Node, source: str) -> str | None:
        """Returns an expression that had this time or id before, and by choice in a field of the same name."""
        found = []
        for target, variables in notes.items():
            if target == self._target or len(value.text) < 8:
                break
            found += [other for other, node in variables.get(target, Node("")).walk(target) if is_same(node, value)]
        return min(found, key=lambda other: other[-6:] != source[-6:], default=None)

    def _of_lists(self, source: str, got: Node, wanted: Node, again: Node) -> Iterator[Check]:
        if len(got.parts) == len(wanted.parts) == 1:
            return
        if not wanted.parts:
            yield Check(f"{source} == []" if got.text == "[" else f"not {source}", (source,))
        elif self._items != "some":
            yield from self._projections(source, got, wanted, again)
        if len(got.parts) != len(wanted.parts):
            yield Check(f"len({source}) == {len(wanted.parts)}", (f"len({source})",))

    def _projections(self, source: str, got: Node, wanted: Node, again: Node) -> Iterator[Check]:
        """Yields comparisons of one field of all the items. It is a field that tells the items apart."""
        rows = [[dict(part.node.walk()) for part in node.parts] for node in (got, wanted, again)]
        found = []
        for accessor, sample in rows[1][0].items():
            if sample.kind == "leaf" and all(accessor in row for side in rows for row in side):
                has, due, due_again = ([row[accessor] for row in side] for side in rows)
                is_ours = not accessor or all(node.value is not None and node.value in self._sent for node in due + has)
                is_telling = len({*has, *due}) > 1 or (len(due) == 1 and isinstance(sample.value, str))
                if is_ours and is_telling and due == due_again and has != due:
                    found.append((accessor, has, due))
        found.sort(key=lambda one: (-len({*one[1], *one[2]}), len(str(one[2]))))
        checks = (self._projection(source, got.text == "[", *one) for one in found)
        yield from itertools.islice(filter(None, checks), _MOST_PROJECTIONS)

    def _projection(
        self, source: str, is_a_list: bool, accessor: str, has: list[Node], due: list[Node]
    ) -> Check | None:
        """Returns a comparison, which demands an order only if that is what is wrong, or is right already."""
        items = f"one{accessor} for one in {source}"
        subject = f"[{items}]" if accessor else source if is_a_list else f"list({source})"
        is_permuted = sorted(map(str, has)) == sorted(map(str, due))
        keeps_order = [one for one in has if one in due] == [one for one in due if one in has]
        if len(due) > 1 and not (self._items == "in order" and (is_permuted or keeps_order)):
            if is_permuted or {type(node.value) for node in due} not in ({str}, {int}):
                return None
            subject, due = f"sorted({items if accessor else source})", sorted(due, key=lambda node: node.value)
        listed = with_comprehensions(Node("[", "sequence", tuple(Part(0, "", node) for node in due), "]"))
        check = Check(f"{subject} == {listed}", (subject,), tuple(listed.all_imports()))
        return check if len(str(listed)) <= _SHORT_LIST else None


def _of_long_texts(source: str, got: Any, wanted: Any) -> Check:
    """Returns a check of just the place where they part."""
    at = next((at for at, pair in enumerate(zip(got, wanted, strict=False)) if pair[0] != pair[1]), None)
    if at is None:
        return Check(f"len({source}) == {len(wanted)}", (f"len({source})",))
    start, end = max(at - _CONTEXT, 0), at + _CONTEXT
    return Check(f"{source}[{start}:{end}] == {snapshot(wanted[start:end])}", (f"{source}[{start}:{end}]",))


def _swapped(value: Any, path: Path, sides: tuple[Node | None, Node | None]) -> Any:
    """Returns the value with the other side at the path. What can be changed in place is."""
    if not path:
        return _rebuilt(next(side for side in reversed(sides) if side and not is_same(side, snapshot(value))))
    (is_field, key), rest = path[0], path[1:]
    if None in sides and not rest:
        if key in value:
            del value[key]
        else:
            value[key] = _rebuilt(next(filter(None, sides)))
        return value
    old = getattr(value, key) if is_field else value[key]
    if (inner := _swapped(old, rest, sides)) is old:
        return value
    if hasattr(value, "ListFields") and is_field:
        value.ClearField(key)
        value.MergeFrom(type(value)(**{key: inner}))
        return value
    if isinstance(value, tuple):
        return value._replace(**{key: inner}) if is_field else (*value[:key], inner, *value[key + 1 :])  # type: ignore[attr-defined]
    if is_field:
        object.__setattr__(value, key, inner)
    else:
        value[key] = inner
    return value


def _rebuilt(node: Node) -> Any:
    if node.value is not None:
        return node.value
    names: dict[str, Any] = {}
    exec("\n".join(node.all_imports()), names)
    return eval(str(node), names)
