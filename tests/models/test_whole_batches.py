"""What a read of an OpenAI session may show while batches are being added."""

import pytest

from statecert.frameworks.openai.overlaps import differ_by_whole_batches


@pytest.mark.parametrize(
    ("shown", "stored", "is_allowed"),
    [
        ("x", "x", True),
        ("xcdab", "x", True),
        ("xcd", "xabcd", True),
        ("xcdab", "xabcd", True),
        ("xa", "x", False),
        ("xacdb", "x", False),
        ("xabab", "x", False),
        ("ab", "x", False),
    ],
)
def test_each_batch_shows_wholly_or_not_at_all(shown, stored, is_allowed):
    assert differ_by_whole_batches(shown, stored, [list("ab"), list("cd")]) is is_allowed
