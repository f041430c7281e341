"""The two stores of docs/how-to/upgrades.md whose upgrades are known to be broken."""

import os
from contextlib import contextmanager


def adk_database(folder):
    from google.adk import __version__
    from google.adk.sessions import DatabaseSessionService

    is_async = [int(number) for number in __version__.split(".")[:2]] >= [1, 19]
    return DatabaseSessionService(f"sqlite{'+aiosqlite' * is_async}:///{folder}/sessions.db")


@contextmanager
def mongodb_saver():
    from langgraph.checkpoint.mongodb import MongoDBSaver

    with MongoDBSaver.from_conn_string(os.environ["STATECERT_MONGODB_URL"]) as saver:
        yield saver
