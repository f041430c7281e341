"""The suite of the OpenAI Agents SDK."""

from statecert.frameworks.interfaces import Framework, StoreInterface

_FRAMEWORK = Framework(distribution="openai-agents", oldest="0.13", module="agents")

SESSION = StoreInterface(
    suite="openai-session",
    framework=_FRAMEWORK,
    name="Session",
    methods=("get_items", "add_items", "pop_item"),
    calls_module=f"{__name__}.session_calls",
    workload=(f"{__name__}.turns:chat", f"{__name__}.turns:sqlite_session"),
    references=(f"{__name__}.sketches:PlainSession", "agents:SQLiteSession", f"{__name__}.sketches:branching_session"),
    sketches=f"{__name__}.sketches:conversations",
)
