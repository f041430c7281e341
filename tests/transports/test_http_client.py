import datetime
import ipaddress
import json
import socket
import ssl
import time
from collections import Counter

import msgspec
import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from statecert.drive.live_port import LivePort
from statecert.errors import SetupError
from statecert.jobs.resolving import Connection, resolve_target
from statecert.transports.link import CallError
from tests.support import broken_rules, read_report, statecert
from tests.transports.foreign_adapter import Handler, foreign
from tests.transports.serving import job_on

pytestmark = pytest.mark.slow

TOKEN = "t0ken/of-the+user"
EMPTY = {"content": {"agents": {}, "tools": {}}}
UPDATE = ("call", 0, "update", {"edits": [], "fail": False})


def on(wanted, action):
    """A handler that does `action` in place of one method."""

    class Faulty(Handler):
        def respond(self, method, body):
            action(self, method, body) if method == wanted else super().respond(method, body)

    return Faulty


def raw(data, then=lambda handler: None):
    def action(handler, method, body):
        handler.wfile.write(data)
        handler.close_connection = True
        then(handler)

    return action


def drip(handler):
    while True:
        handler.wfile.write(b" ")
        time.sleep(0.02)


def flood(handler):
    while True:
        handler.wfile.write(b" " * 65536)


def greeting_error(url, **options):
    link = resolve_target(url, **options).connect()
    with pytest.raises(SetupError) as raised:
        link.call("hello", {"protocol": 1}, 30)
    return str(raised.value)


def methods(server):
    return Counter(method for method, _ in server.requests)


@pytest.fixture(scope="module")
def authority(tmp_path_factory):
    """A server's TLS context, and the file of its self-signed certificate."""
    folder, key = tmp_path_factory.mktemp("private-authority"), ec.generate_private_key(ec.SECP256R1())
    name, now = x509.Name.from_rfc4514_string("CN=test"), datetime.datetime.now(datetime.UTC)
    day, address = datetime.timedelta(days=1), x509.IPAddress(ipaddress.ip_address("127.0.0.1"))
    builder = x509.CertificateBuilder(name, name, key.public_key(), 1, now - day, now + day)
    certificate = builder.add_extension(x509.SubjectAlternativeName([address]), False).sign(key, hashes.SHA256())
    pem = serialization.Encoding.PEM
    (folder / "ca.pem").write_bytes(certificate.public_bytes(pem))
    (folder / "key").write_bytes(
        key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    )
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(folder / "ca.pem", folder / "key")
    return context, folder / "ca.pem"


def test_an_independent_adapter_passes_over_few_connections_and_keeps_no_store():
    with foreign() as server:
        report = job_on(server.url + "/base/").report
    assert report.verdict == "pass", report
    passed = {rule.id for rule in report.rules if rule.status == "passed"}
    assert {"registry.no-lost-update", "registry.readers-not-blocked", "registry.linearizable"} <= passed
    assert server.connections < len(server.requests) / 20
    assert server.stores == {}
    assert not any(b'"dir"' in body or b'"overlaps"' in body for method, body in server.requests if method == "open")


def test_a_server_that_hangs_up_after_every_reply_without_notice_is_usable():
    class Curt(Handler):
        def respond(self, method, body):
            super().respond(method, body)
            time.sleep(0.005)
            self.close_connection = True

    with foreign(Curt) as server, LivePort(resolve_target(server.url)) as port:
        port.perform("open", "registry", EMPTY)
        assert [port.perform(*UPDATE)["version"] for _ in range(5)] == [2, 3, 4, 5, 6]


def test_a_write_whose_connection_goes_stale_is_not_sent_again():
    def commit_and_hang_up(handler, method, body):
        handler.answer(method, body)
        handler.close_connection = True

    with foreign(on("registry/update", commit_and_hang_up)) as server, LivePort(resolve_target(server.url)) as port:
        port.perform("open", "registry", EMPTY)
        with pytest.raises(CallError, match="closed the connection without a reply"):
            port.perform(*UPDATE)
    assert methods(server)["registry/update"] == 1
    assert server.stores == {}


def test_stale_connections_accuse_nobody():
    class LosesWritesOnOldConnections(Handler):
        served = 0

        def respond(self, method, body):
            self.served += 1
            if method == "registry/update" and self.served > 1:
                self.close_connection = True
            else:
                super().respond(method, body)

    with foreign(LosesWritesOnOldConnections) as server:
        report = job_on(server.url).report
    assert (report.verdict, report.stats.retries) == ("pass", 1)
    assert server.stores == {}


def test_a_call_that_always_breaks_its_connection_is_a_finding():
    with foreign(on("registry/replace", raw(b""))) as server:
        assert broken_rules(job_on(server.url)) == ["registry.responsive"]


def test_a_redirect_is_not_followed():
    def moved(handler, method, body):
        handler.send(307, "moved", Location="/elsewhere/v1/registry/version?code=private")

    with foreign(on("registry/update", moved)) as server, LivePort(resolve_target(server.url)) as port:
        port.perform("open", "registry", EMPTY)
        with pytest.raises(CallError, match=r"307 Temporary Redirect, to /elsewhere/v1/registry/version; redirects"):
            port.perform(*UPDATE)
    assert (methods(server)["registry/update"], methods(server)["registry/version"]) == (1, 0)


@pytest.mark.parametrize(
    "reply",
    [
        b'HTTP/1.0 200 OK\r\n\r\n{"a":1}',
        b'HTTP/1.1 100 Continue\r\n\r\nHTTP/1.1 200 OK\r\nContent-Length: 7\r\n\r\n{"a":1}',
        b'HTTP/1.1 103 Early Hints\r\nLink: </a>\r\n\r\nHTTP/1.0 200 OK\r\n\r\n{"a":1}',
        b'HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n3\r\n{"a\r\n4\r\n":1}\r\n0\r\n\r\n',
    ],
)
def test_every_framing_is_read(reply):
    with foreign(on("x", raw(reply))) as server:
        link = resolve_target(server.url).connect()
        assert link.call("x", {}, 30) == {"a": 1}
        link.stop()


PAGE = b"<!DOCTYPE html><html><head><title>Sign in &amp; go</title></head>" + b"<p>noise</p>" * 500


@pytest.mark.parametrize(
    ("action", "words"),
    [
        (raw(b"HTTP/1.0 401 No\r\n\r\n"), ["401 Unauthorized", "--header", "STATECERT_HEADERS"]),
        (raw(b"HTTP/1.0 429 No\r\n\r\n"), ["429", "Lift the limits"]),
        (raw(b"HTTP/1.0 502 No\r\n\r\n" + PAGE), ["502 Bad Gateway: an HTML page (Sign in & go)", "<URL>/v1/"]),
        (raw(b"HTTP/1.0 200 OK\r\n\r\n" + PAGE), ["not JSON", "an HTML page"]),
        (raw(b"SSH-2.0-server\r\n"), ["not valid HTTP/1.1", "SSH-2.0-server"]),
        (raw(b"HTTP/1.1 200 OK\r\nContent-Length: 9\r\n\r\n{}"), ["cut off"]),
        (raw(b"HTTP/1.1 200 OK\r\nContent-Le"), ["cut off"]),
        (raw(b"HTTP/1.1 2"), ["closed the connection"]),
        (raw(b"HTTP/1.0 200 OK\r\nContent-Encoding: gzip\r\n\r\n{}"), ["not packed", "gzip"]),
        (raw(b"HTTP/1.0 200 OK\r\n\r\n", flood), ["past the limit of 16 MiB"]),
        (raw(b""), ["without a reply", "https://"]),
    ],
)
def test_a_wrong_greeting_gets_a_short_clear_message(action, words):
    with foreign(on("hello", action)) as server:
        message = greeting_error(server.url)
    assert [word for word in words if word not in message] == []
    assert len(message) < 600


@pytest.mark.parametrize("start", [b"HTTP/1.0 200 OK\r\n\r\n", b"HTTP/1.0 200 OK\r\nX-Header:"])
def test_a_reply_that_drips_for_ever_meets_the_deadline(start):
    dripping = on("hello", raw(start, drip))
    with foreign(dripping) as server, pytest.raises(SetupError, match=r"(?s)within 1 s.*raise --timeout"):
        resolve_target(server.url).connect().call("hello", {"protocol": 1}, 1)


def test_a_refused_connection_is_an_error_without_a_traceback():
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        run = statecert("run", f"http://127.0.0.1:{unheard.getsockname()[1]}")
    assert run.returncode == 2
    assert "could not be reached: Connection refused.\nStart the adapter" in run.stderr
    assert "Traceback" not in run.stderr


@pytest.mark.parametrize("status", [401, 403])
def test_credentials_that_expire_during_a_job_accuse_nobody(status):
    class Expiring(Handler):
        def answer(self, method, body):
            return (status, "expired") if len(self.server.requests) > 50 else super().answer(method, body)

    with foreign(Expiring) as server:
        report = job_on(server.url).report
    assert (report.verdict, report.findings) == ("error", [])
    assert str(status) in report.error


def test_a_403_for_one_call_is_the_adapters_mistake():
    forbidding = on("registry/update", lambda handler, *_: handler.send(403, "no"))
    with foreign(forbidding) as server, LivePort(resolve_target(server.url)) as port:
        port.perform("open", "registry", EMPTY)
        with pytest.raises(CallError, match="403 Forbidden"):
            port.perform(*UPDATE)


def test_tls_is_verified(authority, tmp_path):
    context, ca_file = authority
    with foreign(tls=context) as server:
        assert "is not trusted: self-signed certificate.\nName its authority" in greeting_error(server.url)
        with LivePort(resolve_target(server.url, ca_file=str(ca_file))) as port:
            port.perform("open", "registry", EMPTY)
            assert port.perform(*UPDATE)["version"] == 2
        assert "https://" in greeting_error(server.url.replace("https", "http"))
    with foreign() as plain:
        assert "TLS handshake" in greeting_error(plain.url.replace("http", "https"))
    (tmp_path / "text.pem").write_text("nothing")
    for name, words in (("text.pem", "holds no certificate"), ("absent.pem", "could not be read")):
        with pytest.raises(SetupError, match=words) as raised:
            resolve_target(server.url, ca_file=str(tmp_path / name))
        assert name not in str(raised.value)


def test_headers_come_from_the_environment_the_flag_and_the_url(monkeypatch):
    class Echo(Handler):
        def answer(self, method, body):
            self.server.seen = self.headers
            return super().answer(method, body)

    monkeypatch.setenv("STATECERT_HEADERS", "\ufeffX-One: 1\r\n\r\nX-Two: from the environment\r\n")
    with foreign(Echo) as server:
        target = resolve_target(server.url.replace("//", "//ann:p%40ss@"), headers=["x-two:from the flag"])
        with LivePort(target):
            pass
    assert server.seen.get_all("X-Two") == ["from the flag"]
    assert (server.seen["X-One"], server.seen["Authorization"]) == ("1", "Basic YW5uOnBAc3M=")
    assert target.label == server.url


@pytest.mark.parametrize(
    ("url", "options"),
    [
        ("http://127.0.0.1:1", {"headers": [TOKEN]}),
        ("http://127.0.0.1:1", {"headers": [f"A: {TOKEN}\r\nB: c"]}),
        ("http://127.0.0.1:1", {"headers": [f"Content-Length: {TOKEN}"]}),
        ("http://127.0.0.1:1", {"ca_file": TOKEN}),
        ("memory", {"headers": [f"A: {TOKEN}"]}),
        (f"http://127.0.0.1:1/?key={TOKEN}", {}),
        (f"http://ann:{TOKEN}@127.0.0.1:1", {}),
        ("http://127.0.0.1:99999", {}),
        ("http://", {}),
        ("http://[::1", {}),
    ],
)
def test_a_bad_target_is_refused_without_being_repeated(url, options):
    with pytest.raises(SetupError) as raised:
        resolve_target(url, **options)
    assert TOKEN[:5] not in str(raised.value)


def test_a_header_that_is_also_data_changes_no_result():
    content = {"agents": {"a": "my password"}, "tools": {}}
    with foreign() as server:
        target = resolve_target(server.url, headers=["X-Token: password", "X-Mode: published"])
        with LivePort(target) as port:
            port.perform("open", "registry", {"content": content})
            assert port.perform(*UPDATE)["outcome"] == "published"
            assert port.perform("call", 0, "snapshot", {})["content"] == content


def test_a_connection_travels_as_json_and_hides_its_headers():
    sent = Connection(target="http://a", command=(), timeout=1, wire_log=None, headers=(f"A: {TOKEN}",), ca_file="c")
    assert msgspec.convert(msgspec.to_builtins(sent), Connection) == sent
    assert TOKEN not in repr(sent)


def test_no_output_holds_a_header_or_the_ca_path(authority, tmp_path):
    class Blabbing(Handler):
        def answer(self, method, body):
            token, key = self.headers["Authorization"], self.headers["X-Api-Key"]
            if (token, key) != (f"Bearer {TOKEN}", "key-from-the-environment"):
                return 401, "who?"
            if method == "registry/replace":
                return 500, "." * 290 + token.split()[1] + str(self.headers)
            status, result = super().answer(method, body)
            return status, result | {"name": token, "seen": json.dumps(key), "tenant": self.headers["X-Tenant"]}

    context, ca_file = authority
    with foreign(Blabbing, tls=context) as server:
        run = statecert(
            *("run", server.url, "--rule", "well-formed", "--time", "1s", "--out", "out", "--wire-log", "wire.jsonl"),
            *("--header", f"Authorization: Bearer {TOKEN}", "--ca-file", ca_file),
            env={"STATECERT_HEADERS": "X-Api-Key: key-from-the-environment\nX-Tenant: private-tenant"},
            cwd=tmp_path,
        )
    assert run.returncode == 1, run.stdout + run.stderr
    assert read_report(tmp_path / "out")["backend"]["name"] == "REDACTED"
    files = [path.read_text() for path in tmp_path.rglob("*") if path.is_file()]
    assert len(files) >= 3
    for text in (run.stdout, run.stderr, *files):
        assert [secret for secret in (TOKEN[:5], "key-from-the", "private-") if secret in text] == []
