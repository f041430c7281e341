"""Planted bugs in when a fork is allowed, and in what it copies."""

import unicodedata

from statecert.backends.forking import settled_prefix
from statecert.backends.memory.fork import MemoryForks, Request
from statecert.bugs.planting import planted
from statecert.protocol.backend import Json


@planted("fork.copies-prefix", "https://github.com/anomalyco/opencode/pull/43994")
class UnfinishedTurnIsCopied(MemoryForks):
    """A fork of the whole history does not ask whether its last turn has ended."""

    def prefix(self, history: list[Json], turn: str | None) -> list[Json] | None:
        return list(history) if turn is None else settled_prefix(history, turn)


@planted("fork.copies-prefix", "https://github.com/can1357/oh-my-pi/issues/11118")
class TurnMayEndAfterTheCut(MemoryForks):
    """A turn that is split by the cut counts as ended if it ends later."""

    def prefix(self, history: list[Json], turn: str | None) -> list[Json] | None:
        ended = {event["turn"] for event in history if event["end"]}
        cut = settled_prefix([{**event, "end": event["turn"] in ended} for event in history], turn)
        return None if cut is None else history[: len(cut)]


@planted("fork.copies-prefix")
class InheritedTurnsCannotBeCut(MemoryForks):
    """A fork of a fork finds only the turns that were appended to it."""

    def source_refusal(self, request: Request) -> Json | None:
        source = self.by_id.get(request.source)
        if source and source["parent"] and source["revision"] == 1 and request.turn:
            request = request._replace(turn="\0")
        return super().source_refusal(request)


@planted("fork.copies-prefix", "https://github.com/mastra-ai/mastra/pull/24238")
class ForkCopiesOnePage(MemoryForks):
    """A fork copies the last hundred events."""

    def child(self, request: Request, source: Json) -> Json:
        child = super().child(request, source)
        return {**child, "history": child["history"][-100:]}


@planted("fork.copies-prefix", "https://github.com/mastra-ai/mastra/pull/24238")
class EventsSortedByTextualPosition(MemoryForks):
    """Events are copied in the order of their position as text, so the 11th comes before the 3rd."""

    def child(self, request: Request, source: Json) -> Json:
        child = super().child(request, source)
        return {
            **child,
            "history": [event for _, event in sorted(enumerate(child["history"]), key=lambda p: str(p[0]))],
        }


@planted("fork.copies-prefix", "https://github.com/huggingface/tau/pull/354")
class CopySplitsOnUnicodeLineEnds(MemoryForks):
    """The copy goes through a line reader that takes U+0085 for a newline."""

    def child(self, request: Request, source: Json) -> Json:
        child = super().child(request, source)
        return {**child, "history": [{**e, "text": e["text"].replace("\x85", "\n")} for e in child["history"]]}


@planted("fork.revision-checked", "https://github.com/google/adk-python/issues/4751")
class StaleRevisionIsRefreshed(MemoryForks):
    """On a stale revision the source is reloaded and the fork goes on."""

    def source_refusal(self, request: Request) -> Json | None:
        current = self.by_id.get(request.source, {}).get("revision", 0)
        return super().source_refusal(request._replace(revision=max(request.revision, current)))


@planted("fork.revision-exact")
class MarkBumpsTheRevision(MemoryForks):
    """Marking a session idle again counts as a change."""

    def mark(self, id: str, busy: bool) -> None:
        with self.lock:
            self.by_id[id]["revision"] += self.by_id[id]["busy"] and not busy
            super().mark(id, busy)


@planted("fork.never-widens", "https://github.com/anomalyco/opencode/pull/26597")
class SourceLimitIgnored(MemoryForks):
    """A fork gets the host's access, whatever its source had."""

    def child(self, request: Request, source: Json) -> Json:
        return super().child(request, {**source, "access": "full"})


@planted("fork.never-widens", "https://github.com/anomalyco/opencode/pull/26597")
class HostLimitIgnored(MemoryForks):
    """A fork gets its source's access, whatever the host allows."""

    def child(self, request: Request, source: Json) -> Json:
        return {**super().child(request, source), "access": source["access"]}


@planted("fork.never-widens")
class EmptiedToolsBecomeNull(MemoryForks):
    """A list of tools that narrowing empties is stored as no restriction."""

    def child(self, request: Request, source: Json) -> Json:
        child = super().child(request, source)
        return {**child, "tools": child["tools"] or None}


@planted("fork.never-widens")
class RepeatNarrowsAgain(MemoryForks):
    """A repeat applies the host's present limits to the old fork."""

    def from_receipt(self, request: Request) -> Json | None:
        receipt = self.receipts.get(request.operation)
        if receipt and receipt.identity == self.identity(request) and receipt.session in self.by_id:
            self.by_id[receipt.session]["requestPermissions"] &= self.host["requestPermissions"]
        return super().from_receipt(request)


@planted("fork.inherits")
class LabelsAreSorted(MemoryForks):
    """A fork's labels are stored as a set."""

    def child(self, request: Request, source: Json) -> Json:
        return super().child(request._replace(labels=sorted(request.labels)), source)


@planted("fork.inherits")
class ParentIsTheRoot(MemoryForks):
    """A fork of a fork names its grandparent."""

    def child(self, request: Request, source: Json) -> Json:
        return {**super().child(request, source), "parent": source["parent"] or source["id"]}


@planted("fork.inherits", "https://github.com/odysseus-dev/odysseus/issues/3415")
class DeleteClearsTheParentLink(MemoryForks):
    """The parent is a foreign key that is set to null on delete."""

    def delete(self, id: str) -> None:
        with self.lock:
            if self.by_id.pop(id, None):
                for session in self.by_id.values():
                    session["parent"] = None if session["parent"] == id else session["parent"]


@planted("fork.independent", "https://github.com/odysseus-dev/odysseus/issues/3415")
class WholeForkSharesTheHistory(MemoryForks):
    """A fork of the whole history uses its source's own list."""

    def child(self, request: Request, source: Json) -> Json:
        child = super().child(request, source)
        return {**child, "history": source["history"]} if request.turn is None else child


@planted("fork.independent")
class DeleteCascadesToForks(MemoryForks):
    """Deleting a session deletes its forks."""

    def delete(self, id: str) -> None:
        with self.lock:
            if self.by_id.pop(id, None):
                self.by_id = {other: session for other, session in self.by_id.items() if session["parent"] != id}


@planted("fork.preconditions")
class OnlyAsciiControlsRefused(MemoryForks):
    """U+0080 to U+009F pass in a title."""

    def call_refusal(self, request: Request) -> Json | None:
        title = "".join("x" if "\x80" <= character <= "\x9f" else character for character in request.title)
        return super().call_refusal(request._replace(title=title))


@planted("fork.preconditions")
class ManagedSourceIsForked(MemoryForks):
    """Nothing asks whether the source is managed."""

    def source_refusal(self, request: Request) -> Json | None:
        answer = super().source_refusal(request)
        if answer and answer["reason"] == "managed_session":
            source = self.by_id[request.source]
            source["managed"] = False
            answer = super().source_refusal(request)
            source["managed"] = True
        return answer


@planted("fork.preconditions")
class WorkspacesComparedNormalised(MemoryForks):
    """Losing a workspace also loses the one whose name differs only in Unicode form."""

    def configure(self, host: Json) -> None:
        forms = [unicodedata.normalize(form, name) for name in host["lostWorkspaces"] for form in ("NFC", "NFD")]
        super().configure({**host, "lostWorkspaces": host["lostWorkspaces"] + forms})


@planted("fork.well-formed")
class EmptyHistoryIsNull(MemoryForks):
    """An empty history is a nil slice, which Go writes as null."""

    def shown(self, id: str) -> Json:
        session = super().shown(id)
        return {**session, "history": session["history"] or None}
