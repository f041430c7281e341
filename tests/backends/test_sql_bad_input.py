import secrets
import socket
from urllib.parse import urlsplit

import pytest

from statecert.backends.sql.postgresql_url import URL_VARIABLE, passwords_in
from statecert.errors import SetupError
from statecert.jobs.resolving import resolve_target
from statecert.transports.factories import find_factory, make_backend
from tests.backends.databases import new_database, query, server_url, with_login
from tests.support import read_report, statecert

PASSWORD = "horse-battery"


@pytest.fixture
def unreachable():
    """A URL whose port is ours, and takes no connections."""
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        yield f"postgresql://me:{PASSWORD}@127.0.0.1:{reserved.getsockname()[1]}/mine"


def error_of(target, folder, env=None):
    done = statecert("run", target, "--out", folder / "out", "--wire-log", folder / "wire", env=env)
    assert done.returncode == 2, done.stderr
    written = "".join(path.read_text() for path in folder.rglob("*") if path.is_file())
    assert PASSWORD not in done.stdout + done.stderr + written
    assert "Traceback" not in done.stderr
    return done.stderr


def refusal_of(target):
    with pytest.raises(SetupError) as raised:
        make_backend(find_factory(target))
    return str(raised.value)


def test_an_unreachable_server(unreachable, tmp_path):
    assert "Check that the server is running" in error_of(unreachable, tmp_path)
    assert read_report(tmp_path / "out")["verdict"] == "error"


def test_a_wrong_password(tmp_path):
    url = with_login(server_url(), f"{urlsplit(server_url()).username}:{PASSWORD}")
    assert "Check the user and the password" in error_of(url, tmp_path)
    assert "Check the user and the password" in error_of("postgresql", tmp_path, {URL_VARIABLE: url})


def test_a_missing_extra(unreachable, tmp_path):
    (tmp_path / "psycopg.py").write_text("raise ModuleNotFoundError('psycopg')")
    env = {"PYTHONPATH": str(tmp_path), "PYTHONDONTWRITEBYTECODE": "1"}
    assert "`postgresql` extra" in error_of(unreachable, tmp_path, env)


def test_no_url_at_all(tmp_path):
    assert f"{URL_VARIABLE} is not set" in error_of("postgresql", tmp_path, {URL_VARIABLE: ""})


@pytest.mark.parametrize(
    "password",
    [
        *(f"horse{sign}battery" for sign in ("@", "/", " ", "%zz", "\n", "?", "#", "/?user=", "@a/", ",")),
        "1/horse-battery",
    ],
)
def test_no_part_of_an_awkward_password_is_shown(password, unreachable):
    url = unreachable.replace(PASSWORD, password)
    shown = refusal_of(url) + resolve_target(url).label
    assert "horse" not in shown and "battery" not in shown


@pytest.mark.parametrize("setting", ["password=horse battery", "pass%77ord=horse@battery", "password=horse&battery"])
def test_no_part_of_a_password_in_the_query_is_shown(setting, unreachable):
    url = f"{unreachable.replace(f'me:{PASSWORD}@', '')}?{setting}&user=me@srv"
    label = resolve_target(url).label
    assert "&user=me@srv" in label
    assert "horse" not in label + refusal_of(url) and "battery" not in label + refusal_of(url)


def test_a_password_with_an_at_sign_gets_advice(unreachable):
    assert "%40" in refusal_of(unreachable.replace(PASSWORD, "horse@battery"))


@pytest.mark.parametrize(
    "form",
    [
        "postgresql://{host}:{port}/postgres?user={user}&password={password}",
        "postgres:///postgres?host={host}&port={port}&user={user}&password={password}&application_name=a@b",
        "postgresql://:{password}@{host}:{port},{host}:{port}/postgres?user={user}&options=-c%20work_mem%3D1MB",
    ],
)
def test_any_url_that_libpq_takes_is_taken(form):
    server, user = urlsplit(server_url()), f"statecert_test_{secrets.token_hex(4)}@srv"
    url = form.format(host=server.hostname, port=server.port, user=user, password=PASSWORD)
    query(server_url(), f"CREATE USER \"{user}\" SUPERUSER PASSWORD '{PASSWORD}'")
    try:
        assert make_backend(find_factory(url)).version
    finally:
        query(server_url(), f'DROP USER "{user}"')
    assert resolve_target(url).label.strip("'") == url.replace(PASSWORD, "REDACTED")


def test_a_url_of_another_tool_is_not_shown(unreachable):
    message = refusal_of(unreachable.replace("postgresql", "postgresql+psycopg"))
    assert "is not a target" in message and PASSWORD not in message


def test_passwords_are_known_as_written_and_decoded():
    assert set(passwords_in("postgres://me:a%40b@127.0.0.1/db?sslpassword=c")) == {"a%40b", "a@b", "c"}


def test_sqlite_takes_no_file():
    assert "Write just `sqlite`" in refusal_of("sqlite:///mine.db")


def test_a_database_that_does_not_exist():
    assert "creates neither" in refusal_of(urlsplit(server_url())._replace(path="/statecert_absent").geturl())


def test_a_database_that_cannot_hold_every_id():
    with new_database("ENCODING 'LATIN1' LOCALE 'C' TEMPLATE template0") as url:
        assert "ENCODING 'UTF8'" in refusal_of(url)


def test_a_user_who_may_not_create_schemas():
    user = f"statecert_test_{secrets.token_hex(4)}"
    with new_database() as url:
        query(url, f"CREATE USER {user} PASSWORD '{PASSWORD}'")
        try:
            assert "GRANT CREATE" in refusal_of(with_login(url, f"{user}:{PASSWORD}"))
        finally:
            query(url, f"DROP USER {user}")


def test_a_store_name_never_reaches_sql_unchecked(tmp_path):
    backend = make_backend(find_factory(server_url()))
    with pytest.raises(ValueError, match="not the name of a store"):
        backend.open("a, public", "permissions", {}, tmp_path, resume=False)
