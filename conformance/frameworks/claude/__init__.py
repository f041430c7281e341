"""The suite of the Claude Agent SDK."""

from statecert.frameworks.interfaces import Framework, StoreInterface

SESSION = StoreInterface(
    suite="claude-session",
    framework=Framework(distribution="claude-agent-sdk", oldest="0.2", module="claude_agent_sdk"),
    name="SessionStore",
    methods=("append", "load"),
    calls_module=f"{__name__}.session_calls",
    references=(f"{__name__}.reference:Sessions", "claude_agent_sdk:InMemorySessionStore"),
    has_common_names=True,
)
