"""Planted bugs in a fork's receipt, its repeats and its commit."""

import time
from collections.abc import Hashable
from typing import Any

from statecert.backends.memory.fork import MemoryForks, Receipt, Request
from statecert.bugs.planting import planted
from statecert.protocol.backend import Json, refused


@planted("fork.idempotent", "https://github.com/apache/maka/issues/2374")
class RepeatMakesAnotherFork(MemoryForks):
    """Each repeat that could fork does so, under a fresh id."""

    def from_receipt(self, request: Request) -> Json | None:
        answer = super().from_receipt(request)
        could_fork = not (self.call_refusal(request) or self.source_refusal(request))
        return None if answer and answer["outcome"] == "forked" and could_fork else answer

    def child(self, request: Request, source: Json) -> Json:
        return {**super().child(request, source), "id": f"fork-{time.monotonic_ns()}"}


@planted("fork.idempotent")
class RepeatAnswersTheOldReply(MemoryForks):
    """A repeat shows the fork as it was made, not as it is."""

    def __init__(self, config: Json) -> None:
        super().__init__(config)
        self.replies: dict[str, Json] = {}

    def commit(self, request: Request, fault: str | None) -> Json:
        self.replies[request.operation] = super().commit(request, fault)
        return self.replies[request.operation]

    def from_receipt(self, request: Request) -> Json | None:
        answer, old = super().from_receipt(request), self.replies.get(request.operation, {})
        return old if answer and answer["outcome"] == old.get("outcome") else answer


@planted("fork.idempotent")
class TitleIsPartOfTheIdentity(MemoryForks):
    """A repeat with another title is a conflict."""

    def identity(self, request: Request) -> Hashable:
        return super().identity(request), request.title


@planted("fork.idempotent", "https://github.com/mastra-ai/mastra/pull/24238")
class OnlyTheLastThousandReceipts(MemoryForks):
    """Receipts are kept in a cache of a thousand."""

    def commit(self, request: Request, fault: str | None) -> Json:
        if len(self.receipts) == 1000:
            del self.receipts[next(iter(self.receipts))]
        return super().commit(request, fault)

    def child(self, request: Request, source: Json) -> Json:
        return {**super().child(request, source), "id": f"fork-{time.monotonic_ns()}"}


@planted("fork.receipt-always")
class ClosingCheckedBeforeTheReceipt(MemoryForks):
    """A closing host refuses a repeat."""

    def check(self, request: Request) -> Json | None:
        return refused("closed") if self.host["closing"] else super().check(request)


@planted("fork.receipt-first")
class ReceiptsGoWithTheirSource(MemoryForks):
    """A repeat needs the source to exist still."""

    def check(self, request: Request) -> Json | None:
        return super().check(request) if request.source in self.by_id else refused("session_unavailable")


@planted("fork.operation-conflict")
class RevisionIsNoPartOfTheIdentity(MemoryForks):
    """An operation repeated with another revision answers the old fork."""

    def identity(self, request: Request) -> Hashable:
        return request.source, request.turn


@planted("fork.operation-conflict")
class RefusalUsesUpTheOperation(MemoryForks):
    """An operation that met a revision conflict cannot be used with the right revision."""

    def __init__(self, config: Json) -> None:
        super().__init__(config)
        self.claims: dict[str, Hashable] = {}

    def source_refusal(self, request: Request) -> Json | None:
        if self.claims.get(request.operation, self.identity(request)) != self.identity(request):
            return refused("operation_conflict")
        answer = super().source_refusal(request)
        if answer and answer["reason"] == "revision_conflict":
            self.claims[request.operation] = self.identity(request)
        return answer


@planted("fork.operation-conflict")
class DeletionCheckedBeforeIdentity(MemoryForks):
    """Once a fork is deleted, its operation answers `fork_deleted` to any identity."""

    def from_receipt(self, request: Request) -> Json | None:
        receipt = self.receipts.get(request.operation)
        return (
            refused("fork_deleted") if receipt and receipt.session not in self.by_id else super().from_receipt(request)
        )


@planted("fork.distinct-operations")
class ForkIdComesFromTheIdentity(MemoryForks):
    """Two operations with one identity share a session."""

    def child(self, request: Request, source: Json) -> Json:
        return super().child(request._replace(operation=repr(self.identity(request))), source)


@planted("fork.distinct-operations", "https://github.com/langchain-ai/langgraph/issues/8300")
class ForkIdIsMadeSafeForAFile(MemoryForks):
    """The fork's id is its operation with `/` replaced, so two operations can share it."""

    def child(self, request: Request, source: Json) -> Json:
        return super().child(request._replace(operation=request.operation.replace("/", "_")), source)


@planted("fork.no-resurrection", "https://github.com/langchain-ai/langgraph/issues/7206")
class DeleteDropsTheReceipt(MemoryForks):
    """Deleting a fork leaves no marker, so a late repeat makes it again."""

    def delete(self, id: str) -> None:
        with self.lock:
            self.receipts = {name: receipt for name, receipt in self.receipts.items() if receipt.session != id}
            super().delete(id)


@planted("fork.commit-race", "https://github.com/langchain-ai/langgraph/pull/7207")
class CommitIgnoresADeletedTwin(MemoryForks):
    """A held fork commits if its twin's fork was deleted meanwhile."""

    def check_again(self, request: Request) -> Json | None:
        answer = super().check_again(request)
        return self.source_refusal(request) if answer and answer.get("reason") == "fork_deleted" else answer


@planted("fork.commit-race")
class CommitSkipsTheReceipt(MemoryForks):
    """A held fork does not notice that its twin committed."""

    def check_again(self, request: Request) -> Json | None:
        return self.source_refusal(request)


@planted("fork.commit-race")
class CommitChecksTheSourceFirst(MemoryForks):
    """A held fork whose twin committed is refused if the source has moved on."""

    def check_again(self, request: Request) -> Json | None:
        return self.source_refusal(request) or self.from_receipt(request)


@planted("fork.commit-race")
class CommitSkipsTheRevision(MemoryForks):
    """A held fork does not notice an append."""

    def check_again(self, request: Request) -> Json | None:
        current = self.by_id.get(request.source, {}).get("revision", 0)
        return self.from_receipt(request) or self.source_refusal(request._replace(revision=current))


@planted("fork.receipt-lookup")
class LookupIgnoresTheScope(MemoryForks):
    """A reference of another scope is looked up as if it were local."""

    def receipt(self, reference: Json) -> Json:
        return super().receipt({**reference, "scope": "local"})


@planted("fork.receipt-lookup")
class LookupNeedsTheSource(MemoryForks):
    """A lookup joins on the source, so it finds nothing once that is deleted."""

    def receipt(self, reference: Json) -> Json:
        answer = super().receipt(reference)
        orphan = answer.get("session") and answer["session"]["parent"] not in self.by_id
        return {**answer, "session": None} if orphan else answer


@planted("fork.no-resurrection")
class LookupPrunesADeadReceipt(MemoryForks):
    """Looking up a deleted fork tidies its receipt away."""

    def receipt(self, reference: Json) -> Json:
        with self.lock:
            answer = super().receipt(reference)
            if answer["outcome"] == "answered" and answer["session"] is None:
                self.receipts.pop(reference["id"], None)
            return answer


@planted("fork.unknown-outcome", "https://github.com/pingdotgg/t3code/pull/8066")
class LostCommitLosesTheReceipt(MemoryForks):
    """When the outcome is lost the session is there and the receipt is not."""

    def commit(self, request: Request, fault: str | None) -> Json:
        answer = super().commit(request, fault)
        if fault:
            self.receipts.pop(request.operation, None)
        return answer


@planted("fork.unknown-outcome")
class LostCommitLeavesOnlyTheReceipt(MemoryForks):
    """The receipt is written first, and stays when the commit does not happen."""

    def commit(self, request: Request, fault: str | None) -> Json:
        self.receipts[request.operation] = Receipt(self.identity(request), "not yet")
        return super().commit(request, fault)


@planted("fork.refusal-is-clean")
class CancelledForkIsMadeAnyway(MemoryForks):
    """Cancellation is noticed only after the commit."""

    def call_refusal(self, request: Request) -> Json | None:
        answer = super().call_refusal(request)
        if answer and answer["reason"] == "cancelled" and not self.source_refusal(request):
            self.commit(request, None)
        return answer


@planted("fork.linearizable")
class CommitLetsGoOfTheLock(MemoryForks):
    """The lock is let go between the last check and the commit."""

    def commit(self, request: Request, fault: str | None) -> Json:
        source = self.by_id[request.source]
        self.lock.release()
        time.sleep(0)
        self.lock.acquire()
        self.by_id.setdefault(request.source, source)
        return super().commit(request, fault)


@planted("fork.responsive")
class ForkPausesInsideTheLock(MemoryForks):
    """A slow fork blocks every other call."""

    def fork(self, *arguments: Any, **keywords: Any) -> Json:
        with self.lock:
            return super().fork(*arguments, **keywords)


@planted("fork.no-resurrection")
class OnlyTheLastHundredTombstones(MemoryForks):
    """Old receipts of deleted forks are pruned."""

    def delete(self, id: str) -> None:
        with self.lock:
            super().delete(id)
            dead = [operation for operation, receipt in self.receipts.items() if receipt.session not in self.by_id]
            for operation in dead[:-100]:
                del self.receipts[operation]
