"""The relay, between a plain client and the server of lists."""

import pytest

from statecert.transports.proxy import asks_for_a_proxy
from statecert.transports.relay import Relay
from tests.faults.server import serving
from tests.faults.stores import Connection


@pytest.mark.parametrize(
    ("kind", "stored", "received"),
    [("request-lost", ["x"], b""), ("reply-lost", ["x", "y"], b""), ("reply-cut", ["x", "y"], b"nu")],
)
def test_a_cut_comes_at_its_exchange_and_on_its_side_of_the_request(kind, stored, received):
    relay = Relay()
    with serving() as server:
        client = Connection(relay.proxy(*server.server_address), timeout=5)
        relay.arm(kind, 1)
        client.ask("RPUSH", "hunter2", ["x"])
        with pytest.raises(ConnectionError), client.socket:
            client.ask("RPUSH", "hunter2", ["y"])
        assert relay.disarm() == {"exchanges": 2, "is_met": True, "commands": ["RPUSH"]}
        assert (server.lists["hunter2"], client.received) == (stored, received)


@pytest.mark.parametrize(
    ("url", "server", "rewritten"),
    [
        ("redis://:p%40ss@db:7000/0?a=b#c", ("db", 7000), "redis://:p%40ss@127.0.0.1:1/0?a=b#c"),
        ("postgresql+asyncpg://u:a@b@db/app", ("db", 5432), "postgresql+asyncpg://u:a@b@127.0.0.1:1/app"),
        ("postgres://[::1]:6000", ("::1", 6000), "postgres://127.0.0.1:1"),
    ],
)
def test_a_url_keeps_all_but_its_host_and_port(url, server, rewritten):
    relay = Relay()
    relay.route = lambda *address: {server: 1}[address]
    assert relay.proxy(url) == rewritten


@pytest.mark.parametrize(
    "url",
    ["host=db password=hunter2", "postgresql://u:hunter2/x@db/", "mongodb://u:hunter2@a:1,b:2/", "x://u:hunter2@db"],
)
def test_a_url_without_one_server_is_refused_and_not_quoted(url):
    with pytest.raises(ValueError, match=r"call proxy\(host, port\)") as raised:
        Relay().proxy(url)
    assert "hunter2" not in str(raised.value) and raised.value.__context__ is None


def test_a_class_keeps_an_optional_proxy_of_its_own():
    class Client:
        def __init__(self, proxy=None):
            pass

    assert [asks_for_a_proxy(one) for one in (Client, lambda proxy: 0, lambda folder: 0)] == [False, True, False]
