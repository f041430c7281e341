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
from statecert.generate.programs import faulty_runs
from statecert.generate.sites import Site
from statecert.judge.history import History
from statecert.models.rules import CANCEL_SAFE, FAULT_FAMILIES
from statecert.models.trace import NEVER, REOPEN, Fault, FaultKind, Step
from statecert.transports.injection import Attempt

NO_TRAFFIC, NO_FILES = "no_traffic", "no_files"
"""The counts which say that no call used the relay, and that no write changed a file."""

_FIRST_EXCHANGES, _LAST_EXCHANGES = 4, 8
_SURVEYS_TO_FIND_USE = 8
_MOST_WALKS = 4
_MOST_BREAKDOWNS = 4
"""Each costs a new process, or a long wait for a call that hangs."""
_PARTS_OF_A_FILE = 16
_COUNTS_EXCHANGES, _MEASURES_FILES = Fault("request-lost", NEVER), Fault("disk-full", NEVER)

_Faults = Callable[[Material, Site, Attempt], list[Fault]]


def lost_connections(material: Material) -> Histories:
    return _histories(material, _COUNTS_EXCHANGES, _connection_faults, Fault("reply-late"), NO_TRAFFIC)


def disk_faults(material: Material) -> Histories:
    return _histories(material, _MEASURES_FILES, _disk_faults, Fault("locked"), NO_FILES)


def programs_cut_off(material: Material) -> Histories:
    def faults_of(seen: Attempt) -> list[Fault]:
        return [Fault(kind, at) for at in range(seen.exchanges) for kind in ("request-lost", "reply-lost")]

    return faulty_runs(material, _COUNTS_EXCHANGES, faults_of)


def programs_with_disk_faults(material: Material) -> Histories:
    def faults_of(seen: Attempt) -> list[Fault]:
        sizes = (after * part // _PARTS_OF_A_FILE for _, after in seen.files for part in range(1, _PARTS_OF_A_FILE))
        return [Fault("disk-full", size) for size in dict.fromkeys(sizes)]

    return faulty_runs(material, _MEASURES_FILES, faults_of)


def _histories(material: Material, survey: Fault, faults_of: _Faults, slow: Fault, if_unused: str) -> Histories:
    """Yields traces of the scenarios' calls and then of random ones, until the store has too often broken down."""
    directed = _directed_sites(material)
    if not (yield from _is_used(material, directed, survey, if_unused)):
        return
    drawn = yield from _random_sites(material)
    # A scenario may make a write only where it changes nothing, as a pop from an empty list.
    sites = [site for site in directed if site.change] + drawn
    sites += _in_other_flavours(material, sites)
    some = _reads_and_writes(material, sites) if material.plan.waits_out_faults else ()
    turns, breakdowns = [_until_waited_out(material, own, survey, slow) for own in some], 0
    while True:
        turns += [_at_one_site(material, site, survey, faults_of, turn) for turn, site in enumerate(sites)]
        for history in _by_turns(turns):
            yield history
            failure = history.failure
            if failure and any(failure.rule == family.rule for family in FAULT_FAMILIES):
                material.broken_by_faults.add(failure.rule)
                breakdowns += _MOST_BREAKDOWNS // 2 if failure.is_silence else bool(failure.call_error)
            if breakdowns >= _MOST_BREAKDOWNS:
                return
        sites = yield from _random_sites(material)


def _by_turns(turns: list[Iterator[list[History]]]) -> Histories:
    while turns:
        turn = turns.pop(0)
        if histories := next(turn, None):
            turns.append(turn)
            yield from histories


def _random_sites(material: Material) -> Generator[History, None, list[Site]]:
    """Returns, for each write that short random traces come upon, a call that changes a store with data in it."""
    found, writes = dict[str, Site](), material.suite.model.writes
    wanted = {call for call in writes - material.context.absent if not material.suite.interface.calls[call].local}
    for _ in range(_MOST_WALKS):
        history, sites, _ = material.sites.walk(material.masking.skipped)
        yield history
        found = {
            one.calls[0].call: one for one in sites if one.change and one.lead_up and _may_fail(material, one)
        } | found
        if found.keys() >= wanted:
            break
    return list(found.values())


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
    is_write = call.call in material.suite.model.writes

    def aftermath(store: OpenStore) -> Steps:
        reopening = (Step(REOPEN), ReadBack()) if "durable" in material.context.capabilities else ()
        is_acknowledged = any(event.step.fault and event.reply for event in store.history.events)
        # A later write may save what this one failed to, or a new object may write after half a record.
        if store.fault and is_write and (is_acknowledged or turn % 3 == 2):
            yield from (ReadBack(), *reopening)
        # A reply that belongs to an earlier call shows only once the replies differ, so writes follow a read too.
        yield from after_a_cut(store, call if is_write else site.lead_up[-1], site.sequel, turn)
        yield from reopening

    history = retried(partial(site.run, material.context, replace(call, fault=fault), *site.reads, then=aftermath))
    return history, next((event.attempt for event in history.events if event.step.fault and event.attempt), Attempt())


def _directed_sites(material: Material) -> list[Site]:
    """Returns the scenarios' writes and reads, by turns."""
    pairs = itertools.zip_longest(material.sites.boldest.values(), material.sites.fullest.values())
    return [site for pair in pairs for site in pair if site and _may_fail(material, site)]


def _in_other_flavours(material: Material, sites: Iterable[Site]) -> list[Site]:
    """Returns the same calls through the store's sync methods where they used its async ones, and the reverse."""
    flavours, found = list(material.suite.flavours), []
    offered = [flavour for flavour, call in material.suite.flavours.items() if call not in material.context.absent]
    for site, flavour in itertools.product(sites, offered if len(offered) > 1 else ()):
        call = site.calls[0]
        other = replace(call, args={name: flavour if value in flavours else value for name, value in call.args.items()})
        if other != call and fits(material.suite, other):
            found.append(replace(site, calls=(other,)))
    return found


def _reads_and_writes(material: Material, sites: list[Site]) -> tuple[list[Site], list[Site]]:
    writes = [site for site in sites if site.calls[0].call in material.suite.model.writes]
    return [site for site in sites if site not in writes], writes


def _may_fail(material: Material, site: Site) -> bool:
    call, interface = site.calls[0], material.suite.interface
    is_tied = interface.calls[call.call].local or not interface.handle_params.isdisjoint(call.args)
    return not is_tied and material.context.may_cut_short(call.call)
