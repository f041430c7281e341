"""What an agent would see of a session that breaks each rule."""

from statecert.models.rules import Harms

HARMS: Harms = {
    "history": ("data loss", "A conversation loses, changes or reorders items."),
    "limit": ("wrong result", "With a limit, the model is sent the wrong part of the conversation."),
    "zero-limit": ("wrong result", "With a limit of 0, the model is still sent the conversation."),
    "pop": ("data loss", "Undoing the last item removes the wrong one, or none."),
    "clear": ("wrong result", "A cleared session still has items."),
    "isolation": ("data leak", "One session can read or change another's conversation."),
    "branch-create": ("wrong result", "A new branch starts with the wrong items."),
    "branch-ids": ("data loss", "A new branch takes the id of another."),
    "branch-id-reuse": ("wrong result", "A new branch gets the id of a deleted one."),
    "branch-add": ("wrong result", "An item lands on the wrong branch."),
    "branch-pop": ("data loss", "Undoing an item on one branch removes it from another."),
    "branch-switch": ("wrong result", "Switching branches leads to the wrong one."),
    "branch-delete": ("data loss", "Deleting a branch removes the wrong items, or none."),
    "branch-list": ("wrong result", "A list of branches has the wrong ones, or wrong counts."),
    "empty-branch": ("data loss", "A branch vanishes while it has no items."),
    "turns": ("wrong result", "The turns of a conversation are numbered or shown wrongly."),
    "turn-search": ("wrong result", "A search finds the wrong turns."),
    "branch-from-content": ("wrong result", "A branch from a search term starts at the wrong turn."),
    "agent-memory": ("data loss", "An agent forgets part of its conversation, or remembers it wrongly."),
    "agent-result": ("wrong result", "A run gives the wrong output, raises, or runs a tool twice."),
    "unusual-ids": ("data leak", "Sessions with unusual ids share one conversation."),
    "default-limit": ("divergence", "The limit in session_settings is ignored."),
    "own-list": ("divergence", "Editing the list that get_items gave changes the stored conversation."),
}
