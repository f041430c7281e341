import pytest

from statecert.scripts.values import folded, snapshot


@pytest.mark.parametrize(
    "text",
    [
        lambda n: f"a{n}",
        lambda n: f'\0"{n}\\',
        lambda n: f"n31-{n + 8} {{x}}",
        lambda n: f"1f0e6a4d-{n + 250:04x}-6000",
        lambda n: f"2026-01-01T00:00:00.{1001 * (n + 9):06}+00:00",
    ],
)
def test_the_rounds_of_a_loop_become_one_expression(text):
    texts = [text(n) for n in range(26)]
    source = str(folded(list(map(snapshot, texts))))
    assert [eval(source, {"n": n}) for n in range(26)] == texts


@pytest.mark.parametrize("texts", [["a1", "a2", "a4"], ["a1-1", "a2-2", "a3-3"], ["x" * 90 + end for end in "123"]])
def test_rounds_without_such_a_pattern_do_not(texts):
    assert folded(list(map(snapshot, texts))) is None
