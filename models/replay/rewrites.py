"""Target rewrites."""

from statecert.models.replay.documents import map_strings, trim
from statecert.models.step import Json

TARGET = "agentTargetId"


def rewrite_table(registration: Json) -> dict[str, str]:
    return {trim(recorded): trim(runtime) for recorded, runtime in registration["rewrites"].items()}


def rewritten(state: Json, table: dict[str, str]) -> Json:
    def rewrite(key: str, text: str, listed: bool) -> str:
        return table.get(trim(text), text) if key == TARGET and not listed else text

    return map_strings(state, rewrite) if table else state
