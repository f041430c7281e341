from statecert.deadlines import Deadline
from statecert.diagnose.diagnosis import blame, investigate
from statecert.models.trace import REOPEN, Step
from statecert.strategies.registry.steps import content, put_agent, replace, update
from statecert.transports.link import no_reply
from tests.diagnose.scripted import calls, failed, scripted, skipping

WRITE, READ = update(put_agent("x")), Step("snapshot")


def diagnosed(script, *steps):
    context = scripted(script)
    outcome = failed(context, *steps)
    return outcome.failure.rule, investigate(context, blame(context, outcome, outcome.failure), Deadline(60))


def test_a_plain_bug_that_showed_after_a_restart_is_not_blamed_on_it():
    symptom, diagnosis = diagnosed(
        skipping(lambda params: "content" in params), WRITE, Step(REOPEN), replace(content())
    )
    assert (symptom, diagnosis.rule, calls(diagnosis.history)) == ("durable", "monotonic", ["replace"])
    assert (diagnosis.reproduced, diagnosis.attempts) == (10, 10)


def test_a_bug_that_needs_the_restart_is():
    def script(port, method, params, reply):
        if method == REOPEN:
            port.store.current = port.store.current._replace(version=1)

    _, diagnosis = diagnosed(script, WRITE, READ, WRITE, Step(REOPEN), READ)
    assert (diagnosis.rule, calls(diagnosis.history)) == ("durable", ["update", REOPEN, "snapshot"])


def test_a_failure_that_needs_a_refused_call_is_blamed_on_the_refusal():
    def script(port, method, params, reply):
        if any(earlier.get("fail") for _, earlier in port.calls):
            return skipping(lambda params: True)(port, method, params, reply)
        return None

    symptom, diagnosis = diagnosed(script, update(fail=True), WRITE)
    assert (symptom, diagnosis.rule) == ("monotonic", "failed-update-invisible")


def test_a_refused_call_that_does_not_matter_is_not_blamed():
    _, diagnosis = diagnosed(skipping(lambda params: True), update(fail=True), WRITE)
    assert (diagnosis.rule, calls(diagnosis.history)) == ("monotonic", ["update"])


def test_a_hang_is_minimised_under_a_short_deadline_and_confirmed_under_the_real_one():
    short_timeout = []

    def script(port, method, params, reply):
        if method == "replace":
            short_timeout.append(port.timing.short_timeout)
            raise no_reply(1)

    _, diagnosis = diagnosed(script, WRITE, READ, replace(content({"a": "p"})))
    assert (diagnosis.rule, calls(diagnosis.history), diagnosis.reproduced) == ("responsive", ["replace"], 1)
    assert all(short_timeout[1:-1]) and not short_timeout[-1]


def test_a_hang_that_shows_only_under_the_short_deadline_is_not_confirmed():
    def script(port, method, params, reply):
        if port.timing.short_timeout or port.stores == 1:
            raise no_reply(1)

    assert diagnosed(script, WRITE)[1].reproduced == 0
