"""A dictionary's words as cassettes, sessions, workspaces, users, titles and the keys of payloads."""

from collections.abc import Sequence

from statecert.models.trace import REOPEN, Step, Trace
from statecert.strategies.replay.shapes import DUMP, Draft, continuing, message, session, state, turn, verify
from statecert.strategies.words import Word, names_beside


def worded(words: Sequence[Word]) -> Trace:
    """Each word has a cassette of its own, since the contract gives some keys a meaning and leaves others undefined."""
    names, steps = {"c1": Word("text"), **names_beside("c1", words)}, list[Step]()
    for name, word in names.items():
        messages = [message(f"m{n}", "t1", payload) for n, payload in enumerate([{"text": name}, *word.objects()])]
        recorded = state(session(name, title=name, turns=[turn("t1")], messages=messages))
        draft = Draft.of(continuing(name, recorded)).everywhere(workspaceId=name, userId=name)
        steps += [*draft.puts(), draft.prepare()]
    return Trace({}, (*steps, DUMP, verify("c1", "c1"), Step(REOPEN)))
