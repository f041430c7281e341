"""Programs that one release of LangGraph stops between two actions, and another goes on with."""

from typing import Any

from statecert.frameworks.langgraph.calling import Subject
from statecert.frameworks.langgraph.checkpoint_programs import Action, Application
from statecert.frameworks.langgraph.checkpoint_programs import reference as reference
from statecert.frameworks.langgraph.runs import untraced
from statecert.frameworks.playing import REQUEST, Run

WRITES = {REQUEST}


class PortableApplication(Application):
    def perform(self, action: Action) -> None:
        self.run.before_call(REQUEST)
        super().perform(action)
        # Releases may count steps differently, as in a run from an older checkpoint. Such a stop is not judged.
        self.run.memo["seen"] = {
            thread: self.visible([state.values, state.next, self.step_of(thread)])
            for thread, state in self.states.items()
        }


async def play(run: Run, subject: Subject, program: dict[str, Any]) -> Any:
    return await untraced(lambda: PortableApplication(run, subject, program["portable"]).perform_all())
