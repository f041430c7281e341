import itertools

from statecert.bugs import RepeatMakesAnotherFork
from statecert.deadlines import Deadline
from statecert.diagnose.shrinker import Shrinker
from statecert.drive.context import RunContext
from statecert.drive.executor import run_trace
from statecert.drive.first_check import first_scenario
from statecert.drive.live_port import LivePort
from statecert.models.trace import Step, Trace
from statecert.strategies.fork import steps as fork
from statecert.strategies.registry.steps import content, put_agent, put_tool, remove, replace, update
from statecert.suite.catalogue import SUITES
from statecert.transports.targets import factory_target
from tests.diagnose.scripted import calls, failed, scripted, skipping

NOISE = [update(put_agent("x")), Step("version"), update(put_tool("y")), Step("snapshot")] * 3


def shrinker_of(script, *steps, tries=1, seconds=60):
    context = scripted(script)
    return Shrinker(context, failed(context, *steps), tries, Deadline(seconds))


def removes(params):
    return any(edit["op"] == "remove_tool" for edit in params.get("edits", ()))


def test_only_the_steps_that_matter_are_left():
    def script(port, method, params, reply):
        return skipping(removes)(port, method, params, reply) if port.has_seen("replace") else None

    best = shrinker_of(script, *NOISE, replace(content({"x": "p"})), *NOISE, update(remove("tool", "y"))).shrink()
    assert calls(best) == ["replace", "update"]
    assert best.trace.steps[0] == replace(content())


def test_only_the_item_that_matters_is_left_of_a_long_list():
    edits = [put_agent(f"a{n}") for n in range(200)]
    shrinker = shrinker_of(skipping(removes), update(*edits[:120], remove("tool", "y"), *edits[120:]))
    (step,) = shrinker.shrink().trace.steps
    assert [edit["op"] for edit in step.args["edits"]] == ["remove_tool"]
    assert shrinker.runs < 40


def test_a_list_is_cut_to_the_length_at_which_the_failure_begins():
    script = skipping(lambda params: len(params["edits"]) > 32)
    (step,) = shrinker_of(script, update(*(put_agent(f"a{n}") for n in range(100)))).shrink().trace.steps
    assert len(step.args["edits"]) == 33


def test_a_repeated_step_is_cut_to_the_count_at_which_the_failure_begins():
    def script(port, method, params, reply):
        return {**reply, "version": 0} if reply["version"] == 256 else None

    (step,) = shrinker_of(script, Step("update", update().args, times=1000)).shrink().trace.steps
    assert step.times == 255


def test_an_awkward_value_stays_only_if_it_matters():
    script = skipping(lambda params: any("\0" in edit["prompt"] for edit in params["edits"]))
    (step,) = shrinker_of(script, update(put_agent("__proto__", "a\0b"))).shrink().trace.steps
    (edit,) = step.args["edits"]
    assert edit["id"] != "__proto__" and edit["prompt"] == "a\0b"


def test_it_never_slips_to_another_rule_but_remembers_one():
    def script(port, method, params, reply):
        if method == "version":
            return {"version": 9 if port.has_seen("replace") else "one"}
        return None

    shrinker = shrinker_of(script, replace(content()), Step("version"))
    best = shrinker.shrink()
    assert (best.failure.rule, calls(best)) == ("monotonic", ["replace", "version"])
    assert [other.failure.rule for other in shrinker.neighbours][:1] == ["well-formed"]


def test_a_failure_that_shows_now_and_then_is_shrunk_with_more_tries():
    showings = itertools.cycle([True, False, False])
    script = skipping(lambda params: removes(params) and next(showings))
    assert calls(shrinker_of(script, *NOISE, update(remove("tool", "y")), tries=3).shrink()) == ["update"]


def test_a_read_leaves_the_overlap_if_the_race_shows_after_it():
    def script(port, method, params, reply):
        return {"version": 9} if method == "version" and port.overlapped.count("update") > 1 else None

    write = update().args
    steps = Step("update", write, client=1), Step("version", client=2), Step("update", write, client=3)
    best = shrinker_of(script, *steps).shrink()
    assert [(step.call, step.client) for step in best.trace.steps] == [("update", 1), ("update", 3), ("version", 0)]


def test_past_its_deadline_it_runs_nothing_and_keeps_the_failure():
    shrinker = shrinker_of(skipping(removes), *NOISE, update(remove("tool", "y")), seconds=0)
    assert (len(calls(shrinker.shrink())), shrinker.runs) == (len(NOISE) + 1, 0)


def test_an_id_that_stands_as_a_title_is_made_plain_there_alone():
    steps = (fork.create("s1"), fork.fork("op1", "s1", title="s1"), fork.fork("op1", "s1", title="w1"))
    with LivePort(factory_target(RepeatMakesAnotherFork, "bug"), 60) as port:
        context = RunContext(SUITES["fork"], port, False, frozenset())
        first = run_trace(context, Trace(first_scenario(context).config, steps))
        best = Shrinker(context, first, 1, Deadline(60)).shrink().trace
    assert [(step.args.get("source"), step.args["title"]) for step in best.steps] == [(None, "S"), *[("s1", "S")] * 2]


def test_a_repeated_step_becomes_its_last_round_if_a_later_step_needs_only_that():
    def script(port, method, params, reply):
        was_put = any("t28" in str(earlier) for _, earlier in port.calls[:-1])
        return skipping(removes)(port, method, params, reply) if was_put and "t28" in str(params) else None

    adding = Step("update", update(put_tool({"$n": "t"})).args, times=29)
    best = shrinker_of(script, adding, update(remove("tool", "t28"))).shrink()
    assert [step.times for step in best.trace.steps] == [0, 0]
