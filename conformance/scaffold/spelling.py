"""What the spellers of all languages share."""

from abc import ABC, abstractmethod
from typing import ClassVar

from statecert.scaffold.shapes import Choice, ListOf, MapOf, Record, Scalar, Shape, Tagged, Union
from statecert.scaffold.text import Names


class Speller(ABC):
    """Writes types in one language, and gathers the declarations that they need, each after those that it uses."""

    scalars: ClassVar[dict[str, str]]
    list_of: ClassVar[str]
    map_of: ClassVar[str]
    wire_calls: ClassVar[dict[str, str]]
    """How a store reaches `pause`, `keep` and `kept`."""

    def __init__(self, type_names: Names) -> None:
        self.type_names = type_names
        self.declarations: dict[str, str] = {}

    def type(self, shape: Shape) -> str:
        match shape:
            case Scalar(kind):
                return self.scalars[kind]
            case ListOf(item):
                return self.list_of.format(self.type(item))
            case MapOf(value):
                return self.map_of.format(self.type(value))
            case Union():
                return self.union(shape)
        if inline := self.inline(shape):
            return inline
        if shape.name not in self.declarations:
            self.declarations[shape.name] = self._declaration(shape)
        return shape.name

    def _declaration(self, shape: Choice | Record | Tagged) -> str:
        if isinstance(shape, Choice):
            return self.choice(shape)
        return self.record(shape) if isinstance(shape, Record) else self.tagged(shape)

    def inline(self, shape: Choice | Record | Tagged) -> str | None:
        """Returns the type if it is to have no declaration, and otherwise None."""
        return None

    def union(self, union: Union) -> str:
        return " | ".join(dict.fromkeys(map(self.type, union.options)))

    @abstractmethod
    def choice(self, choice: Choice) -> str: ...

    @abstractmethod
    def record(self, record: Record) -> str: ...

    @abstractmethod
    def tagged(self, tagged: Tagged) -> str: ...

    @abstractmethod
    def method_names(self, suite: str, calls: list[str]) -> list[str]:
        """Returns the names of the store's methods that answer these calls."""
