"""Snapshots of Python values, which can be compared, sent to another process and written as source."""

import dataclasses
import enum
import inspect
import sys
from collections import deque
from collections.abc import Callable, Iterator, Mapping, Sequence, Set
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import date
from functools import cache, lru_cache
from itertools import takewhile
from keyword import iskeyword
from typing import Any, Literal

LONG = 80
"""Text and bytes of more than this are written as an expression, if they repeat themselves."""
_LONGEST_BYTES, _LONGEST_PERIOD, _DEEPEST = 2000, 300, 150
_BRIEF = 180
_CUTS = ((_DEEPEST, 1000), (5, 6), (4, 4), (3, 3), (3, 1), (2, 3))
"""How deep, and how many parts of each."""

Kind = Literal["leaf", "sequence", "mapping", "object"]
Origin = Literal["given", "optional", "default", "generated"]
"""Of a field. One is generated if each new object has another value there, such as an id or a time."""


@dataclass(frozen=True)
class Part:
    key: Any
    """An index, a mapping's key or a field's name."""
    label: str
    """What stands before it in source, as in `name=`."""
    node: "Node"
    origin: Origin = "given"


@dataclass(frozen=True)
class Node:
    text: str
    """All of a leaf's source, or what stands before the parts."""
    kind: Kind = "leaf"
    parts: tuple[Part, ...] = ()
    closing: str = ""
    imports: tuple[str, ...] = ()
    value: Any = None
    """Of text, bytes and numbers."""

    def __str__(self) -> str:
        shown = ", ".join(f"{part.label}{part.node}" for part in self.parts if part.origin != "default")
        return f"{self.text}{shown}{self.closing}"

    def accessor(self, part: Part) -> str:
        return f".{part.key}" if self.kind == "object" else f"[{snapshot(part.key)}]"

    def walk(self, source: str = "") -> Iterator[tuple[str, "Node"]]:
        """Yields itself and all that is inside it, each with the expression that reaches it from `source`."""
        yield source, self
        for part in self.parts:
            yield from part.node.walk(source + self.accessor(part))

    def without(self, is_unwanted: Callable[[Part], bool]) -> "Node":
        kept = (replace(part, node=part.node.without(is_unwanted)) for part in self.parts if not is_unwanted(part))
        return replace(self, parts=tuple(kept))

    def renamed(self, variables: Mapping[str, str]) -> "Node":
        parts = tuple(replace(part, node=part.node.renamed(variables)) for part in self.parts)
        return replace(self, text=variables.get(self.text, self.text), parts=parts)

    def respelled(self, old: str, new: str) -> "Node":
        """Returns it with one piece of text in place of another, in every string."""
        if isinstance(self.value, str):
            return snapshot(self.value.replace(old, new))
        return replace(self, parts=tuple(replace(part, node=part.node.respelled(old, new)) for part in self.parts))

    def literals(self) -> set[Any]:
        """Returns its keys, text and numbers."""
        keys = {part.key for part in self.parts if self.kind == "mapping"}
        return keys.union(
            {self.value} - {None}, *(part.node.literals() for part in self.parts if part.origin != "default")
        )

    def all_imports(self) -> set[str]:
        return set(self.imports).union(*(part.node.all_imports() for part in self.parts if part.origin != "default"))


def snapshot(
    value: Any, name_of: Callable[[Any], str | None] = lambda value: None, around: tuple[int, ...] = ()
) -> Node:
    """Returns the value as it is now. `name_of` gives an expression for any part of it that a script already has."""

    def inside(item: Any) -> Node:
        return snapshot(item, name_of, (*around, id(value)))

    if known := name_of(value):
        return Node(known)
    if len(around) > _DEEPEST or id(value) in around:
        return Node("...")
    if leaf := _leaf(value):
        return leaf
    if isinstance(value, Mapping):
        parts = tuple(Part(_plain_key(key), f"{inside(key)}: ", inside(item)) for key, item in value.items())
        return Node("{", "mapping", parts, "}")
    if isinstance(value, Sequence | Set) and not hasattr(value, "_fields"):
        items = sorted(value, key=repr) if isinstance(value, Set) else value
        return _sequence(value, [inside(item) for item in items])
    if hasattr(value, "ListFields"):
        fields = list(_protobuf_fields(value, inside))
    else:
        fields = [_field(value, name, inside(item), origin) for name, item, origin in _fields(value)]
    kind = named(type(value))
    return Node(f"{kind}(", "object", tuple(fields), ")", kind.imports)


def named(thing: Any) -> Node:
    """Returns the name of a class or a function, with its shortest import."""
    module, name = getattr(thing, "__module__", None) or "builtins", thing.__qualname__.partition("[")[0]
    if module == "builtins":
        return Node(name)
    top, packages = name.partition(".")[0], module.split(".")
    homes = [".".join(packages[:count]) for count in range(1, len(packages) + 1)]
    # Generated code, such as protobuf's, may name a module that does not exist.
    homes += [] if module in sys.modules else sorted((one for one in sys.modules if one.endswith(module)), key=len)
    homes = [parent for one in homes for parent in (one.rpartition(".")[0], one)]
    home = next((one for one in homes if getattr(sys.modules.get(one), "__dict__", {}).get(top) is thing), module)
    return Node(name, imports=(f"from {home} import {top}",))


def is_same(one: Node, other: Node) -> bool:
    """Tells whether two values are equal. A list equals a tuple, and only an object's fields count."""
    if one.kind != other.kind or len(one.parts) != len(other.parts):
        return False
    if one.kind == "leaf":
        return bool(one.value == other.value) if one.value is not None else one.text == other.text
    others = {part.key: part.node for part in other.parts}
    return all(part.key in others and is_same(part.node, others[part.key]) for part in one.parts)


def folded(nodes: Sequence[Node]) -> Node | None:
    """Returns one expression in `n` that gives each of the nodes in turn, if there is a simple one."""
    first = nodes[0]
    if all(node == first for node in nodes):
        return first
    if first.kind != "leaf":
        shapes = {(node.text, *(part.label for part in node.parts)) for node in nodes}
        if len(shapes) > 1:
            return None
        columns = [folded([node.parts[at].node for node in nodes]) for at in range(len(first.parts))]
        parts = [replace(part, node=column) for part, column in zip(first.parts, columns, strict=True) if column]
        return replace(first, parts=tuple(parts)) if len(parts) == len(columns) else None
    if type(first.value) is int and all(node.value == first.value + n for n, node in enumerate(nodes)):
        return Node(f"{first.value} + n" if first.value else "n")
    if all(node == nodes[n % 2] for n, node in enumerate(nodes)):
        return Node(f"({first}, {nodes[1]})[n % 2]")
    texts = [node.value for node in nodes]
    return _counting(texts) if all(isinstance(text, str) and len(text) <= LONG for text in texts) else None


def _counting(texts: Sequence[str]) -> Node | None:
    """Returns an f-string, if the texts differ only in one number that rises evenly, as ids and times may."""
    before = _shared_start(texts)
    after = _shared_start([one[len(before) :][::-1] for one in texts])[::-1]
    middles = [one[len(before) : len(one) - len(after)] for one in texts]
    for base, form in ((10, ""), (10, f"0{len(middles[0])}"), (16, f"0{len(middles[0])}x")):
        with suppress(ValueError):
            start, step = int(middles[0], base), int(middles[1], base) - int(middles[0], base)
            if all(one == format(start + step * n, form) for n, one in enumerate(middles)):
                counter = f"{start} + " * bool(start) + f"{step} * " * (step != 1) + "n" + f":{form}" * bool(form)
                return Node(f"f{braces_doubled(quoted(before)[:-1])}{{{counter}}}{braces_doubled(quoted(after)[1:])}")
    return None


def _shared_start(texts: Sequence[str]) -> str:
    return "".join(column[0] for column in takewhile(lambda column: len(set(column)) == 1, zip(*texts, strict=False)))


def with_comprehensions(node: Node) -> Node:
    """Returns it with a comprehension for each long list whose items follow a pattern."""
    items = [part.node for part in node.parts]
    if node.text == "[" and len(items) > 4 and len(str(node)) > LONG and (item := folded(items)):
        is_constant = item == items[0] and item.kind == "leaf"
        text = f"[{item}] * {len(items)}" if is_constant else f"[{item} for n in range({len(items)})]"
        return Node(text, imports=tuple(item.all_imports()))
    return replace(node, parts=tuple(replace(part, node=with_comprehensions(part.node)) for part in node.parts))


def brief(node: Node) -> str:
    """Returns its source without times, and if that is long, with `...` for the later fields and the deeper parts."""
    node = node.without(
        lambda part: part.origin == "generated" or (isinstance(part.key, str) and part.key.endswith("_at"))
    )

    def cut(node: Node, depth: int, most: int) -> Node:
        shown = [part for part in node.parts if part.origin != "default"]
        limit = 0 if depth == 0 else len(shown) if all(one.node.kind == "leaf" for one in shown) else most
        parts = [replace(part, node=cut(part.node, depth - 1, most)) for part in shown[:limit]]
        return replace(node, parts=(*parts, *[Part(0, "", Node("..."))] * (len(shown) > limit)))

    texts = (str(with_comprehensions(cut(node, depth, most))) for depth, most in _CUTS)
    return next((text for text in texts if len(text) <= _BRIEF), str(cut(node, 1, 3)))


def braces_doubled(text: str) -> str:
    return text.replace("{", "{{").replace("}", "}}")


def quoted(text: str | bytes) -> str:
    """Returns a literal in ASCII, so that texts which only look alike can be told apart."""
    if isinstance(text, bytes):
        return "b" + quoted(text.decode("latin-1"))
    return '"' + text.encode("unicode_escape").decode().replace('"', '\\"') + '"'


def _leaf(value: Any) -> Node | None:
    if isinstance(value, enum.Enum):
        kind = named(type(value))
        return Node(f"{kind}.{value.name}" if value.name.isidentifier() else repr(value), imports=kind.imports)
    if value is None or isinstance(value, bool):
        return Node(repr(value))
    if isinstance(value, int | float):
        is_finite = value - value == 0
        return Node(repr(value), value=value) if is_finite else Node(f'float("{value}")')
    if isinstance(value, str | bytes):
        return _text(str(value) if isinstance(value, str) else bytes(value))
    if isinstance(value, date):
        kind = named(type(value))
        return Node(f'{kind}.fromisoformat("{value.isoformat()}")', imports=kind.imports)
    if isinstance(value, BaseException):
        kind = named(type(value))
        return Node(f"{kind}({', '.join(str(snapshot(one)) for one in value.args)})", imports=kind.imports)
    if inspect.isroutine(value) or isinstance(value, type):
        return named(value)
    if type(value).__module__ in ("decimal", "uuid", "pathlib", "fractions"):
        kind = named(type(value))
        return Node(f"{kind}({quoted(str(value))})", imports=kind.imports)
    return None


@lru_cache(maxsize=256, typed=True)
def _text(value: Any) -> Node:
    if len(value) > LONG:
        middle = len(value) // 2
        for period in range(1, min(_LONGEST_PERIOD, len(value) // 4) + 1):
            if value[middle - period : middle] * 2 == value[middle : middle + 2 * period]:
                source = _repeated(value, middle, period)
                if len(source) < len(value) * 0.8:
                    return Node(source, value=value)
    if isinstance(value, bytes) and len(value) > _LONGEST_BYTES:
        # Other bytes of that length stand in for these. Running the script shows whether they will do.
        return Node(f"Random(0).randbytes({len(value)})", imports=("from random import Random",), value=value)
    return Node(quoted(value), value=value)


def _repeated(value: Any, middle: int, period: int) -> str:
    start = middle
    while start and value[start - 1] == value[start - 1 + period]:
        start -= 1
    unit, times = value[start : start + period], 1
    while value.startswith(unit, start + times * period):
        times += 1
    before, after = value[:start], value[start + times * period :]
    run = f"{'bytes(range(256))' if unit == bytes(range(256)) else quoted(unit)} * {times}"
    return " + ".join([*[quoted(before)] * bool(before), run, *[quoted(after)] * bool(after)])


def _sequence(value: Any, items: list[Node]) -> Node:
    parts = tuple(Part(at, "", item) for at, item in enumerate(items))
    if not isinstance(value, tuple | deque | Set):
        return Node("[", "sequence", parts, "]")
    if isinstance(value, tuple):
        return Node("(", "sequence", parts, ",)" if len(items) == 1 else ")")
    kind = named(type(value))
    return Node(f"{kind}([", "sequence", parts, "])", kind.imports)


def _plain_key(key: Any) -> Any:
    return key if type(key) in (str, int) else repr(key)


def _protobuf_fields(message: Any, inside: Callable[[Any], Node]) -> Iterator[Part]:
    present = {field.name for field, _ in message.ListFields()}
    for field in message.DESCRIPTOR.fields:
        item, kind = getattr(message, field.name), named(type(message))
        if field.enum_type and isinstance(item, int) and not field.enum_type.containing_type:
            name, home = field.enum_type.name, kind.imports[0].partition(" import ")[0]
            node = Node(f"{name}.{field.enum_type.values_by_number[item].name}", imports=(f"{home} import {name}",))
        elif field.name not in present and hasattr(item, "ListFields") and not isinstance(item, Mapping):
            node = Node(f"{named(type(item))}()", imports=named(type(item)).imports)
        else:
            node = inside(item)
        yield Part(field.name, f"{field.name}=", node, "optional" if field.name in present else "default")


def _field(owner: Any, name: str, node: Node, origin: Origin) -> Part:
    """Returns the field as an argument. A pydantic model may take it only by its alias."""
    config, field = getattr(owner, "model_config", {}), getattr(type(owner), "model_fields", {}).get(name)
    takes_names = config.get("populate_by_name") or config.get("validate_by_name")
    keyword = name if takes_names or not field else field.alias or name
    if keyword.isidentifier() and not iskeyword(keyword):
        return Part(name, f"{keyword}=", node, origin)
    return Part(name, "", Node(f"**{{{quoted(keyword)}: {node}}}", imports=tuple(node.all_imports())), origin)


def _fields(value: Any) -> Iterator[tuple[str, Any, Origin]]:
    """Yields the arguments that would make the object again."""
    kind: Any = type(value)
    if hasattr(kind, "model_fields"):
        blank, other = _blanks(kind)
        for name, item in value:
            is_generated = isinstance(blank.get(name), str | float | date) and blank[name] != other[name]
            is_default = name in blank and type(item) is type(blank[name]) and item == blank[name]
            yield (
                name,
                item,
                "generated" if is_generated else "default" if is_default else "optional" if name in blank else "given",
            )
        return
    for name, default in _parameters(kind).items():
        if hasattr(value, name) or hasattr(value, f"_{name}"):
            item = getattr(value, name if hasattr(value, name) else f"_{name}")
            yield name, item, "default" if type(item) is type(default) and item == default else "given"


@cache
def _blanks(model: Any) -> tuple[dict[str, Any], ...]:
    """Returns the fields of two new instances of a pydantic model."""
    try:
        return tuple(dict(vars(model.model_construct())) for _ in range(2))
    except Exception:  # Its `model_post_init` may need the required fields.
        defaults = {name: field.default for name, field in model.model_fields.items()}
        return defaults, defaults


@cache
def _parameters(kind: type) -> dict[str, Any]:
    if dataclasses.is_dataclass(kind):
        return {field.name: field.default for field in dataclasses.fields(kind) if field.init}
    with suppress(ValueError, TypeError, NameError):
        return {name: parameter.default for name, parameter in inspect.signature(kind).parameters.items()}
    return {}
