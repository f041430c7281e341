"""A port with no transport behind it: a correct registry, whose replies a test's script may change."""

from statecert.backends.memory.registry import MemoryRegistry
from statecert.drive.context import RunContext
from statecert.drive.executor import run_trace
from statecert.drive.port import Hello
from statecert.models.trace import ENGINE_STEPS, Trace
from statecert.strategies.registry.steps import content
from statecert.suite.catalogue import SUITES


class ScriptedPort:
    """`script(port, method, params, reply)` gives another reply, or None to keep the right one. It may raise."""

    hello = Hello("scripted", "1", {"registry": ["concurrent", "durable"]}, probes=["scribble"])

    def __init__(self, script):
        self.operations = self.stores = 0
        self.calls = []
        """The method and params of each call to the present store."""
        self.overlapped = []
        """The methods of its last overlap."""
        self._script, self._kept = script, {}

    def perform(self, action, *arguments):
        if action == "open":
            self.stores, self.calls, self.store = self.stores + 1, [], MemoryRegistry(arguments[1])
            self.overlapped = []
        if action == "overlap":
            self.overlapped = [method for lane in arguments[0] for _, method, _ in lane]
            return [[(0, 1, self.perform("call", *call)) for call in lane] for lane in arguments[0]]
        if action != "call":
            return None
        _, method, params = arguments
        self.operations += 1
        self.calls.append((method, params))
        extra = {"pause": lambda: None} if method == "update" else {}
        if method == "kept":
            return self._kept[params["keep"]]
        own = {name: value for name, value in params.items() if name != "keep"}
        reply = {} if method in ENGINE_STEPS else getattr(self.store, method)(**own, **extra)
        self._kept[params.get("keep")] = reply
        return self._script(self, method, params, reply) or reply

    def has_seen(self, method):
        return any(method == seen for seen, _ in self.calls)

    def log(self):
        return ""


def scripted(script):
    return RunContext(SUITES["registry"], ScriptedPort(script), True, frozenset(ScriptedPort.hello.suites["registry"]))


def trace(*steps):
    return Trace({"content": content()}, steps)


def failed(context, *steps):
    outcome = run_trace(context, trace(*steps))
    assert outcome.failure
    return outcome


def calls(outcome):
    return [step.call for step in outcome.trace.steps]


def skipping(when):
    """A script in which a write skips a version if `when(params)`."""

    def script(port, method, params, reply):
        if reply.get("outcome") == "published" and when(params):
            return {**reply, "version": reply["version"] + 1}
        return None

    return script
