"""A suite of three calls, and a store for it that can be given any place to keep its rows."""

from statecert import Suite, bind, draw
from statecert.drive.live_port import LivePort
from statecert.jobs.resolving import any_target
from statecert.suite.catalogue import Catalogue

SUITE = Suite("shelf", initial={}, rules={"rows": "It holds what was put, until it is cleared."}, cost=100)
KEY = draw.choice("alice", "bob")


@SUITE.write("rows", key=KEY, text=draw.texts())
def put(state, key, text):
    return state | {key: text}, None


@SUITE.write("rows")
def clear(state):
    return {}, None


@SUITE.read("rows")
def rows(state):
    return sorted(map(list, state.items()))


class Shelf:
    """`load` and `save` move all its rows, so any write would replace those that were there."""

    def __init__(self, load=dict, save=None):
        self.load, self.save, self.held = load, save, {}

    def put(self, key, text):
        self.keep(self.current() | {key: text})

    def clear(self):
        self.keep({})

    def rows(self):
        return sorted(map(list, self.current().items()))

    def current(self):
        return self.load() | self.held

    def keep(self, rows):
        if self.save:
            self.save(rows)
        else:
            self.held = rows


def target_of(open, **options):
    return any_target(bind(SUITE, open=open, **options), Catalogue([SUITE]), in_process=True)


def round_trip(target):
    """Returns what a new store of the target holds after one put."""
    with LivePort(target, 60) as port:
        port.perform("open", "shelf", {})
        port.perform("call", 0, "put", {"key": "bob", "text": "x"})
        reply = port.perform("call", 0, "rows", {})
        port.perform("close")
    return reply["value"]
