"""Makes generated source pleasant to read: plain names, sorted imports and lines that fit."""

import itertools
import re
import sys
from collections import Counter
from collections.abc import Iterable, Iterator

from statecert.scripts.outline import VARIABLE, variables_in
from statecert.scripts.values import braces_doubled

WIDTH = 120
STRING = re.compile(r'(?<![\w"])([bf]?)("(?:[^"\\\n]|\\.)*")')
_LONGEST_INLINED, _SHORT_VALUE = 108, 30
_ASSIGNMENT = re.compile(r"\s*(\w+_v\d+) = ([^#]*)")
_CALL_ON_A_STORE = re.compile(r"await |async |^(list\()?[a-z_0-9]+\.\w+\(")


def indented(lines: Iterable[str]) -> list[str]:
    return [f"    {line}" for line in lines]


def inlined(lines: list[str]) -> list[str]:
    """Returns the lines without each variable that is used once, in the next call, if its value fits there."""
    lines, uses = list(lines), Counter(variables_in("\n".join(lines)))
    for at in reversed(range(len(lines))):
        assignment = _ASSIGNMENT.fullmatch(lines[at])
        if not assignment or uses[assignment[1]] != 2 or _CALL_ON_A_STORE.search(assignment[2]):
            continue
        name, value = assignment.groups()
        user = next(
            other
            for other in range(at + 1, len(lines) + 1)
            if other == len(lines) or name in variables_in(lines[other])
        )
        if user < len(lines) and not lines[user].startswith("assert ") and re.search(rf"[(= ]{name}[,)]", lines[user]):
            line = re.sub(rf"\b{name}\b", value.replace("\\", "\\\\"), lines[user])
            if len(VARIABLE.sub(r"\1", line)) <= _LONGEST_INLINED or len(value) <= _SHORT_VALUE:
                lines[user] = line
                del lines[at]
    return lines


def finished(source: str, prefix: str, new_prefix: str, keeps_numbers: bool) -> str:
    """Returns the source with its final names, another prefix before its ids, and its long lines wrapped."""

    def with_new_prefix(string: re.Match[str]) -> str:
        marks, text = string.groups()
        if prefix not in text or marks == "b":
            return string[0]
        if "{" in new_prefix and not marks:
            return "run" if text[1:-1] == prefix else "f" + braces_doubled(text).replace(prefix, new_prefix)
        return marks + text.replace(prefix, new_prefix)

    source = STRING.sub(with_new_prefix, source)
    if keeps_numbers:
        return source
    return "\n".join(part for line in _renamed(source).split("\n") for part in _wrapped(line))


def sorted_imports(lines: Iterable[str]) -> tuple[list[str], list[str]]:
    """Returns the standard library's imports and the others, with one line for each module."""
    names: dict[str, set[str]] = {}
    for line in lines:
        start, _, listed = line.rpartition("import ")
        if start:
            names.setdefault(start, set()).update(listed.split(", "))
        else:
            names.update({f"import {module}": set() for module in listed.split(", ")})
    merged = [f"{start}import {', '.join(sorted(some))}" if some else start for start, some in names.items()]
    merged.sort(key=lambda line: (line.startswith("from"), line))
    standard = [line for line in merged if line.split()[1].partition(".")[0] in sys.stdlib_module_names]
    return standard, [line for line in merged if line not in standard]


def _renamed(source: str) -> str:
    taken = set(re.findall(r"(?m)(?:^\s*| as |def |import )([a-z_]\w*)(?= =|:|\(|$)", source)) | {"folder", "run", "n"}
    taken.update(re.findall(r"(?<![.\w])([a-z_]\w*)\(", source))  # A factory may be named as its store would be.
    names: dict[str, str] = {}
    for variable in VARIABLE.finditer(source):
        if variable[0] not in names:
            stems = (variable[1] + str(number) * (number > 1) for number in itertools.count(1))
            names[variable[0]] = next(stem for stem in stems if stem not in taken)
            taken.add(names[variable[0]])
    return VARIABLE.sub(lambda variable: names[variable[0]], source)


def _wrapped(line: str) -> Iterator[str]:
    """Yields the line in pieces, each cut after a comma inside brackets, and as far outside as can be."""
    margin = " " * (len(line) - len(line.lstrip()) + 4)
    if len(line) > WIDTH and line.lstrip().startswith("assert ") and " or " in line:
        line = line.replace("assert ", "assert (", 1) + ")"
    bare = STRING.sub(lambda string: "_" * len(string[0]), line).partition("#")[0]
    depths = list(itertools.accumulate((character in "([{") - (character in ")]}") for character in bare))
    breaks = [one.end() for one in re.finditer(r", | (?=or |for )", bare) if depths[one.start()]]
    start, before = 0, ""
    while len(before) + len(bare.rstrip()) - start > WIDTH and (later := [at for at in breaks if at > start]):
        fitting = [at for at in later if len(before) + at - start <= WIDTH] or later[:1]
        cut = min(
            [at for at in fitting if at - start > WIDTH // 2] or fitting[-1:], key=lambda at: (depths[at - 1], -at)
        )
        yield before + line[start:cut].rstrip()
        start, before = cut, margin
    yield before + line[start:]
