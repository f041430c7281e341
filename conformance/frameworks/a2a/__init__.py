"""The suite of the A2A Python SDK."""

from statecert.frameworks.interfaces import Framework, StoreInterface

TASK = StoreInterface(
    suite="a2a-task",
    framework=Framework(distribution="a2a-sdk", oldest="1.4", module="a2a"),
    name="TaskStore",
    methods=("save", "get", "list", "delete"),
    calls_module=f"{__name__}.task_calls",
    references=(f"{__name__}.reference:VersionedTasks", "a2a.server.tasks:InMemoryTaskStore"),
    has_common_names=True,
)
