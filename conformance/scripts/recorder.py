"""A proxy around a store, which writes down each call on it as a statement."""

import builtins
import functools
import inspect
import itertools
import keyword
import re
from collections.abc import AsyncIterator, Awaitable, Callable, Collection, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from datetime import date
from typing import Any

from statecert.scripts.outline import Role, Statement
from statecert.scripts.values import LONG, Node, Part, is_same, snapshot

_READ = re.compile(r"a?(get|list|load|search|find)")
_SHORTEST_ID = 8


@dataclass
class _Held:
    """An object that the script has in a variable."""

    variable: str
    value: Any
    seen: Node
    lane: int
    place: int


class Recorder:
    def __init__(
        self,
        after_call: Callable[[str, dict[str, Any], str], None] = lambda variable, objects, prefix: None,
        absent: Collection[str] = (),
    ) -> None:
        """`after_call` gets the variable of a result, all objects by variable, which it may change, and the prefix.

        The store is taken to lack the `absent` methods, each of which is given as the beginning of a call.
        """
        self._absent = absent
        self.statements: list[Statement] = []
        self.errors: dict[int, BaseException] = {}
        """By the number of the statement that raised each."""
        self.place = self.lane = 0
        self.is_on = False
        self.prefix = ""
        """What the suite's functions put before their ids."""
        self._after_call, self._numbers = after_call, itertools.count(1)
        self._held: list[_Held] = []
        self._chosen: dict[Any, tuple[str, int]] = {}
        """The ids and times that the store has chosen, each with the expression that gives it, and its lane."""
        self._sent: set[Any] = set()
        self.received: set[Any] = set()
        """The text and numbers that the store gave before it was sent them."""
        self._running = 0

    def watched(self, store: Any, variable: str) -> Any:
        return _Proxy(store, variable, self)

    def forget(self) -> None:
        """Notes that the variables so far belong to a process that has ended."""
        self._held, self._chosen = [], {}

    @contextmanager
    def round(self) -> Iterator[None]:
        """Surrounds one round of a loop. Every round gets the same variables."""
        held, chosen, first = list(self._held), dict(self._chosen), 1000 * (self.place + 1)
        numbers, self._numbers = self._numbers, itertools.count(first)
        try:
            yield
        finally:
            self._held, self._chosen, self._numbers = held, chosen, numbers

    def add(self, node: Node, role: Role, target: str = "") -> None:
        if self.is_on and not self._running:
            self.statements.append(Statement(self.place, target, node, role))

    def call(self, name: str, method: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        if not self.is_on:
            return method(*args, **kwargs)
        self._note_edits()
        parts = self._arguments(method, args, kwargs)
        number, own_name = len(self.statements), name.rpartition(".")[2]
        role: Role = "read" if _READ.match(own_name) else "call"
        node = Node(f"{name}(", "object", parts, ")")
        self.statements.append(Statement(self.place, self._variable(_name_for(own_name)), node, role))
        with self._inside(number):
            if node.text in self._absent:
                raise NotImplementedError
            result = method(*args, **kwargs)
            if isinstance(result, Iterator):
                self._mark(number, is_listing=True)
                return iter(self._finished(number, list(result)))
        if isinstance(result, AsyncIterator):
            return self._iterated(number, result)
        return self._awaited(number, result) if inspect.isawaitable(result) else self._finished(number, result)

    def assign(self, name: str, value: Any) -> None:
        node = snapshot(value)
        self.add(Node(f"{name} = {node}", imports=tuple(node.all_imports())), "call")

    async def _awaited(self, number: int, pending: Awaitable[Any]) -> Any:
        self._mark(number, is_async=True)
        with self._inside(number):
            return self._finished(number, await pending)

    async def _iterated(self, number: int, items: AsyncIterator[Any]) -> AsyncIterator[Any]:
        self._mark(number, is_async=True, is_listing=True)
        with self._inside(number):
            found = self._finished(number, [item async for item in items])
        for item in found:
            yield item

    @contextmanager
    def _inside(self, number: int) -> Iterator[None]:
        self._running += 1
        try:
            yield
        except Exception as error:
            self.errors[number] = error
            raise
        finally:
            self._running -= 1
            self._look_again()

    def _mark(self, number: int, **fields: Any) -> None:
        self.statements[number] = replace(self.statements[number], **fields)

    def _finished(self, number: int, result: Any) -> Any:
        variable = self.statements[number].target
        objects = {held.variable: held.value for held in self._held} | {variable: result}
        self._after_call(variable, objects, self.prefix)
        result = objects[variable]
        self._held.append(_Held(variable, result, snapshot(result), self.lane, self.place))
        if self.statements[number].role == "call":
            self._mark(number, result=self._held[-1].seen)
        self.received |= self._held[-1].seen.literals() - self._sent
        for source, node in self._held[-1].seen.walk(variable):
            is_distinct = isinstance(node.value, float) or len(str(node.value)) >= _SHORTEST_ID or source == variable
            if isinstance(node.value, str | float) and is_distinct and node.value not in self._sent:
                self._chosen.setdefault(node.value, (source, self.lane))
            elif _is_a_token(node):
                self._chosen.setdefault(node, (source, self.lane))
        return result

    def _arguments(self, method: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> tuple[Part, ...]:
        parameters: Any = {}
        with suppress(ValueError, TypeError, NameError):
            parameters = inspect.signature(method).parameters
        names = itertools.chain(_positional_names(method), itertools.repeat("value"))
        given = [(name, "", value) for name, value in zip(names, args, strict=False)]
        for name, value in kwargs.items():
            if not (value is None and name in parameters and parameters[name].default is None):
                given.append((name, f"{name}=", value))
        return tuple(Part(None, label, self._argument(name, value)) for name, label, value in given)

    def _argument(self, name: str, value: Any) -> Node:
        """Returns a short value, and puts any other in a variable, by which an edit or the assertion can name it."""
        node = snapshot(value, self._name_of)
        self._sent |= node.literals()
        is_short_text = isinstance(node.value, str | bytes) and len(node.value) <= LONG
        if is_short_text or not (node.parts or isinstance(node.value, str | bytes)):
            return node
        variable = self._variable(name)
        self.statements.append(Statement(self.place, variable, node, "argument"))
        self._held.append(_Held(variable, value, snapshot(value), self.lane, self.place))
        return Node(variable)

    def _name_of(self, value: Any) -> str | None:
        is_wrapped = any(isinstance(key, Node) and key.text == f"{type(value).__name__}(" for key in self._chosen)
        if isinstance(value, str | float) or is_wrapped:
            source, lane = self._chosen.get(snapshot(value) if is_wrapped else value, (None, 0))
            return source if lane in (0, self.lane) else None
        if value is None or isinstance(value, int | bytes | date | tuple):
            return None
        visible = (held for held in reversed(self._held) if held.lane in (0, self.lane))
        return next((held.variable for held in visible if held.value is value), None)

    def _variable(self, name: str) -> str:
        return f"{name.lower()}_v{next(self._numbers)}"

    def _recent(self) -> list[_Held]:
        """Returns the objects of this step, and the earlier ones that its latest statement names."""
        latest = str(self.statements[-1].node) if self.statements else ""
        return [held for held in self._held if held.place == self.place or held.variable in latest]

    def _look_again(self) -> None:
        """Takes what has changed for the store's doing, which the script need not repeat."""
        for held in self._recent():
            held.seen = snapshot(held.value)

    def _note_edits(self) -> None:
        """Writes down what the caller has changed in the objects that it gave to the store or got from it."""
        for held in self._held[-20:] if not self._running else ():
            now = snapshot(held.value)
            if held.lane in (0, self.lane):
                for edit in _edits(held.variable, held.seen, now, self._named):
                    self.add(edit, "edit")
            held.seen = now

    def _named(self, node: Node) -> Node:
        return Node(self._name_of(node.value) or node.text, imports=node.imports) if node.kind == "leaf" else node


class _Proxy:
    """Passes for the store, even to `isinstance`."""

    def __init__(self, store: Any, variable: str, recorder: Recorder) -> None:
        object.__setattr__(self, "watching", (store, variable, recorder))

    def __getattribute__(self, name: str) -> Any:
        store, variable, recorder = object.__getattribute__(self, "watching")
        found = getattr(store, name)
        if name.startswith("_") or not inspect.isroutine(found) or (name.startswith("flush") and not _buffers(store)):
            return found

        @functools.wraps(found)
        def call(*args: Any, **kwargs: Any) -> Any:
            return recorder.call(f"{variable}.{name}", found, args, kwargs)

        return call

    def __setattr__(self, name: str, value: Any) -> None:
        store, variable, recorder = object.__getattribute__(self, "watching")
        recorder.assign(f"{variable}.{name}", value)
        setattr(store, name, value)


def _edits(source: str, before: Node, after: Node, named: Callable[[Node], Node]) -> Iterator[Node]:
    """Yields the statements that turn one value into the other."""

    def statement(template: str, value: Node) -> Node:
        return Node(template.replace("VALUE", str(named(value))), imports=tuple(value.all_imports()))

    earlier = {part.key: part.node for part in before.parts}
    if before.parts and not after.parts:
        yield Node(f"{source}.clear()")
    for part in after.parts:
        inner, old = source + after.accessor(part), earlier.get(part.key)
        if old is None and after.kind == "sequence":
            yield statement(f"{source}.append(VALUE)", part.node)
        elif old is not None and old.kind == part.node.kind != "leaf":
            yield from _edits(inner, old, part.node, named)
        elif old is None or not is_same(old, part.node):
            yield statement(f"{inner} = VALUE", part.node)


def _positional_names(method: Any) -> list[str]:
    """Returns the names of a method's parameters. One that takes only `*args` has those of the method it overrides."""
    for kind in type(getattr(method, "__self__", None)).__mro__:
        with suppress(AttributeError, ValueError, TypeError, NameError):
            _, *parameters = inspect.signature(getattr(kind, method.__name__)).parameters.values()
            if all(one.kind is not one.VAR_POSITIONAL for one in parameters):
                return [one.name for one in parameters]
    return []


def _is_a_token(node: Node) -> bool:
    """Tells whether it is an object around one number or text, as a version may be."""
    return node.kind == "object" and len(node.parts) == 1 and bool(node.parts[0].node.value)


def _name_for(method: str) -> str:
    """Returns a name for a method's result: `session` for `get_session`, and `found` for `search`."""
    noun = method.rpartition("_")[2] if "_" in method else ""
    is_free = noun.isidentifier() and not keyword.iskeyword(noun) and not hasattr(builtins, noun)
    return noun if is_free else "found" if _READ.match(method) else "result"


def _buffers(store: Any) -> bool:
    """Tells whether the store has a `flush` of its own. The one that an interface's base class has does nothing."""
    methods = (getattr(store, name) for name in dir(store) if name.startswith("flush"))
    return not all(getattr(method, "__qualname__", "").startswith("Base") for method in methods)
