"""Lays an outline out as the text of a script."""

import itertools
import re
import textwrap
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from statecert.scripts import faults, stopping
from statecert.scripts.excerpt import excerpt
from statecert.scripts.formatting import finished, indented, inlined, sorted_imports
from statecert.scripts.outline import OWN_IMPORT, Factory, Outline, Statement, variables_in
from statecert.scripts.values import quoted, with_comprehensions

HANG_SECONDS = 10
_LANES = ("first", "second", "third", "fourth")
_KILL = "os.kill(os.getpid(), signal.SIGKILL)"
_STOPPING = "# The rest stops a call at a line of the store, so that the timing is the same on every run."
_GUARD = """\
if "--disposable" not in sys.argv:
    argparse.ArgumentParser().error("a faulty store may empty its database: run this again with --disposable")"""
_ENDING_BY_FORCE = """\
# The store leaves threads behind, which would keep Python from exiting.
sys.excepthook = lambda *error: (sys.__excepthook__(*error), os._exit(1))"""
_MODULES = ("argparse", "asyncio", "faulthandler", "json", "multiprocessing", "os", "random", "signal", "sys")
_USUAL_IMPORTS = {
    **{rf"\b{name}\.": f"import {name}" for name in (*_MODULES, "tempfile", "threading", "time", "uuid")},
    **{rf"with.* {name}\(": f"from contextlib import {name}" for name in ("closing", "suppress")},
    r"\bPath\(": "from pathlib import Path",
}


@dataclass(frozen=True)
class Layout:
    outline: Outline
    factory: Factory
    is_disposable: bool = False
    is_steady: bool = False
    """For a reference store, which is in memory: it is never reopened or killed, and no call is stopped."""
    order: Sequence[int] | None = None
    """With this, the steps at these places are taken one by one."""
    takes_notes: bool = False
    """Whether each statement is followed by `note(target, {variable: value})`."""

    def script(self, title: str = "") -> str:
        head, body = self._parts(title)
        return f"{head}\n\n\n{self._spelled(body)}\n"

    def subjects(self) -> list[str]:
        """Returns the expressions whose values are shown beside the assertion, with the script's names in them."""
        subjects = self.outline.check.subjects if self.outline.check else ()
        return self._spelled("\n\0".join([self._parts("")[1], *subjects])).split("\n\0")[1:]

    def _parts(self, title: str) -> tuple[str, str]:
        outline, segments = self.outline, self._segments()
        processes: list[list[str]] = [[]]
        for number, (lines, ending) in enumerate(segments):
            processes[-1] += self._opened(lines, resumes=number > 0, is_last=not ending)
            processes += [[]] * (ending == "kill")
        names = [f"before_kill_{number}" for number in range(1, len(processes))]
        functions = dict(zip([*(["before_the_kill"] if len(names) == 1 else names), "main"], processes, strict=True))
        imports, appendix = faults.definitions(outline.steps) if not self.is_steady else ([], [])
        if "scheduled(" in str(processes):
            more, definitions = excerpt({stopping: ["scheduled"]})
            imports, appendix = [*imports, *more], [_STOPPING, *definitions, *appendix]
        blocks = [outline.definitions, *(function_of(name, lines) for name, lines in functions.items())]
        blocks += [outline.appendix, *appendix, "\n".join(self._running(functions))]
        body = "\n\n\n".join(filter(None, blocks))
        setup = [step.setup for step in outline.steps if step.setup and not self.is_steady]
        head = "\n\n".join([f'"""{title}"""', self._imports(body, imports), *setup])
        return head, body

    def code(self) -> str:
        """Returns the part that shows the fault: no imports, and nothing on how the store is made."""
        notes = {"reopen": "# The store is closed and opened again.", "kill": "# A new process opens the store."}
        lines = [line for some, ending in self._segments() for line in [*some, *[notes.get(ending, "")] * bool(ending)]]
        return self._spelled("\n\n".join(filter(None, [self.outline.definitions, "\n".join(lines)])))

    def _spelled(self, body: str) -> str:
        outline = self.outline
        prefix = "{run}" if self.is_disposable else "my" if outline.has_short_ids else outline.prefix
        return finished(body, outline.prefix, prefix, keeps_numbers=self.takes_notes)

    def _imports(self, body: str, more: Sequence[str]) -> str:
        outline, factory = self.outline, self.factory
        nodes = [one.node for one in outline.statements] + [*outline.overlap_refusals]
        nodes += [kind for one in outline.statements for kind, _ in one.refusals]
        wanted = {*outline.imports, *more, *(outline.check.imports if outline.check else ())}
        wanted = wanted.union(*(node.all_imports() for node in nodes))
        wanted = {line for line in wanted if re.search(rf"\b{line.split()[-1]}\b", body) or "," in line}
        wanted = {line for line in wanted if not line.startswith(OWN_IMPORT)}
        middle = [_GUARD] * self.is_disposable
        middle += [f"sys.path.insert(0, {quoted(factory.path)})"] if factory.path is not None else []
        wanted |= {line for use, line in _USUAL_IMPORTS.items() if re.search(use, "\n".join([*middle, body]))}
        standard, others = sorted_imports({*wanted, *factory.imports})
        return "\n\n".join(filter(None, ["\n".join(standard), "\n".join([*middle, *others])]))

    def _running(self, functions: dict[str, list[str]]) -> Iterator[str]:
        outline = self.outline
        *killed, last = (
            f"asyncio.run({name}())" if is_async(lines) else f"{name}()" for name, lines in functions.items()
        )
        lines = []
        for call in killed:
            lines += [f'child = multiprocessing.get_context("fork").Process(target=lambda: {call})', "child.start()"]
            lines += ["child.join()", "if child.exitcode != -signal.SIGKILL:", '    sys.exit("It was not killed.")']
        lines.append(last)
        if "folder" in str(functions):
            lines = ["with tempfile.TemporaryDirectory() as folder:", *indented(lines)]
        if self.is_disposable:
            fresh = f'"sc" + uuid.uuid4().hex[:{len(outline.prefix) - 2}]'
            lines.insert(0, f"run = {fresh}  # Keeps the ids apart from those of other runs.")
        if not outline.raises:
            yield f"faulthandler.dump_traceback_later({HANG_SECONDS}, exit=True)  # Shows where it hangs."
        if outline.leaves_threads:
            yield _ENDING_BY_FORCE
        if outline.rounds > 1 and not self.is_steady:
            yield from ["sys.setswitchinterval(1e-6)"] * any(step.client for step in outline.steps)
            lines = [f"for _ in range({outline.rounds}):  # The fault depends on timing.", *indented(lines)]
        yield from lines + ["os._exit(0)"] * outline.leaves_threads

    def _segments(self) -> list[tuple[list[str], str]]:
        """Returns the lines for each time that the store is open, and whether a reopen or a kill ends that."""
        steps = self.outline.steps
        segments: list[tuple[list[str], str]] = []
        lines: list[str] = []
        places = range(len(steps)) if self.order is None else self.order
        for overlaps, group in itertools.groupby(places, lambda at: self.order is None and bool(steps[at].client)):
            if overlaps:
                lines += self._overlap(list(group))
                continue
            for place in group:
                lines += self._step(place)
                if steps[place].restarts and not self.is_steady:
                    segments.append((inlined(lines), "kill" if steps[place].kills else "reopen"))
                    lines = []
        if (check := self.outline.check) and not self.takes_notes:
            lines += [*self.outline.conversions, f"assert {check.condition}"]
        return [*segments, (lines if self.takes_notes else inlined(lines), "")]

    def _step(self, place: int) -> list[str]:
        step = self.outline.steps[place]
        if self.is_steady:
            return self._lines([place])
        lines = [step.source] if step.source else self._lines([place])
        if step.fault:
            lines = faults.meeting(step, lines)
        elif step.has_raised:
            lines = faults.tried_again(lines, is_last=place == len(self.outline.steps) - 1 and not self.outline.check)
        if step.stops:
            lines = function_of("cut_short", self._lines([place], is_a_lane=True)).split("\n")
            lines.append(f"await scheduled(cut_short, {self._stops([place])}, action={quoted(step.at_stop)})")
        elif step.kill_after_us is not None:
            seconds = max(2 * step.kill_after_us, 1000) / 1e6
            lines.insert(0, f"threading.Timer(random.uniform(0, {seconds}), lambda: {_KILL}).start()")
        return lines + [_KILL] * step.kills

    def _overlap(self, places: list[int]) -> list[str]:
        outline, lanes = self.outline, dict[int, list[int]]()
        for at in places:
            lanes.setdefault(outline.steps[at].client, []).append(at)
        takes_turns = outline.uses_stops and not self.is_steady and any(outline.steps[at].stops for at in places)
        lines, calls, targets = list[str](), list[str](), list[str]()
        for name, lane in zip(_LANES, lanes.values(), strict=False):
            own = [one for one in outline.statements if one.place in lane]
            needed = [one.target for one in own if self._is_checked(one.target)]
            targets.append(f"({', '.join(needed)})" if needed[1:] else needed[0] if needed else "_")
            *before, last = body = inlined(self._lines(lane, is_a_lane=True)) or ["pass"]
            alone = re.fullmatch(r"(?:\w+ = )?await (.*)", last)
            if alone and not takes_turns and not any(" = " not in line or "await" in line for line in before):
                lines += before
                calls.append(alone[1])
                continue
            lines += function_of(name, body + [f"return {', '.join(needed)}"] * bool(needed)).split("\n")
            if takes_turns:
                options = [self._stops(lane)] * any(outline.steps[at].stops for at in lane) + ["waits=True"] * bool(
                    calls
                )
                calls.append(f"scheduled({', '.join([name, *options])})")
            else:
                calls.append(f"{name}()" if is_async(body) else f"asyncio.to_thread({name})")
        gathering = f"{', '.join(targets)} = " * (set(targets) != {"_"}) + f"await asyncio.gather({', '.join(calls)})"
        if not outline.overlap_refusals:
            return [*lines, gathering]
        catching = f"except {_either(outline.overlap_refusals)}:  # A store may refuse a call that overlaps another."
        return [*lines, "try:", f"    {gathering}", catching, "    return"]

    def _stops(self, places: Sequence[int]) -> str:
        stops = (stop for at in places for stop in self.outline.steps[at].stops)
        return f"stops=[{', '.join(f'({quoted(file)}, {line}, {visit})' for file, line, visit in stops)}]"

    def _is_checked(self, variable: str) -> bool:
        return bool(self.outline.check) and variable in variables_in(self.outline.check)

    def _lines(self, places: Sequence[int], is_a_lane: bool = False) -> list[str]:
        outline, lines = self.outline, list[str]()
        statements = [one for one in outline.statements if one.place in places]
        # A lane without async calls runs on a thread as a whole.
        uses_threads = any(one.is_async for one in statements) if is_a_lane else outline.uses_threads
        used = {name for one in outline.statements for name in variables_in(one.node)}
        for place, group in itertools.groupby(statements, lambda one: one.place):
            some = []
            for one in group:
                is_used = self.takes_notes or one.target in used or self._is_checked(one.target)
                some += _statement(one if is_used else replace(one, target=""), uses_threads)
                if self.takes_notes and one.target:
                    # A sketch's graph or runner is not compared, and would be a large snapshot.
                    arguments = variables_in(one.node) if one.role in ("call", "read") else []
                    names = [name for name in dict.fromkeys([*arguments, one.target]) if name not in outline.stores]
                    names = [] if one.role == "verbatim" else names
                    some.append(f"note({one.target!r}, dict({', '.join(f'{name}={name}' for name in names)}))")
            times = len(outline.steps[place].rounds)
            lines += [f"for n in range({times}):", *indented(some)] if times else some
        return lines

    def _opened(self, lines: list[str], resumes: bool, is_last: bool) -> list[str]:
        """Returns the lines inside whatever opens and closes each store that they use."""
        factory, stores = self.factory, self.outline.stores
        used = [name for name in stores if re.search(rf"\b{name}\b", "\n".join(lines))] or list(stores)[:1]
        for name in reversed(used):
            session_id, process = stores[name]
            twins = (other for other in used if stores[other] == (session_id, 0))
            if process and self.is_steady and (twin := next(twins, None)):
                lines = [f"{name} = {twin}", *lines]
                continue
            words = {"SESSION_ID": quoted(session_id), "PREFIX": quoted(self.outline.prefix), "STORE": name}
            words |= {"RESUME": str(resumes or bool(process)), "DISCARD": str(is_last and not process)}
            call, closer = _filled(factory.call, words), _filled(factory.closer, words)
            call = call if self.is_steady else faults.through_the_relay(call, self.outline.steps)
            call = call if factory.needs_a_proxy else re.sub(f"(, )?proxy={re.escape(faults.NO_RELAY)}", "", call)
            lines = _around(lines or ["pass"], name, call, closer, factory)
        return lines


def _filled(template: str, words: dict[str, str]) -> str:
    return re.sub(rf"\b({'|'.join(words)})\b", lambda word: words[word[0]], template)


def _around(lines: list[str], name: str, call: str, closer: str, factory: Factory) -> list[str]:
    if factory.needs_a_thread and is_async(lines):
        call = f"await asyncio.to_thread(lambda: {call})"
    call = f"await {call}" if factory.is_awaited else call
    if closer == f"{name}.close()" and not (factory.closes_async or factory.entered):
        return [f"with closing({call}) as {name}:", *indented(lines)]
    if closer:
        lines = ["try:", *indented(lines), "finally:", f"    {'await ' * factory.closes_async}{closer}"]
    if factory.entered and factory.gives_itself:
        return [f"{name} = {call}", f"{factory.entered} {name}:", *indented(lines)]
    return (
        [f"{factory.entered} {call} as {name}:", *indented(lines)] if factory.entered else [f"{name} = {call}", *lines]
    )


def _statement(statement: Statement, uses_threads: bool) -> list[str]:
    value = str(with_comprehensions(statement.node))
    if statement.role == "argument" and not statement.target:
        return []
    if statement.is_listing:
        value = f"[one async for one in {value}]" if statement.is_async else f"list({value})"
    elif statement.is_async:
        value = f"await {value}"
    if uses_threads and statement.role in ("call", "read") and not statement.is_async:
        value = f"await asyncio.to_thread(lambda: {value})"
    assignment = f"{statement.target} = " * bool(statement.target)
    line = assignment + value + f"  # {statement.comment}" * bool(statement.comment)
    if not statement.refusals:
        return [line]
    if statement.must_be_refused or not statement.target:
        demand = ['raise AssertionError("The store did not refuse that call.")'] * statement.must_be_refused
        return [f"with suppress({', '.join(str(kind) for kind, _ in statement.refusals)}):", *indented([line, *demand])]
    catching = ([f"except {kind}:", f"    {assignment}{instead}"] for kind, instead in statement.refusals)
    return ["try:", f"    {line}", *itertools.chain(*catching)]


def function_of(name: str, lines: list[str]) -> str:
    return f"{'async ' * is_async(lines)}def {name}():\n" + textwrap.indent("\n".join(lines or ["pass"]), "    ")


def is_async(lines: Sequence[str]) -> bool:
    return any(re.search(r"\b(await|async) ", line) for line in lines)


def _either(kinds: Sequence[object]) -> str:
    return f"({', '.join(map(str, kinds))})" if kinds[1:] else str(kinds[0])
