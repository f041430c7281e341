from statecert.reports.replay_steps import describe_replay
from statecert.strategies.replay.shapes import Draft, cassette, continuing, message, session, state, turn, workflow


def described(step):
    return describe_replay(step.call, step.args)


def test_plain_fields_are_left_out():
    draft = Draft.of(continuing("c1", state(session("s1"))))
    assert list(map(described, draft.puts())) == ["c1  continue  from {s1}  expecting the same"]
    assert described(draft.prepare(fault=2)) == "[c1 root s1 in space-1] at /replay/here  write 2 fails"


def test_whatever_could_be_the_fault_is_shown():
    root = session("s1", turns=[turn("t1")], messages=[message("m1", None, {"n": 1})], activeTurnId="t1")
    recorded = state(root, session("s2", "nobody"), schemaVersion=2, workflows=[workflow("w1", "s1", "i1")])
    (put,) = Draft.of(cassette("c1", None, recorded)).puts()
    assert described(put) == (
        'c1  create  expecting {schemaVersion=2 s1(activeTurnId=t1 turn t1 text m1(no turn {"n":1})) '
        's2(parentId=nobody) workflow w1(of s1 issueIds=["i1"])}'
    )


def test_a_long_list_is_counted():
    (put,) = Draft.of(cassette("c1", None, state(session("s1", turns=[turn(f"t{n}") for n in range(500)])))).puts()
    assert described(put).endswith("turn t3 ... 500 in all)}")
