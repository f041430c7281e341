"""Programs for a framework's real runtime: how a suite declares them, and how the replies to them are judged.

A target runs a program twice, on a reference store and on the store under test, and replies with what the application
observed each time. Comparing the two lists needs no framework, so a tape can be judged again anywhere.
"""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence

from statecert.models.step import Json, Violation, same_json
from statecert.reports.text import clipped, word
from statecert.strategies import awkward
from statecert.strategies.choices import Choices
from statecert.structs import Struct
from statecert.suite.arguments import Draw, Records, Scene, Theme
from statecert.suite.draw import integers, one_of

RUN, START, RESUME = "run_program", "start_program", "resume_program"
"""`start_program` stops a program after some writes, and `resume_program` goes on with it after a restart."""
PROGRAM_CALLS = (RUN, START, RESUME)
PORTABLE = "portable"
"""`{"portable": program}` is started by one release, stopped after `writes` requests, and resumed by another."""

_WRITES = integers()
_TEXT = {"type": "string"}
_OBSERVATIONS = {
    "type": "array",
    "items": {
        "type": "object",
        "required": ["rule", "what", "value", "tests"],
        "properties": {"rule": _TEXT, "what": _TEXT, "value": {}, "wanted": {}, "tests": {"type": "boolean"}},
    },
}
_COMPARISON = {
    "type": "object",
    "required": ["expected", "observed", "error", "framework_faults", "writes"],
    "properties": {
        "expected": _OBSERVATIONS,
        "observed": _OBSERVATIONS,
        "error": _TEXT,
        "framework_faults": {"type": "array", "items": _TEXT},
        "writes": {"type": "integer", "minimum": 0},
    },
}


class Programs(Struct, frozen=True, kw_only=True):
    rules: Mapping[str, str]
    strict_rules: Mapping[str, str] = {}
    program: Draw
    """Every value that it admits must be runnable, so that the shrinker can drop and swap freely."""
    directed: Sequence[Json]
    """Run on every seed. Together they use every feature."""
    resumable: Sequence[Json] = ()
    """Those that are stopped at a write and resumed. Each makes its writes in a fixed order."""
    portable: Sequence[Json] = ()
    """Those for an upgrade. The module `x_portable` plays them, with only what old releases of the runtime have."""
    random: int
    """How many are drawn in a default run."""
    requires: str
    """The requirement that installs the runtime."""
    installer: str = "pip install"
    describe: Callable[[Json], str] | None = None
    rests_on: Mapping[str, Sequence[str]] = {}
    """For each rule, the rules of direct calls whose faults would break it too, the likeliest first."""

    @property
    def rule_names(self) -> list[str]:
        return [*self.rules, *self.strict_rules]

    def arguments(self, method: str) -> Records:
        started = one_of(self.program, Records({PORTABLE: self.program})) if self.portable else self.program
        fields = {RUN: {"program": self.program}, START: {"program": started, "writes": _WRITES}, RESUME: {}}
        return Records(fields[method])

    def definitions(self) -> Json:
        """Returns the schemas of the three calls."""
        found = {}
        for method in PROGRAM_CALLS:
            found[f"{method}.params"] = self.arguments(method).params_schema()
            found[f"{method}.result"] = _result_schema({} if method == START else _COMPARISON)
        return found

    def drawn(self, seed: str, strict: bool) -> Json:
        choices = Choices(seed.encode())
        theme = Theme(strict, awkward.family(choices), is_plain=False)
        program: Json = self.program.pick(Scene(theme, choices, None, (), {}))
        return program

    def in_words(self, params: Json) -> str:
        program = params.get("program")
        if program is None:
            return ""
        unit, program = ("request", program[PORTABLE]) if PORTABLE in program else ("write", program)
        text = clipped(self.describe(program), 400) if self.describe else word(program, 400)
        return f"{text}  (stopped before {unit} {params['writes'] + 1})" if "writes" in params else text

    def judge(self, comparison: Json, ignored: Collection[str]) -> tuple[str, ...] | Violation:
        """Returns the hits, or the first observation in which the store under test parts from the reference."""
        place = self.first_difference(comparison, ignored)
        if place is None:
            pairs = zip(comparison["expected"], comparison["observed"], strict=False)
            return tuple(due["rule"] for due, _ in pairs if due["tests"] and self._is_judged(due, ignored))
        due, seen = comparison["expected"][place], comparison["observed"][place : place + 1]
        expected = f"{clipped(due['what'], 200)} as on a reference store"
        if not seen:
            return Violation(due["rule"], expected, detail=f"the program raised {comparison['error']}")
        if seen[0]["what"] != due["what"]:
            return Violation(due["rule"], expected, detail=f"the program came to {clipped(seen[0]['what'], 200)}")
        return Violation(due["rule"], expected, due.get("wanted", due["value"]), seen[0]["value"])

    def first_difference(self, comparison: Json, ignored: Collection[str]) -> int | None:
        observed = comparison["observed"]
        for place, due in enumerate(comparison["expected"]):
            is_on_course = place < len(observed) and observed[place]["what"] == due["what"]
            is_right = is_on_course and any(same_json(observed[place]["value"], one) for one in allowed_by(due))
            if not is_right and self._is_judged(due, ignored):
                return place
            if not is_on_course:
                break
        return None

    def _is_judged(self, observation: Json, ignored: Collection[str]) -> bool:
        return observation["rule"] in self.rule_names and observation["rule"] not in ignored


def allowed_by(observation: Json) -> Iterator[object]:
    """Yields the reference's value, and what the program wanted. Those differ where the framework is at fault."""
    yield observation["value"]
    if "wanted" in observation:
        yield observation["wanted"]


def _result_schema(value: Json) -> Json:
    """A target refuses a program if it cannot import the runtime."""
    return {
        "type": "object",
        "required": ["outcome"],
        "properties": {"outcome": {"enum": ["ok", "refused"]}},
        "if": {"properties": {"outcome": {"const": "refused"}}},
        "then": {"required": ["reason"], "properties": {"reason": _TEXT}},
        "else": {"required": ["value"], "properties": {"value": value}},
    }
