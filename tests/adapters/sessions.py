"""Sessions that have the OpenAI Agents SDK's protocol, and a fault each. With MENDED set, they have none."""

import asyncio
import contextlib
import hashlib
import json
import os
import queue

IS_MENDED = "MENDED" in os.environ


class Correct:
    session_settings = None

    def __init__(self, session_id):
        self.session_id, self.items = session_id, []

    async def get_items(self, limit=None):
        return self.items[max(len(self.items) - limit, 0) if limit is not None else 0 :]

    async def add_items(self, items):
        self.store(self.items + items)

    async def pop_item(self):
        last = self.items[-1] if self.items else None
        self.store(self.items[:-1])
        return last

    async def clear_session(self):
        self.store([])

    def store(self, items):
        self.items = items


class KeepsTheOldest(Correct):
    async def get_items(self, limit=None):
        return await super().get_items(limit) if IS_MENDED else self.items[:limit]


class PopsTwice(Correct):
    async def pop_item(self):
        last = self.items[-1] if self.items else None
        if not IS_MENDED:
            await asyncio.sleep(0.001)
        await super().pop_item()
        return last


class Raises(Correct):
    async def pop_item(self):
        return await super().pop_item() if IS_MENDED else self.items.pop()


class SavesOnClosing(Correct):
    def __init__(self, session_id, folder):
        super().__init__(session_id)
        self.file = folder / hashlib.sha256(session_id.encode()).hexdigest()
        self.items = json.loads(self.file.read_text()) if self.file.exists() else []

    def store(self, items):
        self.items = items
        if IS_MENDED:
            self.close()

    def close(self):
        self.file.write_text(json.dumps(self.items))


async def awaited(session_id):
    return Correct(session_id)


@contextlib.contextmanager
def entered(session_id):
    yield Correct(session_id)


LEFT = queue.Queue()


@contextlib.asynccontextmanager
async def entered_async(folder, session_id):
    assert folder.is_dir()
    yield Correct(session_id)
    LEFT.put(session_id)


@contextlib.contextmanager
def entered_on_a_loop(session_id):
    asyncio.get_event_loop()
    yield KeepsTheOldest(session_id)


def on_a_loop(session_id):
    asyncio.get_running_loop()
    return Correct(session_id)
