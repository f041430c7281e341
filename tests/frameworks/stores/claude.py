"""The session store that the Claude Agent SDK has itself."""

from tests.frameworks.table import Store

STORES = [
    Store(
        name="InMemorySessionStore",
        target="claude_agent_sdk:InMemorySessionStore",
        package="claude-agent-sdk",
        findings={
            "claude-session.separate-projects": "Keys are joined with `/`, so the subkeys of the session `b` in the "
            "project `a` include the sessions of the project `a/b`."
        },
    )
]
