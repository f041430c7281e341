import json
import logging
import os
import textwrap
import time
from urllib.parse import quote

import click
import pytest

from statecert import state_machine
from statecert.cli import statecert as command_group
from statecert.errors import SetupError
from statecert.jobs.streams import redacted_output
from statecert.reports import redaction
from statecert.reports.diff import diff
from statecert.reports.redaction import hide, redact, redacted
from statecert.reports.steps import describe_any
from statecert.reports.text import printable, word
from statecert.reports.trace_file import Exchange, redacted_history
from tests.reports.samples import report
from tests.support import statecert

SECRET = "Xq7/made@up"
MESSAGE = f"no route with {SECRET}; PWD=Leak1; {{'password': 'Leak2'}}"


@pytest.fixture(autouse=True)
def nothing_known(monkeypatch):
    monkeypatch.setattr(redaction, "_given", set())
    monkeypatch.setattr(redaction, "_sent", set())


@pytest.mark.parametrize(
    ("form", "secret"),
    [
        ("postgresql://me:%s@host/db", "s3cr@t"),
        ("postgresql+psycopg://app:%s@db/x ;", "ab/cd"),
        ("mysql://me@server:%s@db", "12/x"),
        ("redis://:%s@db:6379", "p:w"),
        ("https://%s@example.com/repo", "ghp_" + "a1" * 12),
        ("url=postgresql%%3A%%2F%%2Fapp%%3A%s%%40db", "a%2Fb"),
        ("run --api-key %s --fast", "abc"),
        ("run --db-password=%s --fast", "abc"),
        ("x?password=%s&y=1", "Tr0ub4dor&3"),
        ("x?sv=1&sig=%s&y=1", "a%2Bb"),
        ("host=db password=%s user=app", "1234"),
        ("host=db password='%s' user=app", r"two \' words"),
        ("{'user': 'app', 'password': '%s'}", 'a "b", c'),
        ('{"client_secret":"%s","n":1}', r"a\"b"),
        (r'"{\"apiKey\": \"%s\"}"', "abc"),
        ("[(b'x-api-key', b'%s')]", "abc"),
        ("Settings(token=SecretStr('%s'))", "abc"),
        ("connect(user='app', passwd=%s)", "abc"),
        ('DB_PASS = "%s"', "hunter2"),
        ("password: %s\nuser: app", "pässwörd"),
        ("Server=db;UID=app;PWD=%s;Encrypt=yes", "two words"),
        ("Server=db;Pwd={%s};Encrypt=yes", "a; b}}c"),
        ("AccountName=a;AccountKey=%s", "ab+/cd=="),
        ("Authorization: Bearer %s; next", "abc"),
        ("Proxy-Authorization: Basic %s", "YTpi"),
        ("Authorization: %s\nHost: db", 'Digest username="a", response="b"'),
        ("{'Authorization': '%s'}", "Bearer abc"),
        ("Set-Cookie: %s\nHost: db", "a=1; sid=2"),
        ("bad Bearer %s given", "eyJhbGciOiJIUzI1.abc"),
        ("CREATE ROLE app PASSWORD '%s';", "a b"),
        ("-----BEGIN PRIVATE KEY-----\n%s-----END PRIVATE KEY-----", "MIIE\nvQ==\n"),
        ("İİ password='%s", "cut off her"),
    ],
)
def test_each_spelling_of_a_secret_is_redacted(form, secret):
    assert redact(form % secret) == redact(form % "REDACTED") == form % "REDACTED"


@pytest.mark.parametrize(
    "text",
    [
        "http://127.0.0.1:80/a@b",
        "postgresql://db:5432/main?user=me@server",
        "PASS: memory breaks no rule",
        'password authentication failed for user "app"',
        "Write postgresql://USER:PASSWORD@HOST:PORT/DATABASE.",
        "Quote it whole, as in 'Authorization: Bearer TOKEN'.",
        "Give credentials with --header 'Authorization: ...' or in STATECERT_HEADERS.",
        "key=a  total_token_count=5  max_tokens=5  password=None  bypass=yes",
        "Private key: signer.key",
    ],
)
def test_other_text_stays(text):
    assert redact(text) == text


@pytest.mark.parametrize(
    "name", ["PGPASSWORD", "DB_PASS", "MYSQL_PWD", "OPENAI_API_KEY", "GH_TOKEN", "SECRET_KEY_BASE"]
)
def test_the_value_of_a_secret_variable_is_redacted_in_every_encoding(monkeypatch, name):
    secret = "é'\"/ <x@1"
    monkeypatch.setenv(name, secret)
    for form in (secret, quote(secret, ""), json.dumps(secret)[1:-1], repr(secret)[1:-1], repr(secret.encode())[2:-1]):
        assert redact(f"as {form}.") == "as REDACTED."


def test_the_password_inside_a_variable_is_redacted_by_itself(monkeypatch):
    monkeypatch.setenv("DATABASE_URL", "postgresql://app:made%2Fup@db/main")
    monkeypatch.setenv("ODBC", "Server=db;PWD=sunshine;")
    assert redact("app, made/up, made%2Fup, sunshine") == "app, REDACTED, REDACTED, REDACTED"


def test_a_password_in_an_adapters_command_is_redacted_by_itself(monkeypatch):
    monkeypatch.setattr("sys.argv", ["statecert", "run", "--", "./adapter", "--password", "made-up"])
    hide(["so that the known secrets are gathered again"])
    assert redact("denied: made-up") == "denied: REDACTED"


@pytest.mark.parametrize("value", ["1", "true", "test", "core", "strict", "postgres", "statecert", "landed", "pass"])
def test_a_secret_that_is_an_ordinary_word_spoils_no_report_and_no_history(monkeypatch, value):
    monkeypatch.setenv("DB_PASSWORD", value)
    command = "statecert repro out/traces/a.json postgres://db langgraph.checkpoint.postgres 1 true test"
    history = (Exchange("call", (0, "put", {"key": "test"}), {"outcome": "landed", "value": [1, "true", "test"]}),)
    assert redact(command) == command
    assert redacted_history(history) == history
    assert redacted(report(level="strict")) == report(level="strict")


@pytest.mark.parametrize("name", ["PWD", "TOKEN_FILE", "SSH_AUTH_SOCK", "MAX_OUTPUT_TOKENS", "GIT_AUTHOR", "KEYBOARD"])
def test_a_variable_that_is_only_about_a_secret_is_none(monkeypatch, name):
    monkeypatch.setenv(name, "/srv/some-place")
    assert redact("in /srv/some-place") == "in /srv/some-place"


def test_what_the_harness_sent_stays_in_histories_and_in_findings():
    sent = {"text": "token=x", "password": "a b", "token": 3}
    history = [Exchange("call", (0, "put", sent), {"got": sent, "token": "t9", "db": {"password": "Leak"}})]
    (entry,) = redacted_history(history)
    assert entry == Exchange("call", (0, "put", sent), {"got": sent, "token": "t9", "db": {"password": "REDACTED"}})
    assert printable(describe_any("renew", {"token": "t1", "secret": 5})) == "token=t1  secret=5"


def test_no_cut_leaves_a_part_of_a_secret():
    hide([SECRET])
    for place in range(0, 300, 5):
        text = "." * place + SECRET + "." * (300 - place)
        shown = word(text) + diff({"a": "." * 311}, {"a": text})
        assert "Xq" not in shown and "@up" not in shown


def test_a_reply_that_is_nested_too_deeply_is_redacted_too():
    value = "password=Leak"
    for _ in range(2000):
        value = [value]
    value = redacted(value)
    while isinstance(value, list):
        (value,) = value
    assert "Leak" not in value


@pytest.mark.parametrize(
    "piece", ["://a:", "://a", "%3A%2F%2Fa%3A", "pwd={", "pwd='", "pwd ", ";pwd=", "--", "\\", "bearer a", "token',"]
)
def test_the_time_is_linear(piece):
    def seconds(times):
        start = time.process_time()
        redact(f"pwd= {piece * times} @ %40")
        return time.process_time() - start

    assert seconds(20_000) < 30 * max(seconds(2000), 0.005)


def test_what_a_backend_prints_or_logs_under_pytest_is_redacted(capsys, caplog):
    with redacted_output():
        print("password:", "Leak")
        logging.getLogger("driver").error("PWD=%s", "Leak", exc_info=OSError("token=Leak"))
    assert capsys.readouterr().out == "password: REDACTED\n"
    assert "PWD=REDACTED" in caplog.text and "Leak" not in caplog.text


def test_a_state_machines_errors_are_redacted(monkeypatch, tmp_path):
    def factory():
        raise ConnectionError(MESSAGE)

    monkeypatch.setenv("DB_SECRET", SECRET)
    monkeypatch.syspath_prepend(tmp_path)
    (tmp_path / "unimportable.py").write_text(f"raise OSError({MESSAGE!r})")
    for target in (factory, "unimportable:Backend"):
        with pytest.raises(SetupError, match="no route with REDACTED") as raised:
            state_machine("registry", target).TestCase().runTest()
        assert "Leak" not in str(raised.value)


BACKENDS = """
    import logging, os, sys, threading
    from statecert.backends.memory import MemoryBackend
    MESSAGE = os.environ["MESSAGE"][::-1]

    def factory():
        print("connecting:", MESSAGE)
        logging.error("%s", MESSAGE)
        thread = threading.Thread(target=int, args=[MESSAGE])
        thread.start()
        thread.join()
        raise ConnectionError(MESSAGE)

    class Raising(MemoryBackend.stores["registry"]):
        def snapshot(self):
            if self.current.version > 1:
                raise ConnectionError(MESSAGE)
            return super().snapshot()

    class Quoting(MemoryBackend.stores["registry"]):
        def snapshot(self):
            said = super().snapshot()
            return said | {"content": said["content"] | {"tools": {"db": MESSAGE}}} if said["version"] > 1 else said

    class Raises(MemoryBackend):
        name, suites, stores = MESSAGE, {"registry": []}, {"registry": Raising}

    class Quotes(Raises):
        stores = {"registry": Quoting}
"""


@pytest.mark.parametrize(
    ("target", "option", "code"),
    [
        ("factory", "--wire-log=wire", 2),
        ("Raises", "--wire-log=wire", 1),
        ("Quotes", "--wire-log=wire", 1),
        pytest.param("Quotes", f"--tx=popen//env:DB_SECRET={SECRET}", 1, marks=pytest.mark.slow),
    ],
)
def test_no_output_of_a_run_has_a_secret_and_its_traces_are_judged_the_same(tmp_path, target, option, code):
    (tmp_path / "password.py").write_text(textwrap.dedent(BACKENDS))
    environment = {"DB_SECRET": "" if "--tx" in option else SECRET, "MESSAGE": MESSAGE[::-1]}
    options = "--suite=registry", "--seed=1", "--time=2s", "--out=out", "--corpus=corpus", option
    done = statecert("run", f"password:{target}", *options, cwd=tmp_path, env=environment)
    assert done.returncode == code, done.stdout + done.stderr
    assert "no route with REDACTED" in done.stdout + done.stderr
    assert code == 2 or f"password:{target}" in done.stdout
    files = {path: path.read_text(errors="replace") for path in tmp_path.rglob("*") if path.is_file()}
    for name, text in {"stdout": done.stdout, "stderr": done.stderr, **files}.items():
        assert "Leak" not in text and "Xq7" not in text, name
    for finding in json.loads(files[tmp_path / "out/report.json"])["findings"][:1] if code == 1 else ():
        again = statecert("repro", "--recorded", os.path.join("out", finding["trace"]), cwd=tmp_path)
        assert again.returncode == 1 and finding["rule"] in again.stdout


def test_no_help_text_is_taken_for_a_secret():
    context = click.Context(command_group)
    commands = (command_group.get_command(context, name) for name in command_group.list_commands(context))
    texts = [command.get_help(click.Context(command)) for command in commands]
    assert list(map(redact, texts)) == texts
