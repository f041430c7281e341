"""Sessions for the OpenAI Agents SDK: two correct ones in memory, and one with a fault for each rule."""

import copy
import json
from types import SimpleNamespace


class Plain:
    """It takes no session id."""

    def __init__(self):
        self.items = []

    async def get_items(self, limit=None):
        return self.items[0 if limit is None else max(len(self.items) - limit, 0) :]

    async def add_items(self, items):
        self.items += items

    async def pop_item(self):
        return self.items.pop() if self.items else None

    async def clear_session(self):
        self.items.clear()


class Branching(Plain):
    """It has all that AdvancedSQLiteSession has."""

    def __init__(self, session_id):
        self.branches, self.current, self.used = {"main": []}, "main", {"main"}
        self.session_settings = SimpleNamespace(limit=None)

    @property
    def items(self):
        return self.branches[self.current]

    async def get_items(self, limit=None, branch_id=None):
        items, limit = self.branches[branch_id or self.current], self.session_settings.limit if limit is None else limit
        return items[0 if limit is None else max(len(items) - limit, 0) :]

    async def add_items(self, items):
        self.items.extend(items)

    async def clear_session(self):
        self.branches, self.current = {"main": []}, "main"

    async def create_branch_from_turn(self, turn, name=None):
        name = f"branch {len(self.used)}" if name is None else name
        require(0 < turn <= len(self.turn_places()) and name.strip() and self.is_free(name))
        self.branches[name], self.current = self.items_before(self.turn_places()[turn - 1]), name
        self.used.add(name)
        return name

    async def create_branch_from_content(self, term, name):
        require(turns := await self.find_turns_by_content(term))
        return await self.create_branch_from_turn(turns[0]["turn"], name)

    async def switch_to_branch(self, name):
        require(name in self.branches)
        self.current = name

    async def delete_branch(self, name, force):
        require(name != "main" and name in self.branches and (force or name != self.current))
        del self.branches[name]
        self.current = "main" if name == self.current else self.current

    async def list_branches(self):
        return [
            {
                "branch_id": name,
                "message_count": len(items),
                "user_turns": sum(item.get("role") == "user" for item in items),
                "is_current": name == self.current,
            }
            for name, items in self.branches.items()
        ]

    async def get_conversation_turns(self):
        contents = [self.items[place]["content"] for place in self.turn_places()]
        return [{"turn": n, "content": str(one)[:100], "full_content": one} for n, one in enumerate(contents, 1)]

    async def find_turns_by_content(self, term):
        turns = await Branching.get_conversation_turns(self)
        return [turn for turn in turns if any(term in text for text in self.texts_in(turn["full_content"]))]

    def texts_in(self, content):
        return [content] if isinstance(content, str) else [part.get("text", "") for part in content]

    def turn_places(self):
        return [place for place, item in enumerate(self.items) if item.get("role") == "user"]

    def items_before(self, place):
        return self.items[:place]

    def is_free(self, name):
        return name not in self.used


def require(condition):
    if not condition:
        raise ValueError("refused")


PLANTED = {}
"""The rule that each faulty session breaks."""


def breaks(rule):
    def planted(session_class):
        PLANTED[session_class] = rule
        return session_class

    return planted


@breaks("history")
class DropsRepeatedIds(Plain):
    async def add_items(self, items):
        for item in items:
            if "id" not in item or all(item["id"] != other.get("id") for other in self.items):
                self.items.append(item)


@breaks("history")
class KeepsOnlyKnownFields(Plain):
    async def add_items(self, items):
        self.items += [{key: value for key, value in item.items() if key != "provider_data"} for item in items]


@breaks("history")
class FlattensToolOutputs(Plain):
    async def add_items(self, items):
        self.items += [item | {"output": str(item["output"])} if "output" in item else item for item in items]


@breaks("limit")
class GivesTheOldest(Plain):
    async def get_items(self, limit=None):
        return self.items[:limit]


@breaks("zero-limit")
class TakesZeroForAll(Plain):
    async def get_items(self, limit=None):
        return await super().get_items(limit or None)


@breaks("pop")
class PopsTheOldest(Plain):
    async def pop_item(self):
        return self.items.pop(0) if self.items else None


@breaks("clear")
class ClearsOneBatch(Plain):
    async def clear_session(self):
        del self.items[:25]


class SharedHistories(Plain):
    """Sessions whose ids give one key share a history."""

    histories = {}

    def __init__(self, session_id):
        self.items = self.histories.setdefault(self.key(session_id), [])


@breaks("isolation")
class FoldsCase(SharedHistories):
    key = staticmethod(str.lower)


@breaks("unusual-ids")
class CutsLongIds(SharedHistories):
    key = staticmethod(lambda session_id: session_id[:100])


@breaks("own-list")
class GivesItsOwnList(Plain):
    async def get_items(self, limit=None):
        return self.items if limit is None else await super().get_items(limit)


@breaks("default-limit")
class IgnoresItsSettings(Plain):
    session_settings = SimpleNamespace(limit=None)


@breaks("branch-create")
class BranchesAfterTheMessage(Branching):
    def items_before(self, place):
        return self.items[: place + 1]


@breaks("branch-ids")
class OverwritesABranch(Branching):
    def is_free(self, name):
        return name in self.branches or name not in self.used


@breaks("branch-id-reuse")
class ForgetsRetiredIds(Branching):
    def is_free(self, name):
        return name not in self.branches


@breaks("branch-add")
class AddsToMain(Branching):
    async def add_items(self, items):
        self.branches["main"].extend(items)


@breaks("branch-pop")
class PopsFromMain(Branching):
    async def pop_item(self):
        return self.branches["main"].pop() if self.branches["main"] else None


@breaks("branch-switch")
class SwitchesToAnything(Branching):
    async def switch_to_branch(self, name):
        self.branches.setdefault(name, [])
        self.current = name


@breaks("branch-delete")
class AlwaysForcesADelete(Branching):
    async def delete_branch(self, name, force):
        await super().delete_branch(name, force=True)


@breaks("branch-list")
class CountsEveryItemAsATurn(Branching):
    async def list_branches(self):
        return [row | {"user_turns": row["message_count"]} for row in await super().list_branches()]


@breaks("empty-branch")
class ListsOnlyBranchesWithItems(Branching):
    async def list_branches(self):
        return [row for row in await super().list_branches() if row["message_count"]]


@breaks("turns")
class NumbersTurnsFromZero(Branching):
    async def get_conversation_turns(self):
        return [turn | {"turn": turn["turn"] - 1} for turn in await super().get_conversation_turns()]


@breaks("turn-search")
class SearchesTheStoredJson(Branching):
    def texts_in(self, content):
        return [json.dumps({"role": "user", "content": content})]


@breaks("branch-from-content")
class BranchesAtTheLastMatch(Branching):
    async def create_branch_from_content(self, term, name):
        require(turns := await self.find_turns_by_content(term))
        return await self.create_branch_from_turn(turns[-1]["turn"], name)


@breaks("well-formed")
class ExpectsARole(Plain):
    async def add_items(self, items):
        self.items += [item | {"role": item["role"]} for item in items]


@breaks("agent-memory")
class CutsLongOutputs(Plain):
    async def add_items(self, items):
        for item in copy.deepcopy(items):
            if isinstance(item.get("output"), str):
                item["output"] = item["output"][:100_000]
            self.items.append(item)


@breaks("agent-result")
class HasAnItemSizeLimit(Plain):
    async def add_items(self, items):
        if any(len(json.dumps(item, ensure_ascii=False)) > 200_000 for item in items):
            raise RuntimeError("Item size has exceeded the maximum allowed size")
        self.items += items
