"""Finds the sites at which faults are injected: calls in scenarios or random traces, with what leads up to them."""

import itertools
from collections.abc import Iterable, Iterator, Sequence

from msgspec import Struct
from msgspec.json import encode
from msgspec.structs import replace

from statecert.drive.context import RunContext
from statecert.drive.executor import ReadBack, Source, Steps, execute
from statecert.drive.faulty_calls import shows_an_empty_store
from statecert.drive.open_store import OpenStore
from statecert.drive.ops.holds import unheld
from statecert.generate.aftermath import changes_the_state, is_accepted, is_plain, plain_call
from statecert.judge.history import Event, History
from statecert.models.rules import FAULT_FAMILIES
from statecert.models.step import Call, Json
from statecert.models.trace import RELEASE, Step
from statecert.strategies.choices import Choices
from statecert.strategies.generator import Limits

_STATES_IN_A_WALK, _DRAWS_IN_A_STATE = 6, 8
_SEQUEL, _AHEAD, _SHORT_LEAD_UP = 4, 60, 5


class Site(Struct, frozen=True):
    config: Json
    lead_up: tuple[Step, ...]
    calls: tuple[Step, ...]
    """One call to cut short, or two to race."""
    reads: tuple[Step, ...] = ()
    """A read of each method that is likely to show what the call touched, the likeliest first."""
    sequel: tuple[Step, ...] = ()
    """Writes that are likely to ask what it has done."""
    change: int = 0
    """How much it changes what the reads show."""

    def run(self, context: RunContext, *steps: Step | ReadBack, then: Source = lambda _: ()) -> History:
        """Runs the lead-up, these steps and then the source. The steps may be a store's very first calls."""

        def source(store: OpenStore) -> Steps:
            yield from (*self.lead_up, *steps)
            yield from then(store)

        return execute(context, self.config, source)

    def beside(self, other: Step) -> "Site":
        return Site(self.config, self.lead_up, (self.calls[0], other))


class Sites:
    def __init__(self, context: RunContext, limits: Limits, seed: str) -> None:
        self._context, self._model, self._seed = context, context.suite.model, seed
        self._limits, self._walks = replace(limits, sizes=limits.sizes[:1]), itertools.count()
        self.first: dict[str, Site] = {}
        """For each write that has an outcome: its first call that succeeded. The others only arrange the state."""
        self.boldest: dict[str, Site] = {}
        """For each write: the call with the most to tear."""
        self.fullest: dict[str, Site] = {}
        """For each read: a call that shows much of what a few writes have stored."""
        self.rivals: dict[tuple[str, str, str], Site] = {}
        """For each two methods and a reason: a write, and a later one that was refused."""
        self.neighbours: dict[tuple[str, str], Site] = {}
        """For each two methods: a write, and the next one, which succeeded too."""
        self.refusals: dict[tuple[str, str], Site] = {}
        """For each method and reason: a write that was refused."""
        self.holds: list[Site] = []
        """Each held call, beside each write that was made before its release."""
        self.endings: list[Site] = []
        """The last write of each scenario, which asks what the store remembers."""
        self.writes: dict[str, Step] = {}
        """Every plain write that has been seen, by its text."""

    def consider(self, audited: History) -> None:
        """Takes the sites of a trace that was read back after every step."""
        if not audited.failure:
            self._consider_plain_beginning(audited)
            self._consider_refusals_and_holds(audited)
            if any(family.needs in self._context.capabilities for family in FAULT_FAMILIES):
                self._consider_reads(audited)

    def directed_writes(self) -> list[Site]:
        return list({id(site): site for site in (*self.first.values(), *self.boldest.values())}.values())

    def directed_pairs(self) -> list[list[Site]]:
        """Returns pairs of four kinds: a write beside its retry, its readers, one that it rules out, and the next."""
        retries = [site.beside(*site.calls) for site in self.first.values()]
        readers = [site.beside(read) for site in self.boldest.values() for read in site.reads]
        return [retries, readers, list(self.rivals.values()), list(self.neighbours.values())]

    def first_pairs(self) -> Iterator[Site]:
        """Yields those pairs of writes again that can also be a store's very first two."""
        for site in (*self.rivals.values(), *self.neighbours.values()):
            state = self._model.initial(site.config, self._context.strict)
            if site.lead_up and all(is_accepted(self._model, state, step) for step in site.calls):
                yield replace(site, lead_up=())

    def walk(self, ignored: Sequence[str]) -> tuple[History, list[Site], list[Site]]:
        """Runs a short random trace. Returns it, writes that could come at each state, and pairs that could overlap."""
        choices = Choices(f"{self._seed}:situations:{next(self._walks)}".encode())
        generator, model = self._context.suite.generator(choices, self._limits), self._model
        writes, pairs = list[Site](), list[Site]()

        def steps(store: OpenStore) -> Steps:
            for _ in range(_STATES_IN_A_WALK):
                if store.is_over:
                    return
                kinds = (generator.contended, generator.contended, generator.step)
                drawn = [choices.pick(kinds)(store.state, choices) for _ in range(_DRAWS_IN_A_STATE)]
                offers = [(step, call) for step in drawn if (call := plain_call(store, step))]
                here = Site(store.history.config, store.history.trace.steps, ())
                writing = [step for step, _ in offers if step.call in model.writes]
                for step in writing:
                    others = [*here.lead_up[-1:], *(other for other, _ in offers if other is not step)][:_SEQUEL]
                    reads = tuple(other for other in others if other.call not in model.writes)
                    sequel = tuple(other for other in others if other.call in model.writes)
                    change = int(changes_the_state(store, step))
                    writes.append(replace(here, calls=(step,), reads=reads, sequel=sequel, change=change))
                pairs.extend(
                    replace(here, calls=(step, other))
                    for (step, call), (other, its_call) in itertools.combinations(offers, 2)
                    if not model.writes.isdisjoint((step.call, other.call)) and model.may_overlap(call, its_call)
                )
                yield from writing[:1]

        return execute(self._context, model.ignoring(generator.config, ignored), steps), writes, pairs

    def change_at(self, events: list[Event], place: int) -> int:
        """Returns how much the reads on either side of a write differ: the size of the lesser of each unequal pair."""
        before, after = self._replies(reversed(events[:place])), self._replies(events[place + 1 :])
        pairs = ((before[call], after[call]) for call in before.keys() & after.keys())
        # Sorted, since the order of a list may change at any time.
        return sum(min(len(old), len(new)) for old, new in pairs if sorted(old) != sorted(new))

    def _consider_plain_beginning(self, audited: History) -> None:
        events = list(itertools.takewhile(lambda event: is_plain(self._context.suite, event.step), audited.events))
        lead_up, writes = list[Step](), self._model.writes
        last: tuple[Site, Call] | None = None
        for place, event in ((place, event) for place, event in enumerate(events) if event.step.call in writes):
            step, call, later = event.step, Call(event.step.call, event.params), events[place + 1 : place + _AHEAD]
            if event.reply.get("outcome") == "refused":
                if last and self._model.may_overlap(last[1], call):
                    self.rivals.setdefault((last[1].method, step.call, event.reply["reason"]), last[0].beside(step))
            elif later and ((change := self.change_at(events, place)) or last is None):
                if last and len(last[0].lead_up) + 1 == len(lead_up):
                    self.neighbours.setdefault((last[1].method, step.call), last[0].beside(step))
                reads: dict[str, Step] = {}
                for read in (one.step for one in later if one.step.call not in writes):
                    reads.setdefault(read.call, read)
                sequel = tuple(one.step for one in later if one.step.call in writes)[: _SEQUEL - 1]
                last = Site(audited.config, tuple(lead_up), (step,), tuple(reads.values()), sequel, change), call
                self._keep(last[0], has_outcome="outcome" in event.reply)
            lead_up.append(step)

    def _consider_reads(self, audited: History) -> None:
        lead_up: tuple[Step, ...] = ()
        for event in itertools.takewhile(lambda event: is_plain(self._context.suite, event.step), audited.events):
            step, known = event.step, self.fullest.get(event.step.call)
            if step.call in self._model.writes:
                lead_up += (step,)
            elif lead_up and not (known and len(lead_up) > _SHORT_LEAD_UP):
                size = len(encode(event.reply))
                is_fuller = not known or size > known.change or len(known.lead_up) > _SHORT_LEAD_UP
                call = Call(step.call, event.params)
                if is_fuller and not shows_an_empty_store(self._context, audited.config, call, event.reply):
                    self.fullest[step.call] = Site(audited.config, lead_up, (step,), change=size)

    def _keep(self, site: Site, has_outcome: bool) -> None:
        method = site.calls[0].call
        if site.change > self.boldest.setdefault(method, site).change:
            self.boldest[method] = site
        # One that changed nothing, such as a pop from an empty list, has nothing to race for.
        if has_outcome and not self.first.setdefault(method, site).change and site.change:
            self.first[method] = site

    def _consider_refusals_and_holds(self, audited: History) -> None:
        events = [event for event in audited.events if event.step.call in (*self._model.writes, RELEASE)]
        steps, held, site = tuple(event.step for event in events), None, None
        for place, (step, event) in enumerate(zip(steps, events, strict=True)):
            site, outcome = Site(audited.config, steps[:place], (unheld(step),)), (event.reply or {}).get("outcome")
            if step.call == RELEASE or outcome == "held":
                held = site if outcome == "held" else None
            elif held:
                self.holds.append(held.beside(step))
            elif is_plain(self._context.suite, step):
                self.writes.setdefault(repr(step), step)
                if outcome == "refused":
                    self.refusals.setdefault((step.call, event.reply["reason"]), site)
        if site and site.lead_up and all(step.call != RELEASE for step in steps):
            self.endings.append(site)

    def _replies(self, events: Iterable[Event]) -> dict[bytes, bytes]:
        reads = itertools.takewhile(lambda event: event.step.call not in self._model.writes, events)
        return {encode((event.step.call, event.params)): encode(event.reply) for event in reads}
