"""What a job says on stderr while it runs."""

from types import SimpleNamespace

from statecert.cli import progress
from statecert.jobs.runner import Progress


def at(done, *rules):
    findings = [SimpleNamespace(rule=rule, effect="It must [bold]hold\x1b.") for rule in rules]
    report = SimpleNamespace(stats=SimpleNamespace(operations=1200), findings=findings, incidents=[], error=None)
    return Progress(SimpleNamespace(report=report), done)


def test_a_broken_rule_is_named_at_once_and_only_once_and_as_text(capsys):
    with progress.progress_display() as show:
        show(at(0.01, "kv.cas"))
        show(at(0.02, "kv.cas", "kv.lists"))
    lines = capsys.readouterr().err.splitlines()
    assert [line.split()[1] for line in lines] == ["kv.cas.", "kv.lists."]
    assert "[bold]" in lines[0] and "\x1b" not in lines[0]


def test_the_time_left_is_estimated_once_a_tenth_is_done(capsys, monkeypatch):
    monkeypatch.setattr(progress, "_FIRST_LINE_SECONDS", 0)
    monkeypatch.setattr(progress, "time", SimpleNamespace(monotonic=iter([0, 30]).__next__))
    with progress.progress_display() as show:
        show(at(0.05))
        show(at(0.25))
    assert capsys.readouterr().err.splitlines() == [
        "  5%  1,200 calls, 0 findings",
        " 25%  1,200 calls, 0 findings, about 1 min 30 s left",
    ]
