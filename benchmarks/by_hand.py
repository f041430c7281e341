"""Machines as a Hypothesis user would write them, for `machine_speed.py`: a rule for each call, a draw for each field.

Those of the contracts have our model as their judge, and read the store back after every step.
"""

import asyncio

from hypothesis import strategies as st
from hypothesis.stateful import Bundle, RuleBasedStateMachine, initialize, invariant, multiple, precondition, rule
from textbook import textbook_machine

from statecert import Suite, bind, draw, refused
from statecert.drive.executor import Executor
from statecert.models.trace import RELEASE, Step
from statecert.strategies.choices import Choices
from statecert.strategies.fork import steps as fork
from statecert.strategies.generator import Limits
from statecert.strategies.registry import steps as registry

text = st.text(st.characters(exclude_categories=["Cs"], exclude_characters="\0"), max_size=8)
names = st.sampled_from("abc")


def check(executor):
    if executor.history.failure:
        raise AssertionError(executor.history.failure.rule)


def permissions_machine(context):
    return textbook_machine(context, check)


def judged(context, config):
    class Judged(RuleBasedStateMachine):
        executor = None

        @initialize(config=config)
        def open(self, config):
            self.executor = Executor(context, config)

        def send(self, step):
            if not (self.executor.held and step.args.get("hold")):
                self.executor.perform(step)

        @precondition(lambda self: self.executor.held)
        @rule()
        def release(self):
            self.send(Step(RELEASE))

        @invariant()
        def agrees_with_the_model(self):
            self.executor.read_back()
            check(self.executor)

        def teardown(self):
            if self.executor:
                self.executor.finish()

    return Judged


def registry_machine(context):
    parameters = st.dictionaries(text, st.none() | st.booleans() | st.integers(-9, 9) | text, max_size=3)
    tools = st.dictionaries(names, st.builds(registry.tool, text, parameters))
    contents = st.builds(registry.content, st.dictionaries(names, text), tools)
    edit = st.one_of(
        st.builds(registry.put_agent, names, text),
        st.builds(registry.append_prompt, names, text),
        st.builds(registry.put_tool, names, text, parameters),
        st.builds(registry.remove, st.sampled_from(["agent", "tool"]), names),
    )

    class Registry(judged(context, st.fixed_dictionaries({"content": contents}))):
        @rule(edits=st.lists(edit, max_size=3), fail=st.booleans(), hold=st.booleans())
        def update(self, edits, fail, hold):
            self.send(registry.update(*edits, fail=fail, hold=hold))

        @rule(content=contents)
        def replace(self, content):
            self.send(registry.replace(content))

        @rule(agent=names, tool=names)
        def ids(self, agent, tool):
            self.send(registry.ids(agent, tool))

        @rule()
        def snapshot(self):
            self.send(registry.snapshot())

    return Registry


def fork_machine(context):
    access, labels = st.sampled_from(["full", "read_only"]), st.lists(text, max_size=2)

    class Fork(judged(context, st.just({"host": fork.host()}))):
        sessions = Bundle("sessions")

        @rule(target=sessions, session=names, access=access, managed=st.booleans())
        def create(self, session, access, managed):
            self.send(fork.create(session, access=access, managed=managed))
            return session

        @rule(session=sessions, events=st.lists(st.builds(fork.event, names, st.booleans(), text), min_size=1))
        def append(self, session, events):
            self.send(fork.append(session, *events))

        @rule(target=sessions, operation=names, source=sessions, turn=st.none() | names, labels=labels)
        def fork(self, operation, source, turn, labels):
            self.send(fork.fork(operation, source, turn, labels=labels))
            return fork.made_by(operation)

        @rule(session=sessions, busy=st.booleans())
        def mark(self, session, busy):
            self.send(fork.mark(session, busy))

        @rule(session=sessions)
        def delete(self, session):
            self.send(fork.delete(session))

        @rule(operation=names)
        def receipt(self, operation):
            self.send(fork.receipt(operation))

    return Fork


class EachChoiceDrawn(Choices):
    def __init__(self, data):
        self.byte = lambda: data.draw(st.integers(0, 255))


def replay_machine(context):
    """A valid batch is too intricate for `st.builds`, so this has our builders draw each of their choices."""
    kind, limits = context.suite.generator, Limits(True, context.capabilities, (6,))

    class Replay(judged(context, st.just({}))):
        generator = None

        @rule(name=st.sampled_from(kind.episodes), data=st.data())
        def episode(self, name, data):
            choices = EachChoiceDrawn(data)
            self.generator = self.generator or kind(choices, limits)
            if self.generator.offers(name, self.executor.state):
                for step in self.generator.episode(name, self.executor.state, choices):
                    self.send(step)

    return Replay


class Conflict(Exception):
    pass


class TakesStaleTags:
    """A compare-and-set store whose bug takes three writes to show."""

    def __init__(self):
        self.items, self.writes = {}, 0

    async def put(self, key, text, tag):
        if (tag is None) != (key not in self.items):
            raise Conflict
        self.writes += 1
        self.items[key] = {"text": text, "tag": f"e{self.writes}"}
        return self.items[key]["tag"]

    async def get(self, key):
        return self.items.get(key)


kv = Suite("kv", initial={}, rules={"last-write": "A read shows the last write.", "cas": "A stale tag is refused."})
KEY, TAG = draw.ids(), kv.handle("tag", per="key")


@kv.write("cas", key=KEY, text=draw.texts(), tag=draw.maybe(TAG.seen()))
def put(state, key, text, tag):
    _, writes = state.get(key, (None, 0))
    if tag != (TAG(key, writes) if writes else None):
        return state, refused("conflict")
    return state | {key: (text, writes + 1)}, TAG(key, writes + 1)


@kv.read("last-write", key=KEY)
def get(state, key):
    return {"text": state[key][0], "tag": TAG(key, state[key][1])} if key in state else None


kv_backend = bind(kv, open=TakesStaleTags, refusals={Conflict: "conflict"})


class KvMachine(RuleBasedStateMachine):
    tags = Bundle("tags")
    run = asyncio.new_event_loop().run_until_complete

    def __init__(self):
        super().__init__()
        self.store, self.current = TakesStaleTags(), {}

    @rule(target=tags, key=st.sampled_from("ab"), text=st.text(), tag=st.none() | tags)
    def put(self, key, text, tag):
        is_current = tag == self.current.get(key)
        try:
            self.current[key] = self.run(self.store.put(key, text, tag))
        except Conflict:
            if is_current:
                raise
            return multiple()
        if not is_current:
            raise AssertionError("a stale tag was taken")
        return self.current[key]


MACHINES = {
    "permissions": permissions_machine,
    "registry": registry_machine,
    "fork": fork_machine,
    "replay": replay_machine,
}
