import importlib
import json
import os
import re
import textwrap
from types import SimpleNamespace

import pytest
from msgspec.structs import replace

from statecert import Suite, bind, draw
from statecert.backends.memory import MemoryBackend
from statecert.bugs import bank, layouts, words
from statecert.drive.live_port import LivePort
from statecert.errors import SetupError
from statecert.generate.dictionary import Learner, read_words
from statecert.generate.literals import constants_in
from statecert.generate.plan import DEFAULT
from statecert.jobs import runner
from statecert.jobs.job import Settings
from statecert.jobs.selection import select
from statecert.reports.trace_file import Exchange
from statecert.selftest import hunt
from statecert.suite.catalogue import Catalogue
from statecert.transports.targets import factory_target, served_target
from tests.support import QUICK, broken_rules, run_job, statecert

WORDS_ALONE = replace(
    QUICK,
    calls=0,
    overlaps=0,
    reopens=0,
    kills=0,
    schedules=0,
    line_kills=0,
    held_races=0,
    share=1e-9,
    word_calls=DEFAULT.word_calls,
)
PLANTED = [bug for name, bug in bank().items() if hasattr(words, name)]

# Spelled backwards, so that this file's constants do not have them.
ENDING, HINT, UNGUESSABLE = "ragus."[::-1], "nomannic"[::-1], "gemtun"[::-1]


def shelf_suite(allowed=None):
    suite = Suite("shelf", initial={}, rules={"last-write": "A read shows the last write."})
    key = draw.ids(allowed=allowed)

    @suite.write("last-write", key=key, value=draw.values())
    def put(state, key, value):
        return state | {key: value}, None

    @suite.read("last-write", key=key)
    def get(state, key):
        return state.get(key)

    return suite


class Shelf(dict):
    def put(self, key, value):
        self[key] = value

    def get(self, key):
        return super().get(key)


def run_shelf(store, allowed=None, plan=WORDS_ALONE, **settings):
    suite = shelf_suite(allowed)
    backend, catalogue = bind(suite, open=store), Catalogue([suite])
    plan = replace(plan, word_calls=300)
    settings = Settings(label="shelf", selection=select(catalogue, "core", ["shelf"]), plan=plan, seed=1, **settings)
    return runner.run_job(LivePort(factory_target(backend, "shelf")), settings)


def sent(result):
    (saved,) = result.traces.values()
    return json.dumps([step.args for step in saved.trace.steps])


@pytest.mark.slow
@pytest.mark.parametrize("bug", PLANTED, ids=lambda bug: bug.name)
def test_each_planted_word_is_found_in_a_few_steps(bug):
    assert hunt(bug, seed=1, plan=WORDS_ALONE).finding.steps <= 3


@pytest.mark.slow
def test_without_its_code_only_a_common_word_is_found():
    blind = replace(WORDS_ALONE, learns=False)
    assert hunt(bank()["AgentRemovedWithItsSidecar"], seed=1, plan=blind).finding
    assert not hunt(bank()["OwnEnvelopeIsUnwrapped"], seed=1, plan=blind).findings


@pytest.mark.slow
@pytest.mark.parametrize("name", [name for name in bank() if hasattr(layouts, name)])
def test_without_its_code_an_id_that_runs_through_its_layout_is_found(name):
    assert hunt(bank()[name], seed=1, plan=replace(WORDS_ALONE, learns=False)).finding.steps <= 4


def install(folder, files, listed=None, origin=None):
    """Lays out the files as pip does those of a distribution."""
    record = "".join(f"{name},,\n" for name in (files if listed is None else listed))
    metadata = {"RECORD": record, "METADATA": "Name: shelves\nVersion: 1\n", "direct_url.json": json.dumps(origin)}
    (folder / "shelves-1.dist-info").mkdir()
    for name, text in (files | {f"shelves-1.dist-info/{name}": text for name, text in metadata.items()}).items():
        (folder / name).write_text(textwrap.dedent(text))


def test_a_declared_suite_gets_the_keys_of_a_librarys_envelope_together(tmp_path, monkeypatch):
    source = """
        import json
        def copied(value):
            return json.loads(json.dumps(value), object_hook=decoded)
        def decoded(found):
            return found["~load"] if found.keys() == {"~sort", "~load"} else found
    """
    install(tmp_path, {"envelopes.py": source})
    monkeypatch.syspath_prepend(tmp_path)
    library = importlib.import_module("envelopes")

    class Unwraps(Shelf):
        def put(self, key, value):
            self[key] = library.copied(value)

    assert re.search(r'\{"~load": "\w", "~sort": "\w"\}', sent(run_shelf(lambda: Unwraps())))


def test_the_ending_of_a_file_is_joined_to_an_id():
    class KeepsSidecars(Shelf):
        def __init__(self, folder):
            (folder / f"main{ENDING}").touch()

        def put(self, key, value):
            self[key] = value
            self.pop(key + ENDING, None)

    assert ENDING in sent(run_shelf(KeepsSidecars))


def test_a_declared_suite_gets_ids_that_run_through_a_layout_and_go_on():
    class KeepsVersions(Shelf):
        def put(self, key, value):
            self[key] = self[f"{key}/versions/0"] = value

    assert "/versions/0" in sent(run_shelf(lambda: KeepsVersions(), plan=replace(WORDS_ALONE, learns=False)))


def test_a_word_in_the_replies_is_sent_back():
    class Hints(MemoryBackend.stores["registry"]):
        def publish(self, content):
            content["agents"].pop(HINT, None)
            return super().publish(content) | {"branch": HINT}

    class Backend(MemoryBackend):
        stores = {"registry": Hints}

    assert HINT in sent(run_job(Backend, suites=["registry"], plan=replace(WORDS_ALONE, word_calls=100)))


class Forgets(Shelf):
    def put(self, key, value):
        if not key.endswith(f"/{UNGUESSABLE}"):
            self[key] = value


def test_the_users_words_are_sent_unless_the_suite_forbids_them():
    assert not run_shelf(lambda: Forgets()).traces
    assert f"/{UNGUESSABLE}" in sent(run_shelf(lambda: Forgets(), words=[UNGUESSABLE]))
    assert not run_shelf(lambda: Forgets(), allowed=str.isalnum, words=[UNGUESSABLE]).traces


@pytest.mark.slow
def test_words_that_the_contracts_give_a_meaning_accuse_no_correct_backend():
    given = ["$n", "$fork", "cwd", "path", "command", "settings", "agentTargetId", "workspaceId", "callId", "t1", "m0"]
    given += ["s1", "a", "c1", "a(b", "x:*", "/etc", "..", "\u00e9" * 200]
    result = run_job(MemoryBackend, plan=replace(WORDS_ALONE, word_calls=1), words=given)
    assert not broken_rules(result) and not result.report.incidents and not result.report.error


@pytest.mark.parametrize("how", ["not installed", "not listed", "editable", "checkout"])
def test_nothing_is_learned_from_a_users_source(tmp_path, monkeypatch, how):
    files = {"store.py": 'login("db", "root", "Tr0ub4dor&3")\n'}
    (tmp_path / "store.py").write_text(files["store.py"])
    if how == "not listed":
        install(tmp_path, files, listed=["other/store.py"])
    elif how == "editable":
        install(tmp_path, files, origin={"url": tmp_path.as_uri(), "dir_info": {"editable": True}})
    elif how == "checkout":
        (tmp_path / "mine.egg-info").mkdir()
        (tmp_path / "mine.egg-info/SOURCES.txt").write_text("store.py\n")
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    assert constants_in({"store.py": {1}, f"statecert/bugs/../../../../../../..{tmp_path}/store.py": {1}}) == []


def test_the_constants_of_the_bundled_bugs_are_learned_from_a_checkout_too():
    assert "~codec" in [word.text for word in constants_in({"statecert/bugs/words.py": set()})]


def test_no_secret_is_learned_from_a_reply_an_error_or_a_file_name(monkeypatch):
    monkeypatch.setenv("SHELF_PASSWORD", "swordfish")
    reply = {"via": "swordfish", "as": "PWD=opensesame", "branch": HINT}
    accepted = SimpleNamespace(failure=None, tape=[Exchange("call", (), reply)])
    wrong = SimpleNamespace(failure=True, tape=[Exchange("call", (), "theirs", ("error", "root:marlin", ""))])
    learner = Learner(SimpleNamespace(suite=Catalogue()["registry"], port=None))
    for outcome in (accepted, wrong) * 2:
        learner.listen(outcome)
    learned = set(learner.dictionary(None).replies)
    assert HINT in learned and not learned & {"swordfish", "opensesame", "theirs", "marlin", "REDACTED"}

    keys = set()

    class NamesItsFile(Shelf):
        def __init__(self, folder):
            (folder / "swordfish").touch()
            (folder / f"main{ENDING}").touch()

        def put(self, key, value):
            keys.add(key)
            self[key] = value

    run_shelf(NamesItsFile)
    assert ENDING in "".join(keys) and "swordfish" not in "".join(keys)


def test_no_credential_is_learned_from_an_installed_package(tmp_path, monkeypatch):
    source = """
        import os
        from layout import MARKER
        PASSWORD = "hunter"
        API_KEY = "opensesame"
        URL = "postgresql://me:swordfish@db/main"
        SEED = "sk9f8e7d6c5b4a3210"
        def key(name):
            '''Not "prose".'''
            return f"{name}:rows"  # nor a "remark"
    """
    install(tmp_path, {"store.py": source, "layout.py": 'MARKER = "gone"\n'})
    monkeypatch.syspath_prepend(tmp_path)
    assert [word.text for word in constants_in({"store.py": {10}})] == [":rows", "gone"]


def test_a_words_file_is_read_as_people_save_it(tmp_path):
    (tmp_path / "words").write_bytes("\ufeffone\r\n\r\n  two words \r\none\r\ncaf\u00e9".encode())
    assert read_words(tmp_path / "words") == ["one", "two words", "caf\u00e9"]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"\n", "has 0 words"),
        (b"a\nb\0c", "Line 2"),
        (b"a" * 201, "Line 1"),
        (b"\xff\xfe", "not UTF-8"),
        (b"\n".join(b"w%d" % n for n in range(1001)), "has 1,001 words"),
    ],
    ids=["empty", "NUL", "long", "UTF-16", "many"],
)
def test_a_bad_words_file_is_refused(tmp_path, content, cause):
    (tmp_path / "words").write_bytes(content)
    with pytest.raises(SetupError, match=cause):
        read_words(tmp_path / "words")


@pytest.mark.slow
def test_the_words_reach_a_worker(tmp_path):
    source = """
        import os
        from statecert.backends.memory import MemoryBackend
        class Forgets(MemoryBackend.stores["registry"]):
            def publish(self, content):
                content["agents"].pop(os.environ["WORD"], None)
                return super().publish(content)
        class Backend(MemoryBackend):
            suites, stores = {"registry": []}, {"registry": Forgets}
    """
    (tmp_path / "mine.py").write_text(textwrap.dedent(source))
    (tmp_path / "words").write_text(UNGUESSABLE)
    options = "--words=words", "--tx=popen", "--rule=publishes-whole"
    done = statecert("run", "mine:Backend", *options, cwd=tmp_path, env={"WORD": UNGUESSABLE})
    assert done.returncode == 1 and UNGUESSABLE in done.stdout


@pytest.mark.slow
def test_the_same_words_are_sent_however_many_stores_are_in_flight():
    def traces(parallel):
        seen, target = [], served_target("sqlite", environment={"PYTHONHASHSEED": str(os.getpid() + parallel)})
        plan = replace(WORDS_ALONE, word_calls=900, soak=64, directed_kills=0)
        run_job(target, suites=["registry"], skip=["durable"], plan=plan, parallel=parallel, on_history=seen.append)
        # What follows a hold or a fault depends on timing, and on the size of a file.
        return [one.trace for one in seen if not any(step.args.get("hold") or step.fault for step in one.trace.steps)]

    alone = traces(1)
    assert "a.sqlite-wal" in repr(alone) and "put_agent" in {s.args.get("agent") for t in alone for s in t.steps}
    assert traces(3) == alone
