"""The rules of `a2a-task`, each with its source, and what breaking it does."""

from statecert.models.rules import Harms

RULES = {
    "get": "A get must give the task as it was last saved, and None if it never was (docstrings of TaskStore).",
    "delete": "A deleted task must be gone (docstring of TaskStore.delete).",
    "separate-tasks": "A write must leave the owner's other tasks alone (docstrings of TaskStore).",
    "separate-owners": "An owner must neither see nor change another's tasks (the definition of OwnerResolver).",
    "same-id": "A save under the id of another owner's task may raise, but must leave that task alone "
    "(the definition of OwnerResolver).",
    "list": "A listing must have each of the owner's tasks once, and count them (ListTasks in the A2A protocol).",
    "list-filter": "A listing must have just the tasks of the context and the state that it names, whose status is no "
    "older than the time that it names (ListTasksRequest in the A2A protocol).",
    "list-order": "A listing must have the latest status first (section 3.1.4 of the A2A specification 1.0).",
    "list-pages": "The pages of a listing must keep to their size, and together have each task once "
    "(ListTasksRequest in the A2A protocol).",
    "versions": "A save from the current version must land and give a later one, which a get then gives too "
    "(docstrings of VersionedTaskStore.save and TaskVersion).",
    "stale-save": "A save from any other version than the current one must be refused, and change nothing "
    "(docstring of VersionedTaskStore.save).",
    "cancel": "Saving a task as canceled must land from any version, unless the task is absent or has ended "
    "(docstring of VersionedTaskStore.save).",
    "linearizable": "Overlapping calls must have an order that explains their results, so of two saves from one "
    "version only one may land (docstring of VersionedTaskStore; a server handles its requests at once).",
    "durable": "What was acknowledged must outlast a reopen or a kill, and a write that is cut short must land whole "
    "or not at all (what --durable claims).",
}
STRICT_RULES = {
    "versions-after-delete": "A save from a version that a task had before it was deleted must be refused, even if the "
    "task has been saved again (no docstring says so, and VersionedDatabaseTaskStore starts again at 1).",
    "cancel-safe": "A write whose asyncio task is cancelled must happen wholly or not at all (requests get cancelled).",
}
HARMS: Harms = {
    "get": ("data loss", "A task comes back without some of what was saved."),
    "delete": ("data leak", "A deleted task can still be read."),
    "separate-tasks": ("data loss", "Saving or deleting one task changes another."),
    "separate-owners": ("data leak", "One user can read or change another user's task."),
    "same-id": ("data loss", "One user's save takes over another user's task of the same id."),
    "list": ("wrong result", "A client's list of tasks is incomplete, or has tasks that are not its own."),
    "list-filter": ("wrong result", "A filtered list has the wrong tasks."),
    "list-order": ("wrong result", "The first page of tasks is not the most recent."),
    "list-pages": ("wrong result", "A client that pages through its tasks misses some, or gets some twice."),
    "versions": ("wrong result", "A replica cannot tell which state of a task is the later one."),
    "stale-save": ("data loss", "One replica overwrites what another has saved."),
    "cancel": ("wrong result", "A running task cannot be canceled, or a finished one loses its result."),
    "versions-after-delete": ("data loss", "A save from before a task was deleted overwrites its successor."),
}
