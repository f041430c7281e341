"""Reports built by hand."""

from msgspec.structs import replace

from statecert.reports.result import BackendInfo, Finding, Fixed, Report, RuleResult, Sample, ShownStep, Stats

RACE = "permissions.restore-race"
MARKUP = (
    "</pre></title></svg><img src=x.png><script>document.title='ran'</script> ]]> &amp; \"' ``` *a* [b](c) | {{ 7 }}"
)
HOSTILE = f"{MARKUP}\n```\n# heading\n\x1b[31m\x00\r\u202e\ufffe"
SPELLED_OUT = r"\x1b[31m\x00\r\u202e\ufffe"

HELD_RACE = [
    ShownStep("restore", "s1  []", "held", 2, 3),
    ShownStep("apply", "s1  allow Bash(ls)  a#1", "landed", 4, 5),
    ShownStep("release", "", "restored", 6, 7, at_fault=True),
]


def finding(shown=HELD_RACE, rule=RACE, **fields):
    plain = Finding(
        rule=rule,
        statement="A restore that raced a grant must be refused.",
        steps=len(shown),
        trace=f"traces/{rule}.json",
        reproduced=9,
        attempts=10,
        setup="",
        shown=shown,
        expected="refused (raced)",
    )
    return replace(plain, **fields)


def rule(status, name=RACE, hits=0, needs=None, level="core"):
    return RuleResult(name, level, status, hits, needs)


def report(verdict="pass", rules=(), **fields):
    """It has one rule that passed, besides those given."""
    plain = Report(
        format=1,
        verdict=verdict,
        target="-- node adapter.js",
        backend=BackendInfo("acme", "2.1"),
        capabilities={"permissions": ["hold"]},
        level="core",
        seed=7,
        versions={"statecert": "0.1.0"},
        minimum_hits=3,
        rules=[replace(rule("passed", "permissions.grant-lands", 1234), statement="A grant must land."), *rules],
        findings=[],
        stats=Stats(operations=1000, seconds=2.5, traces=40),
    )
    return replace(plain, **fields)


def failing(*findings, verdict="fail", **fields):
    findings = list(findings) or [finding()]
    broken = [rule("failed", name) for name in dict.fromkeys(one.rule for one in findings)]
    return report(verdict, broken, findings=findings, **fields)


def unstarted(error="The adapter exited.\nCheck its command."):
    return replace(report("error"), backend=None, capabilities={}, rules=[], stats=Stats(), error=error)


def growing(count, seconds=3600.0, calls=1000):
    return [
        Sample(seconds * n / count, calls * n // count, {"permissions": calls * n // count, "fork": n}, n > count // 2)
        for n in range(1, count + 1)
    ]


def saying(text):
    """A report with this text wherever a backend, a user or a merged file could put it."""
    steps = [ShownStep(text, text, "held", 2, 3), ShownStep(text, text, text, 4, 5, at_fault=True)]
    fields = ("statement", "trace", "setup", "expected", "diff", "problem", "log", "fingerprint")
    found = finding(steps, f"{text}.{text}", **dict.fromkeys(fields, text))
    return report(
        "fail",
        [replace(rule("failed", found.rule), statement=text), rule("unsupported", needs=text)],
        findings=[found, replace(found, excuse=text)],
        target=text,
        backend=BackendInfo(text, text),
        capabilities={"permissions": [text], text: []},
        versions={text: text},
        incidents=[text],
        notes=[text],
        error=text,
        fixed=[Fixed(text, text)],
        baseline_problems=[text],
        samples=[Sample(1, 1, {text: 1}, 0), Sample(2, 2, {text: 2}, 1)],
    )
