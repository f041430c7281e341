"""Chooses the calls that meet a lost connection or a failing disk, and the moments at which they do.

Each call is first made with a fault that never comes, which shows its exchanges with the server and the files that it
writes. The calls then take turns, each with its likeliest faults first, so that a short plan reaches them all.
"""

import itertools
from collections.abc import Callable, Generator, Iterable, Iterator
from functools import partial

from msgspec.structs import replace

from statecert.drive.accidents import retried
from statecert.drive.executor import ReadBack, Steps
from statecert.drive.open_store import OpenStore
from statecert.generate.aftermath import after_a_cut, fits
from statecert.generate.material import Histories, Material
from statecert.generate.sites import Site
from statecert.judge.history import History
from statecert.models.rules import CANCEL_SAFE
from statecert.models.trace import NEVER, REOPEN, Fault, FaultKind, Step
from statecert.transports.injection import Attempt

NO_TRAFFIC, NO_FILES = "no_traffic", "no_files"
"""The counts which say that no call used the relay, and that no write changed a file."""

_FIRST_EXCHANGES, _LAST_EXCHANGES = 4, 8
_SURVEYS_TO_FIND_USE = 8
_RANDOM_SITES = 4

_Faults = Callable[[Material, Site, Attempt], list[Fault]]


def lost_connections(material: Material) -> Histories:
    survey = Fault("request-lost", NEVER)
    return _histories(material, survey, _connection_faults, Fault("reply-late"), NO_TRAFFIC)


def disk_faults(material: Material) -> Histories:
    return _histories(material, Fault("disk-full", NEVER), _disk_faults, Fault("locked"), NO_FILES)


def _histories(material: Material, survey: Fault, faults_of: _Faults, slow: Fault, if_unused: str) -> Histories:
    """Yields traces without end: of the scenarios' calls, and then of random ones. A survey is followed by a fault."""
    sites, is_first = _directed_sites(material), True
    if not (yield from _is_used(material, sites, survey, if_unused)):
        return
    while True:
        turns = [_at_one_site(material, site, survey, faults_of, turn) for turn, site in enumerate(sites)]
        if is_first and material.plan.waits_out_faults:
            turns[:0] = [_until_waited_out(material, some, survey, slow) for some in _reads_and_writes(material, sites)]
        while turns:
            for turn in list(turns):
                if histories := next(turn, None):
                    yield from histories
                else:
                    turns.remove(turn)
        history, writes, _ = material.sites.walk(material.masking.skipped)
        yield history
        sites, is_first = [site for site in writes[::-1] if _may_fail(material, site)][:_RANDOM_SITES], False


def _is_used(material: Material, sites: list[Site], survey: Fault, if_unused: str) -> Generator[History, None, bool]:
    """Tells whether any of the first writes reaches the relay or a file. If none does, the last history says so."""
    writes = _reads_and_writes(material, sites)[1][:_SURVEYS_TO_FIND_USE]
    for site in writes:
        history, seen = _run(material, site, survey)
        is_used = bool(history.failure or seen.exchanges or seen.files)
        history.counts[if_unused] = not is_used and site is writes[-1]
        yield history
        if is_used:
            return True
    return False


def _at_one_site(
    material: Material, site: Site, survey: Fault, faults_of: _Faults, turn: int
) -> Iterator[list[History]]:
    history, seen = _run(material, site, survey, turn)
    surveyed = [history]
    for number, fault in enumerate(() if history.failure else faults_of(material, site, seen)):
        yield [*surveyed, _run(material, site, fault, turn + number)[0]]
        surveyed = []
    if surveyed:
        yield surveyed


def _until_waited_out(material: Material, sites: list[Site], survey: Fault, slow: Fault) -> Iterator[list[History]]:
    """Tries a fault that costs seconds until a call has had to wait for it. The others would wait as long."""
    for site in sites:
        last = 0 if slow.is_of_the_disk else max(_run(material, site, survey)[1].exchanges - 1, 0)
        history, seen = _run(material, site, replace(slow, at=last))
        yield [history]
        if seen.is_slow or not seen.is_met:
            return


def _connection_faults(material: Material, site: Site, seen: Attempt) -> list[Fault]:
    """The last exchange comes first: a lost reply there invites a second write, and a lost request tears one."""
    numbers = range(seen.exchanges)
    last, *earlier = sorted({0, *numbers[:_FIRST_EXCHANGES], *numbers[-_LAST_EXCHANGES:]}, reverse=True)
    is_write = site.calls[0].call in material.suite.model.writes
    may_cancel = "cancellable" in material.context.capabilities and (CANCEL_SAFE in material.tested or not is_write)
    cancels: list[FaultKind] = ["reply-after-cancel"] if may_cancel else []
    faults = [Fault("reply-lost", last), *([Fault("request-lost", last)] if is_write and earlier else [])]
    faults += [Fault("server-down"), *(Fault(kind, last) for kind in cancels)]
    faults += [*(Fault("reply-lost", at) for at in earlier), Fault("reply-cut", last), Fault("idle-closed")]
    kinds: list[FaultKind] = ["request-lost", *cancels, "reply-cut"]
    faults += [Fault(kind, at) for kind in kinds for at in (last, *earlier)]
    return list(dict.fromkeys(faults)) if seen.exchanges else []


def _disk_faults(material: Material, site: Site, seen: Attempt) -> list[Fault]:
    """Stops each file half-way through what the call adds to it, one byte short of that, and before it."""
    spans = [(before if before < after else 0, after) for before, after in seen.files[::-1] if after]
    middles, ends = [(start + end) // 2 for start, end in spans], [end - 1 for _, end in spans]
    sizes = [*middles[:1], 0, *middles, *ends, *(start for start, _ in spans)] if seen.files else []
    full, few = [Fault("disk-full", size) for size in sizes], [Fault("no-descriptors", left) for left in range(3)]
    return list(dict.fromkeys([*full[:2], few[0], *full[2:], *few[1 : 3 if full else 2]]))


def _run(material: Material, site: Site, fault: Fault, turn: int = 0) -> tuple[History, Attempt]:
    """Runs the site's call with the fault, then related writes, and reads the store back through a new object too."""
    call = site.calls[0]

    def aftermath(store: OpenStore) -> Steps:
        yield from after_a_cut(store, call, site.sequel, turn)
        if "durable" in material.context.capabilities:
            yield from (Step(REOPEN), ReadBack())

    history = retried(partial(site.run, material.context, replace(call, fault=fault), *site.reads, then=aftermath))
    return history, next((event.attempt for event in history.events if event.step.fault and event.attempt), Attempt())


def _directed_sites(material: Material) -> list[Site]:
    """Returns writes and reads by turns, and then the same ones through the store's other flavour of methods."""
    sites = material.sites
    writes = [*sites.boldest.values(), *(site for site in sites.first.values() if site not in sites.boldest.values())]
    pairs = itertools.zip_longest(writes, sites.fullest.values())
    chosen = [site for pair in pairs for site in pair if site and _may_fail(material, site)]
    return [*chosen, *_in_other_flavours(material, chosen)]


def _in_other_flavours(material: Material, sites: Iterable[Site]) -> Iterator[Site]:
    flavours = list(material.suite.flavours)
    for site, flavour in itertools.product(sites, flavours):
        call = site.calls[0]
        other = replace(call, args={name: flavour if value in flavours else value for name, value in call.args.items()})
        if other != call and fits(material.suite, other):
            yield replace(site, calls=(other,))


def _reads_and_writes(material: Material, sites: list[Site]) -> tuple[list[Site], list[Site]]:
    writes = [site for site in sites if site.calls[0].call in material.suite.model.writes]
    return [site for site in sites if site not in writes], writes


def _may_fail(material: Material, site: Site) -> bool:
    call, interface = site.calls[0], material.suite.interface
    is_tied = interface.calls[call.call].local or not interface.handle_params.isdisjoint(call.args)
    return not is_tied and material.context.may_cut_short(call.call)
