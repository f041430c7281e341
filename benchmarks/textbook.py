"""The permissions machine as Hypothesis's manual would write it: Bundles, a rule for each call, a draw for each field.

To be fair to it, it has the same model as its judge, stages holds, sends malformed grants and reads back every step.
"""

from hypothesis import strategies as st
from hypothesis.stateful import Bundle, RuleBasedStateMachine, invariant, precondition, rule

from statecert.drive.executor import Executor
from statecert.models.permissions.rows import BEHAVIORS, ORIGINS, to_rows
from statecert.models.trace import RELEASE, Step
from statecert.strategies.permissions import steps

text = st.text(st.characters(exclude_categories=["Cs"], exclude_characters="\0"), max_size=8)
names = text.filter(bool)
spelled = st.builds(steps.rule, st.sampled_from(BEHAVIORS), text, names, st.sampled_from(["exact", "prefix"]))
misspelled = st.fixed_dictionaries(dict.fromkeys(("behavior", "rule", "tool", "match", "command"), text))


def textbook_machine(context, on_step):
    """`on_step` gets the case after every step."""

    class Textbook(RuleBasedStateMachine):
        sessions, rules, adds, snapshots = map(Bundle, ("sessions", "rules", "adds", "snapshots"))

        def __init__(self):
            super().__init__()
            self.executor = Executor(context, {})

        @rule(target=sessions, name=names)
        def new_session(self, name):
            return name

        @rule(target=rules, value=spelled | spelled | misspelled)
        def new_rule(self, value):
            return value

        @rule(target=adds, counter=st.integers(0, 2**53 - 1), actor=text, origin=st.sampled_from(ORIGINS), time=text)
        def new_add(self, counter, actor, origin, time):
            return steps.add(counter, actor, origin, time)

        @rule(session=sessions, of=rules, add=adds, hold=st.booleans())
        def apply(self, session, of, add, hold):
            self.executor.perform(steps.apply(session, of, add, hold and not self.executor.held))

        @rule(target=snapshots, session=sessions, keep=st.sampled_from(["k1", "k2"]))
        def snapshot(self, session, keep):
            self.executor.perform(steps.snapshot(session, keep))
            return to_rows(session, self.executor.state.sessions.get(session, {}))

        @rule(session=sessions, rows=snapshots, hold=st.booleans())
        def restore_snapshot(self, session, rows, hold):
            self.executor.perform(steps.restore(session, rows, hold and not self.executor.held))

        @rule(session=sessions, rows=st.lists(st.tuples(rules, st.lists(adds, max_size=3)), max_size=3))
        def restore_rows(self, session, rows):
            self.executor.perform(steps.restore(session, [steps.row(session, of, *adds) for of, adds in rows]))

        @rule(session=sessions)
        def end(self, session):
            self.executor.perform(steps.end(session))

        @precondition(lambda self: self.executor.held)
        @rule()
        def release(self):
            self.executor.perform(Step(RELEASE))

        @invariant()
        def agrees_with_the_model(self):
            self.executor.read_back()
            on_step(self.executor)

        def teardown(self):
            self.executor.finish()

    return Textbook
