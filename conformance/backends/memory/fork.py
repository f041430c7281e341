"""Sessions and their forks in memory."""

import threading
import uuid
from collections.abc import Hashable
from typing import NamedTuple

from statecert.backends.contents import copied
from statecert.backends.forking import is_valid_metadata, narrowed, reference_fault, settled_prefix, source_fault
from statecert.protocol.backend import Json, Pause, refused


class Request(NamedTuple):
    operation: str
    source: str
    revision: int
    turn: str | None
    title: str
    labels: list[str]
    cancelled: bool


class Receipt(NamedTuple):
    identity: Hashable
    session: str


class MemoryForks:
    def __init__(self, config: Json) -> None:
        self.lock = threading.RLock()
        self.host: Json = copied(config["host"])
        self.by_id: dict[str, Json] = {}
        self.receipts: dict[str, Receipt] = {}
        """Never pruned: a receipt outlives its fork, so that a late repeat cannot bring the fork back."""

    def create(
        self,
        id: str,
        title: str,
        labels: list[str],
        workspace: str,
        access: str,
        request_permissions: bool,
        tools: list[str] | None,
        managed: bool,
    ) -> Json:
        session = {"id": id, "revision": 1, "parent": None, "title": title, "labels": labels, "workspace": workspace}
        session |= {"access": access, "requestPermissions": request_permissions, "tools": tools}
        session |= {"managed": managed, "busy": False, "history": []}
        with self.lock:
            self.by_id[id] = copied(session)
            return {"session": self.shown(id)}

    def append(self, id: str, events: list[Json]) -> Json:
        with self.lock:
            session = self.by_id[id]
            session["history"] += copied(events)
            session["revision"] += 1
            return {"revision": session["revision"]}

    def mark(self, id: str, busy: bool) -> None:
        with self.lock:
            self.by_id[id]["busy"] = busy

    def delete(self, id: str) -> None:
        with self.lock:
            self.by_id.pop(id, None)

    def configure(self, host: Json) -> None:
        self.host = copied(host)

    def sessions(self) -> Json:
        with self.lock:
            return {"sessions": [self.shown(id) for id in self.by_id]}

    def fork(
        self,
        reference: Json,
        source: str,
        expected_revision: int,
        turn: str | None,
        title: str,
        labels: list[str],
        pause: Pause,
        cancelled: bool = False,
        fault: str | None = None,
    ) -> Json:
        request = Request(reference["id"], source, expected_revision, turn, title, list(labels), cancelled)
        with self.lock:
            answer = self.check(request)
        if answer:
            return answer
        pause()
        with self.lock:
            return self.check_again(request) or self.commit(request, fault)

    def receipt(self, reference: Json) -> Json:
        reason = reference_fault(reference)
        if reason:
            return refused(reason)
        with self.lock:
            receipt = self.receipts.get(reference["id"])
            exists = receipt is not None and receipt.session in self.by_id
            return {"outcome": "answered", "session": self.shown(receipt.session) if receipt and exists else None}

    def close(self, discard: bool) -> None:
        """Does nothing, since nothing outlives the object."""

    def shown(self, id: str) -> Json:
        return copied(self.by_id[id])

    def identity(self, request: Request) -> Hashable:
        return request.source, request.revision, request.turn

    def check(self, request: Request) -> Json | None:
        return self.from_receipt(request) or self.call_refusal(request) or self.source_refusal(request)

    def check_again(self, request: Request) -> Json | None:
        """Checks again after the lock was let go, as a twin may have committed, or the source may have changed."""
        return self.from_receipt(request) or self.source_refusal(request)

    def from_receipt(self, request: Request) -> Json | None:
        receipt = self.receipts.get(request.operation)
        if receipt is None:
            return None
        if receipt.identity != self.identity(request):
            return refused("operation_conflict")
        if receipt.session not in self.by_id:
            return refused("fork_deleted")
        return {"outcome": "forked", "session": self.shown(receipt.session)}

    def call_refusal(self, request: Request) -> Json | None:
        if not all(map(is_valid_metadata, [request.title, *request.labels])):
            return refused("metadata_invalid")
        if self.host["closing"]:
            return refused("closed")
        return refused("cancelled") if request.cancelled else None

    def source_refusal(self, request: Request) -> Json | None:
        source = self.by_id.get(request.source)
        if source is None:
            return refused("session_unavailable")
        if source["revision"] != request.revision:
            return refused("revision_conflict", expected=request.revision, actual=source["revision"])
        reason = source_fault(source, self.host)
        if reason:
            return refused(reason)
        return refused("history_unavailable") if self.prefix(source["history"], request.turn) is None else None

    def prefix(self, history: list[Json], turn: str | None) -> list[Json] | None:
        return settled_prefix(history, turn)

    def commit(self, request: Request, fault: str | None) -> Json:
        if fault == "lost_before_commit":
            return {"outcome": "unknown"}
        child = self.child(request, self.by_id[request.source])
        self.by_id[child["id"]] = child
        self.receipts[request.operation] = Receipt(self.identity(request), child["id"])
        if fault == "lost_after_commit":
            return {"outcome": "unknown"}
        return {"outcome": "forked", "session": self.shown(child["id"])}

    def child(self, request: Request, source: Json) -> Json:
        return {
            "id": f"fork-{uuid.uuid5(uuid.NAMESPACE_OID, request.operation).hex[:12]}",
            "revision": 1,
            "parent": source["id"],
            "title": request.title,
            "labels": request.labels,
            "workspace": source["workspace"],
            **narrowed(source, self.host),
            "managed": False,
            "busy": False,
            "history": self.prefix(source["history"], request.turn),
        }
