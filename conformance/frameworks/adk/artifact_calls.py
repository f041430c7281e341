"""The calls of the suite adk-artifact, made on a `BaseArtifactService`."""

import json
import random
import uuid
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from google.adk.artifacts.base_artifact_service import BaseArtifactService
from google.genai import types

REFUSALS: dict[type[Exception], str] = {ValueError: "invalid"}


@dataclass
class Subject:
    service: BaseArtifactService
    prefix: str
    journal: Path
    """What was saved, for `discard`. The interface cannot list apps, users or sessions."""


async def connect(make: Callable[[], Awaitable[BaseArtifactService]], prefix: str, folder: Path) -> Subject:
    return Subject(await make(), prefix, folder / "saved-artifacts.jsonl")


def address(subject: Subject, app: str, user: str, session: str | None, namespace: str, name: str) -> dict[str, Any]:
    return {"app_name": subject.prefix + app, "user_id": user, "session_id": session, "filename": namespace + name}


def noted(subject: Subject, where: dict[str, Any]) -> dict[str, Any]:
    with subject.journal.open("a") as journal:
        journal.write(json.dumps(where) + "\n")
    return where


def part_of(part: dict[str, Any]) -> types.Part:
    if "text" in part:
        return types.Part(text=part["text"])
    data = bytes.fromhex(part["hex"]) + b"%d" % part["number"] if part["hex"] else b""
    return types.Part(inline_data=types.Blob(data=data, mime_type=part["mime_type"], display_name=part["display_name"]))


def record_of(record: Any) -> dict[str, Any]:
    return {"version": record.version, "metadata": record.custom_metadata}


async def save_artifact(subject: Subject, part: dict[str, Any], metadata: dict[str, Any] | None, **place: Any) -> Any:
    where = noted(subject, address(subject, **place))
    extras = {} if metadata is None else {"custom_metadata": metadata}
    return await subject.service.save_artifact(**where, artifact=part_of(part), **extras)


async def delete_artifact(subject: Subject, **place: Any) -> None:
    await subject.service.delete_artifact(**address(subject, **place))


async def save_and_edit(subject: Subject, part: dict[str, Any], **place: Any) -> Any:
    where, artifact, metadata = noted(subject, address(subject, **place)), part_of(part), {"tags": ["x"]}
    version = await subject.service.save_artifact(**where, artifact=artifact, custom_metadata=metadata)
    metadata["tags"].append("edited after the save")
    for held in (artifact, await subject.service.load_artifact(**where)):
        if held and held.inline_data:
            held.inline_data.data = b"edited"
    with suppress(NotImplementedError):
        if record := await subject.service.get_artifact_version(**where):
            record.custom_metadata["edited"] = "after a read"
    return version


async def save_large_file(subject: Subject) -> Any:
    where = noted(subject, address(subject, "scratch", "u1", str(uuid.uuid4()), "", f"artifact_e-{uuid.uuid4()}_1.pdf"))
    data = random.Random(0).randbytes(1_200_000)
    service, scope = subject.service, {name: value for name, value in where.items() if name != "filename"}
    saved = types.Part.from_bytes(data=data, mime_type="application/pdf")
    version = await service.save_artifact(**where, artifact=saved, custom_metadata=None)
    part = await service.load_artifact(**where)
    listed = await service.list_artifact_keys(**scope), await service.list_versions(**where)
    await service.delete_artifact(**where)
    loaded = (part.inline_data.data or b"") if part and part.inline_data else b""
    return {"length": len(loaded), "is_same": loaded == data, "is_listed": listed == ([where["filename"]], [version])}


async def load_artifact(subject: Subject, version: int | None, **place: Any) -> Any:
    part = await subject.service.load_artifact(**address(subject, **place), version=version)
    if part is None:
        return None
    if blob := part.inline_data:
        return {
            "hex": (blob.data or b"").hex(),
            "mime_type": blob.mime_type,
            "display_name": blob.display_name,
        }
    return {"text": part.text}


async def list_artifact_keys(subject: Subject, app: str, user: str, session: str | None) -> Any:
    return await subject.service.list_artifact_keys(app_name=subject.prefix + app, user_id=user, session_id=session)


async def list_versions(subject: Subject, **place: Any) -> Any:
    return await subject.service.list_versions(**address(subject, **place))


async def get_artifact_version(subject: Subject, version: int | None, **place: Any) -> Any:
    record = await subject.service.get_artifact_version(**address(subject, **place), version=version)
    return None if record is None else record_of(record)


async def list_artifact_versions(subject: Subject, **place: Any) -> Any:
    records = await subject.service.list_artifact_versions(**address(subject, **place))
    return [record_of(record) for record in sorted(records, key=lambda record: record.version)]


async def discard(subject: Subject) -> None:
    lines = subject.journal.read_text().splitlines() if subject.journal.exists() else []
    for line in dict.fromkeys(lines):
        # The store may have refused the name.
        with suppress(ValueError):
            await subject.service.delete_artifact(**json.loads(line))
