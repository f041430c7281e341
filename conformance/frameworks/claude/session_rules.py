"""The rules of `claude-session`, each with its source, and what breaking it does."""

from statecert.models.rules import Harms

RULES = {
    "load": "A load must give entries that are equal to those appended, and None if there never were any "
    "(docstring of SessionStore.load).",
    "append-order": "An append must put its entries after the earlier ones, in their order "
    "(docstring of SessionStore.append).",
    "no-uuid": "An entry without a uuid must be appended even if an equal one is stored "
    "(docstring of SessionStore.append).",
    "separate-projects": "A write must change nothing under another project key (docstring of SessionKey).",
    "separate-sessions": "A write must change nothing of another session (docstring of SessionKey).",
    "separate-subpaths": "A subagent's transcript must be kept apart from the main one and from other subagents' "
    "(docstrings of SessionKey and SessionStore.delete).",
    "delete": "A deleted transcript must load as None (the SDK's conformance checks).",
    "delete-subkeys": "Deleting a main transcript must delete its subagents' too (docstring of SessionStore.delete).",
    "list-sessions": "A listing must name each session of the project once, and nothing else "
    "(docstring of SessionStore.list_sessions).",
    "mtime": "A session's mtime must be the time of its last change, in epoch milliseconds "
    "(docstring of SessionStoreListEntry).",
    "list-subkeys": "A listing of subkeys must name each subpath of the session once, and nothing else "
    "(docstring of SessionStore.list_subkeys).",
    "summaries": "Each session must have a summary that is the fold of its main transcript, and is no older than that "
    "(docstrings of SessionSummaryEntry and SessionStore.list_session_summaries).",
    "linearizable": "Overlapping appends must all land, and be folded into the summary in the order in which they did "
    "(docstrings of SessionStore.append and SessionStore.list_session_summaries).",
    "durable": "What was acknowledged must outlast a reopen or a kill (what --durable claims).",
}
STRICT_RULES = {
    "retry": "An entry that is appended again with its uuid must be stored once "
    "(the docstring of SessionStore.append says that it should be, and InMemorySessionStore stores it twice).",
}
HARMS: Harms = {
    "load": ("data loss", "A resumed session lacks some of what was said, or has it changed."),
    "append-order": ("data loss", "A resumed session lacks earlier turns, or has them out of order."),
    "no-uuid": ("data loss", "A title, a tag or a mode that is set to an earlier value is lost."),
    "separate-projects": ("data leak", "One tenant can read or change another's sessions."),
    "separate-sessions": ("data leak", "One session gets or loses another's entries."),
    "separate-subpaths": ("wrong result", "A subagent's transcript is mixed with another, or deleted with it."),
    "delete": ("data leak", "A deleted transcript can still be read."),
    "delete-subkeys": ("data leak", "Subagents' transcripts outlive their deleted session."),
    "list-sessions": ("wrong result", "A session is missing from the list, or one that does not exist is in it."),
    "mtime": ("wrong result", "Continuing the latest conversation picks another one."),
    "list-subkeys": ("data loss", "A resumed session lacks a subagent's transcript, or gets one that is not its own."),
    "summaries": ("wrong result", "A list of sessions shows a wrong or outdated title."),
    "retry": ("wrong result", "A batch that is sent again after an error is in the transcript twice."),
}
