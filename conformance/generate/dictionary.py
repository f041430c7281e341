"""Learning the words of a backend: from its code, its files, its replies and its user."""

import json
import re
from collections import Counter, defaultdict
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

from msgspec import convert
from msgspec.structs import replace

from statecert.drive.context import RunContext
from statecert.drive.live_port import LivePort
from statecert.drive.ops.holds import unheld
from statecert.errors import SetupError
from statecert.generate.literals import constants_in
from statecert.generate.tasks import read_at_the_end
from statecert.judge.history import History
from statecert.models.trace import ENGINE_STEPS, Trace
from statecert.reports.files import read_text
from statecert.reports.redaction import redact
from statecert.reports.spellings import REDACTED
from statecert.reports.trace_file import redacted_history
from statecert.strategies.words import Dictionary
from statecert.transports.codec import encode
from statecert.transports.link import CallError
from statecert.transports.scheduler.messages import SCHEDULE, Run

_MOST_WORDS, _LONGEST_WORD = 1000, 200
_FOLLOWED_CALLS = 2
"""Of each method. A call that is followed line by line takes many times as long."""
_TOKEN = re.compile(r"(?<![\w\\])[$@]?[A-Za-z_]{2,24}(?!\w)")
"""None has a digit, as the ids and times that differ from run to run do."""
_VARYING = re.compile(r"[A-Za-z]*\d[A-Za-z\d]*(?:[_-]\d+)*")
_ENDING = re.compile(r"(?=([._-][A-Za-z][\w.-]*)$)")


def read_words(path: Path) -> list[str]:
    """Returns the words of a file that has one to a line."""
    lines = [line.strip() for line in read_text(path, "words file").split("\n")]
    for number, line in enumerate(lines, 1):
        if len(line) > _LONGEST_WORD or not line.isprintable():
            advice = f"Give one word to a line, of up to {_LONGEST_WORD} printable characters."
            raise SetupError(f"Line {number} of {path} is not a word.", advice)
    words = list(dict.fromkeys(filter(None, lines)))
    if not 0 < len(words) <= _MOST_WORDS:
        raise SetupError(f"{path} has {len(words):,} words.", f"Give 1 to {_MOST_WORDS:,}, one to a line.")
    return words


class Learner:
    def __init__(self, context: RunContext) -> None:
        self._context = context
        self._said = Counter[str]()
        self._ours = set(_TOKEN.findall(json.dumps(context.suite.interface.definitions)))

    def listen(self, history: History) -> None:
        """Notes the words in replies. An error or a wrong reply may quote anything of the user's, so neither counts."""
        tape = history.tape
        if not history.failure:
            said = encode([entry.result for entry in redacted_history(tape)]).decode()
            self._said.update(set(_TOKEN.findall(said)))
        self._ours.update(_TOKEN.findall(encode([entry.arguments for entry in tape]).decode()))

    def dictionary(self, smoke_test: Trace) -> Dictionary:
        """Returns the words that have shown in two stores, so that a seed gives the same ones in every run."""
        replies = _harmless(word for word, stores in self._said.items() if stores > 1 and word not in self._ours)
        port = self._context.port
        if not (isinstance(port, LivePort) and (port.hello.killable or SCHEDULE in port.hello.probes)):
            return Dictionary(replies=replies)
        # The first smoke test also fills the backend's caches, whichever of its processes has had the earlier traces.
        first, second = _Watched(port, follows=False), _Watched(port, follows=SCHEDULE in port.hello.probes)
        calm = Trace(smoke_test.config, tuple(map(unheld, smoke_test.steps)))
        for watched in (first, second):
            failure = read_at_the_end(calm)(replace(self._context, port=watched)).failure
            if failure and failure.is_silence:
                break
        return Dictionary(constants_in(second.ran), _harmless(first.names & second.names), replies)


class _Watched:
    """A port that notes the files which a store makes, and the lines which its calls run. Nothing here is judged."""

    def __init__(self, port: LivePort, follows: bool) -> None:
        self.hello, self.timing, self.operations = port.hello, port.timing, 0
        self.names, self.ran = set[str](), defaultdict[str, set[int]](set)
        self._port, self._follows, self._earlier = port, follows, set[Path]()
        self._followed = Counter(dict.fromkeys(ENGINE_STEPS, _FOLLOWED_CALLS))

    def log(self) -> str:
        return ""

    def perform(self, action: str, *arguments: Any) -> Any:
        if action == "open":
            self._earlier, self._port.timing = self._paths(), self.timing
        elif action == "close":
            self.names.update(_pieces(redact(path.name) for path in self._paths() - self._earlier))
        if self._follows and action == "call" and self._followed[arguments[1]] < _FOLLOWED_CALLS:
            self._followed[arguments[1]] += 1
            # With no stop, the scheduler only lists lines. It uses another thread, which a store may refuse.
            with suppress(CallError):
                run = convert(self._port.perform(SCHEDULE, "kill", [[(*arguments[1:], ())]]), Run)
                for point in run.lanes[0][0].points:
                    self.ran[point.file].add(point.line)
                if not run.call_error:
                    return run.lanes[0][0].reply
                if run.call_error[0] == "error":
                    return self._port.perform(action, *arguments)
            raise CallError("error", "the tour was cut short")
        return self._port.perform(action, *arguments)

    def _paths(self) -> set[Path]:
        with suppress(OSError):
            return set(Path(self._port.folder).rglob("*")) if self._port.folder else set()
        return set()


def _harmless(words: Iterable[str]) -> list[str]:
    return sorted(word for word in words if REDACTED not in redact(word))


def _pieces(names: Iterable[str]) -> Iterable[str]:
    """Yields the fixed parts of file names. A name may have an id in it, so its endings count by themselves."""
    for name in filter(str.isprintable, names):
        for piece in filter(lambda piece: piece.strip("._-"), _VARYING.split(name)):
            yield from (piece, *_ENDING.findall(piece))
