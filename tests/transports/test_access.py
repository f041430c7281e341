"""Getting through to a service: TLS with a chain and a client certificate, gzip, and a proxy."""

import base64
import gzip
import ssl

import pytest

from statecert.drive.live_port import LivePort
from statecert.errors import SetupError
from statecert.jobs.resolving import resolve_target
from statecert.transports.http.tls import PASSPHRASE_VARIABLE
from tests.jobs.running import found_nothing
from tests.support import statecert
from tests.transports.foreign_adapter import Handler, foreign
from tests.transports.gateways import PASSPHRASE, nginx, proxy_to, write_certificates
from tests.transports.test_http_client import EMPTY, UPDATE, greeting_error, on, raw

GZIP = "gzip on; gzip_types *; gzip_min_length 1; gzip_proxied any;"
PASSWORD = "pr0xy-password"
LOGIN = f"Basic {base64.b64encode(f'ann:{PASSWORD}'.encode()).decode()}"


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    return write_certificates(tmp_path_factory.mktemp("certificates"))


@pytest.fixture(scope="module")
def url(files):
    class Typed(Handler):
        def send(self, status, result):
            super().send(status, result, **{"Content-Type": "application/json"})

    with foreign(Typed) as server, nginx(files, server.url, f"{GZIP} client_max_body_size 16m;", files) as url:
        yield url


def access(files, **changes):
    names = {"ca_file": "root.pem", "client_cert": "client.pem", "client_key": "client.key"} | changes
    return {option: str(files / name) for option, name in names.items() if name}


def first_update(url, **options):
    with LivePort(resolve_target(url, **options), 30) as port:
        port.perform("open", "registry", EMPTY)
        return port.perform(*UPDATE)["version"]


def with_login(proxy, password=PASSWORD):
    return proxy.url.replace("//", f"//ann:{password}@")


@pytest.mark.parametrize("authority", ["root.pem", "intermediate.pem"])
def test_either_authority_of_the_chain_will_do(url, files, authority):
    assert first_update(url, **access(files, ca_file=authority)) == 2


def test_a_key_may_share_the_certificates_file_or_have_a_passphrase(url, files, monkeypatch):
    (files / "both.pem").write_bytes((files / "client.pem").read_bytes() + (files / "client.key").read_bytes())
    assert first_update(url, **access(files, client_cert="both.pem", client_key=None)) == 2
    monkeypatch.setenv(PASSPHRASE_VARIABLE, PASSPHRASE)
    assert first_update(url, **access(files, client_key="client.locked")) == 2


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"ca_file": "stranger.pem"}, "is not trusted"),
        ({"client_cert": None, "client_key": None}, "with --client-cert"),
        ({"client_cert": "stranger.pem", "client_key": "stranger.key"}, "with --client-cert"),
        ({"client_cert": None}, "without --client-cert"),
        ({"client_key": None}, "missing from its file"),
        ({"client_key": "stranger.key"}, "does not belong"),
        ({"client_key": "client.locked"}, PASSPHRASE_VARIABLE),
        ({"client_key": "absent"}, "could not be read"),
    ],
)
def test_a_wrong_certificate_is_named_as_that(url, files, changes, words):
    with pytest.raises(SetupError, match=words) as raised:
        first_update(url, **access(files, **changes))
    assert str(files) not in str(raised.value)


def test_a_server_that_ends_the_handshake_for_want_of_a_certificate(files):
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH, cafile=files / "root.pem")
    context.load_cert_chain(files / "server.pem", files / "server.key")
    context.verify_mode = ssl.CERT_REQUIRED
    with foreign(tls=context) as server:
        assert "--client-cert" in greeting_error(server.url, ca_file=str(files / "root.pem"))


def test_a_proxy_tunnels_tls_and_sees_no_header(url, files):
    with proxy_to(url, LOGIN) as proxy:
        assert first_update(url, headers=["X-Key: private"], proxy=with_login(proxy), **access(files)) == 2
        message = greeting_error(url, proxy=with_login(proxy, "wrong-password"), **access(files))
    assert proxy.requests and not any("X-Key" in headers for _, headers in proxy.requests)
    assert "407" in message and "--proxy" in message and "wrong-password" not in message


def test_a_proxy_is_sent_plain_requests_whole_and_only_if_it_is_named(monkeypatch):
    class Noting(Handler):
        def answer(self, method, body):
            self.server.seen = self.path, self.headers["Host"], self.headers["Proxy-Authorization"]
            return super().answer(method, body)

    with foreign() as server, foreign(Noting) as proxy:
        monkeypatch.setenv("http_proxy", proxy.url)
        assert (first_update(server.url), proxy.requests) == (2, [])
        server.requests.clear()
        assert (first_update(server.url, proxy=with_login(proxy)), server.requests) == (2, [])
    assert proxy.seen == (f"{server.url}/v1/close", server.url.partition("//")[2], LOGIN)


@pytest.mark.parametrize("form", ["socks5://{}", "https://{}", "{}", "http://{}/path", "http://{}:x", ""])
def test_a_bad_proxy_is_refused_without_being_repeated(form):
    with pytest.raises(SetupError, match="--proxy is not") as raised:
        resolve_target("http://127.0.0.1:1", proxy=form.format(f"ann:{PASSWORD}@127.0.0.1:1"))
    assert PASSWORD not in str(raised.value)


@pytest.mark.parametrize(
    ("body", "words"),
    [(gzip.compress(b" " * 2**25, 1), "past the limit of 16 MiB"), (b"{}", "Content-Encoding")],
    ids=["huge", "plain"],
)
def test_bad_gzip_is_a_clear_error(body, words):
    head = b"HTTP/1.1 200 OK\r\nContent-Encoding: gzip\r\nContent-Length: %d\r\n\r\n" % len(body)
    with foreign(on("hello", raw(head + body))) as server:
        assert words in greeting_error(server.url)


@pytest.mark.slow
def test_a_run_passes_through_all_of_it_at_once(url, files, tmp_path):
    options = access(files, ca_file="intermediate.pem")
    flags = [word for name, path in options.items() for word in (f"--{name.replace('_', '-')}", path)]
    with proxy_to(url, LOGIN) as proxy:
        flags += ["--proxy", with_login(proxy), "--timeout", "60s", "--parallel", 8, "--time", "3s"]
        run = statecert("run", url, *flags, "--rule", "well-formed", "--out", tmp_path)
    assert found_nothing(run), run.stdout + run.stderr
    written = [path.read_text() for path in tmp_path.rglob("*") if path.is_file()]
    assert not any(PASSWORD in text or str(files) in text for text in (run.stdout, run.stderr, *written))
    ratios = [line.split()[1] for line in (files / "sizes.log").read_text().splitlines() if line.startswith("200")]
    assert len(ratios) > 300 and "-" not in ratios
