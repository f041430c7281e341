"""Hides data that the harness did not write, since a faulty store may answer with other people's rows.

Replies are judged as they came, and masked only on their way to a finding or a wire log.
"""

import json
import re
import unicodedata
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain, product
from typing import Any

from statecert.errors import SetupError
from statecert.models.step import Accepted, Call, Json
from statecert.suite.matching import Matcher, parts_of
from statecert.suite.model import DeclaredModel
from statecert.suite.programs import PROGRAM_CALLS
from statecert.suite.simulation import smoke_test
from statecert.suite.tagged import without_figures
from statecert.transports.injection import INJECT
from statecert.transports.scheduler.messages import SCHEDULE

_RUN = re.compile(r"[^\W\d_]+|\d+")
_SHORTEST_WORD = 3
"""In bytes. A shorter run of letters or digits may come from a store that mangles our own text."""
_ANYONES_WORDS = ("true", "false", "null", "none", "nan", "infinity", "utf")
_QUOTED = re.compile(r"(?<!\w)b?'([^'\n]*)'")
_FIELD_NAME = re.compile("[a-z_]+")
_NAME_OR_PATH = re.compile(r"[\w.]*|/.*")
"""Where an error message quotes one of these, it is the store's own."""


class ForeignData:
    """Follows the calls on one store. Text is ours if its words were sent, or are in a reply that the model expects.

    So our own text still shows after a store has cut, trimmed, folded or wrongly encoded it.
    """

    def __init__(self, model: DeclaredModel) -> None:
        self._model, self._state = model, model.initial({}, True)
        self._words = set(_ANYONES_WORDS)
        self._marks: dict[str, str] = {}

    def learn_the_shapes(self) -> None:
        """Takes the words of the suite's usual replies for ours. The model expects none where a refusal was due."""
        usual = ForeignData(self._model)
        for step in smoke_test(self._model, True):
            usual.follow(step.call, step.args)
        self._words |= usual._words

    def learn(self, data: Any) -> None:
        """Takes all the text in it for ours."""
        for leaf in _leaves(data):
            text = str(leaf.shown() if isinstance(leaf, Matcher) else leaf)
            self._words.update(_words_in(" ".join([text, json.dumps(text), *_wrongly_encoded(text)])))

    def follow(self, method: str, params: Json, reply: Any = None) -> None:
        """Learns a call's arguments, each reply that the model allows to it, and the handles that its reply gives."""
        self.learn(params)
        model, call = self._model, Call(method, params)
        # This follows one guess at the state, in which the call may not have been due, nor its reply well-formed.
        with suppress(SetupError, LookupError, TypeError, AttributeError):
            if method in PROGRAM_CALLS:
                self._learn_of_a_program(reply["value"])
                return
            alternatives = model.alternatives(self._state, call)
            self.learn([one.reply for one in alternatives])
            before, self._state = self._state, model.after(self._state, call, alternatives[0])
            if method in model.writes and model.has_handles and isinstance(reply["value"], str):
                self.learn(reply["value"])
            if isinstance(judged := model.step(before, call, reply, ()), Accepted):
                self._state = judged.state
                self.learn(list(judged.state.bound.values()))

    def learn_the_state(self) -> None:
        """Takes what the model holds, and would give to a read-back, for ours. A call may have made some of it up."""
        model, state = self._model, self._state
        self.learn(state.value)
        with suppress(SetupError):
            self.learn([one.reply for read in model.audit(state) for one in model.alternatives(state, read)])

    def _learn_of_a_program(self, comparison: Json) -> None:
        """What the reference store gave is ours, and so is an error's message, but for the data that it quotes."""
        self.learn([list(comparison), comparison["expected"], comparison["framework_faults"], comparison["writes"]])
        self.learn([one["what"] for one in comparison["observed"]])
        self.learn(_QUOTED.sub(lambda one: one[0] if _NAME_OR_PATH.fullmatch(one[1]) else "", comparison["error"]))

    def rows_in(self, value: Any) -> int:
        """Counts the items of the outermost lists that have foreign text. Such text outside any list is one row."""
        return self._rows_in(_without_empty_fields(without_figures(value)))

    def _rows_in(self, value: Any) -> int:
        if isinstance(value, dict) and not any(self._is_foreign(part) for pair in value.items() for part in pair):
            return sum(map(self._rows_in, value.values()))
        is_a_table = isinstance(value, list) and len(set(map(type, value))) == 1
        return sum(any(map(self._is_foreign, _leaves(row))) for row in (value if is_a_table else [value]))

    def masked(self, value: Any) -> Any:
        """Returns the value in the same shape, with a mark in place of each text or number that is not ours."""
        if isinstance(value, dict):
            return {self.masked(key): self.masked(item) for key, item in value.items()}
        if isinstance(value, list):
            return list(map(self.masked, value))
        if self._words.issuperset(_words_in(str(value))):
            return value
        # Keys, and values that differ, have to stay apart.
        return self._marks.setdefault(repr(value), f"<not ours {len(self._marks) + 1}>")

    def masked_result(self, result: Any) -> Any:
        """Returns the result of any action of a port, with each reply that has foreign rows masked."""
        if isinstance(result, list | tuple):
            return type(result)(map(self.masked_result, result))
        if not isinstance(result, dict):
            return self.masked_message(result) if isinstance(result, str) else result
        if result.get("outcome") != "ok":
            return {key: self.masked_result(item) for key, item in result.items()}
        return result | {"value": self.masked(result["value"])} if self.rows_in(result.get("value")) else result

    def masked_message(self, text: str) -> str:
        def masked(quoted: re.Match[str]) -> str:
            is_data = self._is_foreign(quoted[1]) and not _NAME_OR_PATH.fullmatch(quoted[1])
            return str(self.masked(quoted[1])) if is_data else quoted[0]

        return _QUOTED.sub(masked, text)

    def _is_foreign(self, value: Any) -> bool:
        words = set(_words_in(value)) - self._words if isinstance(value, str) else ()
        long = (word for word in words if len(word.encode()) >= _SHORTEST_WORD)
        return any(not any(ours.startswith(word) for ours in self._words) for word in long)


class WireLogMask:
    """Masks each entry of a wire log, in the order in which they are written."""

    def __init__(self, model: DeclaredModel) -> None:
        self._model, self._data = model, ForeignData(model)
        self._unanswered: dict[int | None, tuple[str, Json]] = {}

    def __call__(self, entry: Json) -> Json:
        if "method" in entry:
            if entry["method"] == "open" and not entry["params"]["resume"]:
                self._data = ForeignData(self._model)
            self._unanswered[entry.get("ticket")] = entry["method"], entry["params"]
            return entry
        if request := self._unanswered.pop(entry.get("ticket"), None):
            calls = chain(*request[1]["lanes"]) if request[0] == SCHEDULE else [request]
            calls = [(request[1]["method"], request[1]["params"])] if request[0] == INJECT else calls
            for method, params, *_ in calls:
                self._data.follow(method.rpartition("/")[2], params, entry.get("result"))
        masked: Json = self._data.masked_result(entry)
        return masked


def _without_empty_fields(value: Any) -> Any:
    """Leaves out each field that holds nothing. A store's own types have many, which no call sends."""
    if isinstance(value, list):
        return list(map(_without_empty_fields, value))
    if not isinstance(value, dict):
        return value
    fields = ((key, _without_empty_fields(item)) for key, item in value.items())
    return {key: item for key, item in fields if item not in (None, {}) or not _FIELD_NAME.fullmatch(str(key))}


def _leaves(data: Any) -> Iterator[Any]:
    """Yields the keys, the plain values and the matchers in it."""
    for part in parts_of(data):
        if not isinstance(part, list | tuple):
            yield from part if isinstance(part, dict) else [part]


def _wrongly_encoded(text: str) -> Iterator[str]:
    """Yields what is left of the text in a store that keeps only ASCII or Latin-1, or that reads UTF-8 as Latin-1."""
    if not text.isascii():
        for encoding, errors in product(("ascii", "latin-1"), ("ignore", "replace")):
            yield text.encode(encoding, errors).decode(encoding)
        yield text.encode(errors="replace").decode("latin-1")


def _words_in(text: str) -> list[str]:
    """Returns its runs of letters and of digits, without case and accents."""
    letters = unicodedata.normalize("NFKD", text.casefold())
    return _RUN.findall(letters if letters.isascii() else "".join(c for c in letters if not unicodedata.combining(c)))
