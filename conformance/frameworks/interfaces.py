"""The frameworks' storage interfaces, and how an object is known to have one. Nothing here imports a framework."""

import importlib
from importlib.metadata import PackageNotFoundError, version
from types import ModuleType

from msgspec import Struct
from packaging.version import Version

from statecert.errors import SetupError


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
        if Version(installed).release < Version(self.oldest).release:
            raise SetupError(
                f"{self.distribution} {installed} is older than any release that is supported.", self.advice
            )


class StoreInterface(Struct, frozen=True):
    suite: str
    framework: Framework
    name: str
    methods: tuple[str, ...]
    """Some interfaces are protocols, so an object is known by these and not by its class."""
    calls_module: str

    def calls(self) -> ModuleType:
        """The suite's calls as plain functions on the framework's API."""
        self.framework.check_version()
        return importlib.import_module(f"statecert.frameworks.{self.calls_module}")


_LANGGRAPH = Framework("langgraph-checkpoint", "4", "langgraph")
_ADK = Framework("google-adk", "2.5", "google.adk")
_OPENAI = Framework("openai-agents", "0.13", "agents")

INTERFACES = (
    StoreInterface(
        "langgraph-checkpoint",
        _LANGGRAPH,
        "BaseCheckpointSaver",
        ("get_tuple", "put_writes"),
        "langgraph.checkpoint_calls",
    ),
    StoreInterface("langgraph-store", _LANGGRAPH, "BaseStore", ("abatch", "list_namespaces"), "langgraph.store_calls"),
    StoreInterface("adk-session", _ADK, "BaseSessionService", ("create_session", "append_event"), "adk.session_calls"),
    StoreInterface(
        "adk-artifact", _ADK, "BaseArtifactService", ("save_artifact", "load_artifact"), "adk.artifact_calls"
    ),
    StoreInterface(
        "openai-session", _OPENAI, "Session", ("get_items", "add_items", "pop_item"), "openai.session_calls"
    ),
)


def interface_of(store: object) -> StoreInterface | None:
    return next((one for one in INTERFACES if all(hasattr(store, method) for method in one.methods)), None)


def framework_lacking(error: BaseException | None) -> Framework | None:
    """The framework whose absence made an import fail."""
    missing = error.name if isinstance(error, ModuleNotFoundError) else None
    return next((one.framework for one in INTERFACES if f"{one.framework.module}.".startswith(f"{missing}.")), None)
