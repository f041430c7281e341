import pytest
from msgspec.structs import replace

from statecert.backends.memory import MemoryBackend
from statecert.backends.memory.fork import MemoryForks
from statecert.backends.memory.permissions import MemoryPermissions
from statecert.backends.memory.registry import MemoryRegistry
from statecert.generate.plan import DEFAULT
from statecert.reports.terminal import show_report
from tests.backends.contrary import CONTRARY, ContraryForks, ForgetfulPermissions, GuardedForks, backend_of, unreliable
from tests.support import QUICK, broken_rules, run_job

UNRELIABLE = [
    ("permissions", MemoryPermissions),
    ("registry", MemoryRegistry),
    ("fork", MemoryForks),
    ("fork", ContraryForks),
]


def passes(result):
    assert result.report.verdict == "pass", show_report(result.report, None)


@pytest.mark.parametrize("suite", ["permissions", "registry", "fork"])
def test_the_directed_traces_alone_exercise_every_rule_of_the_memory_backend(suite):
    result = run_job(MemoryBackend, suites=[suite], skip=["linearizable"], plan=replace(QUICK, calls=0))
    passes(result)


@pytest.mark.parametrize("name", CONTRARY)
def test_opposite_free_choices_pass_strict(name):
    passes(run_job(CONTRARY[name], plan=replace(QUICK, calls=3000, overlaps=15)))


def test_what_core_leaves_free_passes_core_and_fails_only_strict_rules():
    backend = backend_of("permissions", ForgetfulPermissions)
    passes(run_job(backend, level="core"))
    assert broken_rules(run_job(backend)) == ["permissions.dot-unique-ever", "permissions.landed-survives-race"]


def test_a_backend_like_maka_passes_core_and_fails_only_strict_rules():
    backend = backend_of("fork", GuardedForks)
    passes(run_job(backend, level="core"))
    assert sorted(set(broken_rules(run_job(backend)))) == ["fork.receipt-always", "fork.revision-exact"]


@pytest.mark.parametrize(("suite", "store"), UNRELIABLE)
def test_lost_and_late_writes_accuse_nobody(suite, store):
    passes(run_job(unreliable(suite, store, seed=1), plan=replace(QUICK, calls=3000, overlaps=15)))


@pytest.mark.slow
def test_the_default_effort_accuses_no_correct_backend():
    """The quick tests have each of these backends, but without the words, the soak tests and the machine."""
    passes(run_job(unreliable("fork", GuardedForks, seed=2), level="core", plan=DEFAULT, seed=2))
    for backend in CONTRARY.values():
        passes(run_job(backend, plan=DEFAULT, seed=2))
