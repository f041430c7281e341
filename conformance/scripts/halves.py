"""The script of an upgrade's finding. The new release runs it, and has the old one's interpreter take the other half.

Its outline comes from the old release alone, on which the steps work, with a reopen in place of each change of release.
"""

import os
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from statecert.scripts.drafts import Drafts, Interface, error_names
from statecert.scripts.factories import factory_of
from statecert.scripts.formatting import indented
from statecert.scripts.layout import Layout, function_of, is_async
from statecert.scripts.modelled import as_json, bound_outline, connecting, long_outline
from statecert.scripts.outline import ANY_ERROR, Case, Check, Outline
from statecert.scripts.running import result_of
from statecert.scripts.trials import Trials
from statecert.scripts.values import quoted

_SECONDS_FOR_A_RUN = 180


@dataclass(frozen=True)
class Sides:
    new_python: str
    new_path: str
    """The PYTHONPATH of the new release."""
    migrate: str = ""
    reset: str = ""


@dataclass(frozen=True, kw_only=True)
class Halves(Layout):
    sides: Sides
    store_folder: str
    """The source of the folder that the factory gets."""

    def code(self) -> str:
        titled = (
            [f"# In {name.replace('_', ' ')}:", *(lines or ["# The store is opened."])] for name, lines in self.halves()
        )
        return self._spelled("\n\n".join("\n".join(lines) for lines in titled))

    def halves(self) -> Iterator[tuple[str, list[str]]]:
        for number, (lines, _) in enumerate(self._segments()):
            turn = f"_turn_{number // 2 + 1}" * (number > 1)
            yield f"the_{'new' if number % 2 else 'old'}_release{turn}", lines

    def _parts(self, title: str) -> tuple[str, str]:
        halves = list(self.halves())
        functions = {
            name: self._opened(lines, resumes=at > 0, is_last=False) for at, (name, lines) in enumerate(halves)
        }
        blocks = [f"OLD_PYTHON = {quoted(sys.executable)}", *(function_of(*half) for half in functions.items())]
        body = "\n\n\n".join(filter(None, [*blocks, self.outline.appendix, "\n".join(self._running(functions))]))
        # The working folder may hold the new release's source, which must not hide the old release.
        imports = self._imports(body, ["import subprocess"]).replace("sys.path.insert(0, ", "sys.path.append(")
        return f'"""{title}"""\n\n{imports}', body

    def _running(self, functions: dict[str, list[str]]) -> Iterator[str]:
        shared = "folder, run" if self.is_disposable else "folder"
        flag = ', "--disposable"' * self.is_disposable
        lines = self._shell(self.sides.reset)
        yield "# A store may leave threads behind, which would keep Python from exiting."
        yield "sys.excepthook = lambda *error: (sys.__excepthook__(*error), os._exit(1))"
        for number, (name, body) in enumerate(functions.items()):
            call = f"asyncio.run({name}())" if is_async(body) else f"{name}()"
            if number % 2:
                lines += [*(self._shell(self.sides.migrate) if number == 1 else ()), call]
                continue
            taking = f"{shared} = sys.argv[2{':4' * self.is_disposable}]"
            yield from (f"if sys.argv[1:2] == [{quoted(name)}]:", *indented([taking, call, "os._exit(0)"]))
            lines.append(f"subprocess.run([OLD_PYTHON, __file__, {quoted(name)}, {shared}{flag}], check=True)")
        if self.is_disposable:
            yield 'run = "sc" + uuid.uuid4().hex[:12]  # Keeps the ids apart from those of other runs.'
        if self.sides.migrate or self.sides.reset:
            yield 'os.environ["PATH"] = os.path.dirname(sys.executable) + os.pathsep + os.environ["PATH"]'
        yield from ("with tempfile.TemporaryDirectory() as folder:", *indented(lines), "os._exit(0)")

    def _shell(self, command: str) -> list[str]:
        source = quoted(command) + f'.replace("{{folder}}", {self.store_folder})' * ("{folder}" in command)
        variable = [f'os.environ["STATECERT_FOLDER"] = {self.store_folder}'] * ("STATECERT_FOLDER" in command)
        return [*variable, f"subprocess.run({source}, shell=True, check=True)"] if command else []


def written_in_halves(case: Case, request: dict[str, Any], title: str) -> dict[str, Any] | None:
    """Returns the worker's reply for the first script that shows the fault."""
    sides, target, is_disposable = Sides(**request["sides"]), request["target"], request["is_disposable"]
    programs = {"PATH": os.path.dirname(sides.new_python) + os.pathsep + os.environ.get("PATH", os.defpath)}
    subprocess.run(sides.reset, shell=True, env=os.environ | programs, check=True)
    if request["interface"]:
        interface = Interface(**request["interface"])
        __import__(interface.calls_module)
        factory = result_of(lambda: factory_of(target))
        trials = Trials(case, factory, is_disposable, time.monotonic() + request["seconds"])
        # Only a correct store's values could make an assertion on the store's own API, and no reference has releases.
        own = Drafts(trials, interface, target).as_recorded() if _raises(case) else None
        long = long_outline(case, interface), connecting(factory), 'folder + "/store"'
        drafts = [(own, factory, "folder"), long] if own else [long]
    else:
        drafts = [(*result_of(lambda: bound_outline(case, target)), "folder")]
    for outline, factory, folder in drafts:
        if ended := _ended(case, replace(outline, has_short_ids=True)):
            halves = Halves(ended, factory, is_disposable, sides=sides, store_folder=folder)
            if reply := _verified(halves, title):
                return _tidied(halves, title, request["interface"], reply)
    return None


def _tidied(halves: Halves, title: str, interface: Any, reply: dict[str, Any]) -> dict[str, Any]:
    """Returns the reply for a script without incidental arguments, if that raises the very same error."""
    if not (interface and reply["code"]):
        return reply

    def is_incidental(part: Any) -> bool:
        return isinstance(part.key, str) and part.key.startswith(tuple(interface["incidental"]))

    statements = [replace(one, node=one.node.without(is_incidental)) for one in halves.outline.statements]
    tidy = _verified(replace(halves, outline=replace(halves.outline, statements=statements)), title)
    return tidy if tidy and tidy["raised"] == reply["raised"] else reply


def _raises(case: Case) -> bool:
    is_refused = any(order.was_refused and not order.refusals for order in case.orders)
    return is_refused or bool(case.error and not case.conditions)


def _ended(case: Case, outline: Outline) -> Outline | None:
    """Returns the outline with the exception or the assertion that shows the fault, unless it has neither."""
    if _raises(case):
        statements = [replace(one, refusals=()) if one.place == case.place else one for one in outline.statements]
        return replace(outline, statements=statements, raises=next(iter(error_names(case.error)), ANY_ERROR))
    condition = " or ".join(case.conditions) + "".join(f", {subject}" for subject in case.subjects[:1])
    return as_json(replace(outline, check=Check(condition, (), tuple(case.imports)))) if case.conditions else None


def _verified(halves: Halves, title: str) -> dict[str, Any] | None:
    """Runs the script, which must fail in its last half. An assertion must also hold on the old release alone."""
    sides, outline, (*_, (last, _)) = halves.sides, halves.outline, halves.halves()
    status, errors = _run(halves, sides.new_python, sides.new_path)
    name = r"\w+(Error|Exception)" if outline.raises == ANY_ERROR else outline.raises
    raised = re.search(rf"(?m)^[\w.]*\b{name}\b.*", errors.partition(f", in {last}\n")[2])
    if not (status and raised):
        return None
    alone = replace(halves, sides=replace(sides, migrate=""))
    if outline.check and _run(alone, sys.executable, os.environ.get("PYTHONPATH", ""))[0] != 0:
        return None
    return {
        "text": halves.script(title),
        "code": "" if outline.check or outline.appendix else halves.code(),
        "got": [],
        "ours": [quoted(outline.prefix)],
        "raised": "" if outline.check else raised[0],
        "passed_on": "the old release alone" if outline.check else "",
    }


def _run(halves: Halves, python: str, path: str) -> tuple[int | None, str]:
    with tempfile.TemporaryDirectory() as folder, suppress(subprocess.TimeoutExpired):
        script = Path(folder, "script.py")
        script.write_text(halves.script())
        command, environment = [python, str(script), *["--disposable"] * halves.is_disposable], {"PYTHONPATH": path}
        ran = subprocess.run(command, env=os.environ | environment, capture_output=True, timeout=_SECONDS_FOR_A_RUN)
        sys.stderr.buffer.write(ran.stderr)  # STATECERT_DEBUG shows it.
        sys.stderr.flush()
        return ran.returncode, ran.stderr.decode(errors="replace")
    return None, ""
