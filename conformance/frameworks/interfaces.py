"""Finds the frameworks' storage interfaces, and tells which one an object has. Nothing here imports a framework.

Each is an entry point in the group `statecert.interfaces`.
"""

import importlib
import re
import sys
from functools import cache
from importlib.metadata import PackageNotFoundError, entry_points, version
from types import ModuleType

from statecert.errors import SetupError
from statecert.structs import Struct
from statecert.transports.importing import importing

GROUP = "statecert.interfaces"


class Framework(Struct, frozen=True):
    distribution: str
    oldest: str
    module: str
    """What is missing when it is not installed."""

    @property
    def advice(self) -> str:
        return f"Run: pip install --upgrade '{self.distribution}>={self.oldest}'"

    def check_version(self) -> None:
        try:
            installed = version(self.distribution)
        except PackageNotFoundError:
            raise SetupError(f"This store's suite needs {self.distribution}, which is missing.", self.advice) from None
        if _release(installed) < _release(self.oldest):
            raise SetupError(
                f"{self.distribution} {installed} is older than any release that is supported.", self.advice
            )


def _release(text: str) -> list[int]:
    """Returns the numbers that a version begins with: [2, 5] for 2.5rc1."""
    return [int(number) for number in re.split(r"[^\d.]", text)[0].split(".") if number]


class StoreInterface(Struct, frozen=True):
    suite: str
    framework: Framework
    name: str
    methods: tuple[str, ...]
    """Some interfaces are protocols, so an object is known by these and not by its class."""
    calls_module: str
    workload: tuple[str, str] | None = None
    """For `measure`, as `module:name`: a conversation on such a store, and a factory of the framework's own."""
    has_common_names: bool = False
    """Another framework's store could happen to have these methods, so its own interface is tried first."""
    references: tuple[str, ...] = ()
    """Factories of correct stores, as `module:name`. A finding's script must pass on those that can take its steps."""
    incidental: tuple[str, ...] = ()
    """How the keys and fields begin that a script leaves out of its arguments, if the fault shows without them."""
    sketches: str = ""
    """As `module:name`: a function that gives a program as small scripts on the runtime's own API."""

    def for_scripts(self) -> dict[str, object]:
        """Returns what `scripts.drafts.Interface` has."""
        return {
            "variable": re.findall("[A-Z][a-z]+", self.name)[-1].lower(),
            "programs_module": self.calls_module.removesuffix("_calls") + "_programs",
            "playing_module": f"{__package__}.playing",
            **{name: getattr(self, name) for name in ("calls_module", "references", "incidental", "sketches")},
        }

    def calls(self) -> ModuleType:
        """Returns the module that has the suite's calls, as plain functions on the framework's API."""
        return importlib.import_module(self.calls_module)


@cache
def interfaces() -> tuple[StoreInterface, ...]:
    """Returns the installed interfaces, in the order of their names."""
    found = []
    for entry in sorted(entry_points(group=GROUP), key=lambda entry: entry.name):
        what, advice = (
            f"The interface {entry.name} ({entry.value})",
            "Reinstall its package, or correct its entry point.",
        )
        with importing(what, advice):
            found.append(entry.load())
        if not isinstance(found[-1], StoreInterface):
            raise SetupError(f"{what} is a {type(found[-1]).__name__}, not a StoreInterface.", advice)
    return tuple(found)


def interface_of(store: object) -> StoreInterface | None:
    fitting = [one for one in interfaces() if all(hasattr(store, method) for method in one.methods)]
    return min(fitting, key=lambda one: one.has_common_names, default=None)


def interface_for(suite: str) -> StoreInterface | None:
    return next((one for one in interfaces() if one.suite == suite), None)


def is_for_a_framework(suite: str) -> bool:
    """Tells whether the suite tests a framework's own stores, in Python or in JavaScript."""
    return bool(interface_for(suite)) or suite.startswith("langgraphjs-")


def is_a_framework_imported() -> bool:
    return any(one.framework.module in sys.modules for one in interfaces())


def framework_lacking(error: BaseException | None) -> Framework | None:
    """Returns the framework whose absence made an import fail."""
    missing = error.name if isinstance(error, ModuleNotFoundError) else None
    return next((one.framework for one in interfaces() if f"{one.framework.module}.".startswith(f"{missing}.")), None)
