"""`statecert serve -- COMMAND`, and a client for it."""

import http.client
import json
import subprocess
from contextlib import closing, contextmanager

from tests.support import STATECERT


@contextmanager
def serving_command(arguments, **options):
    with subprocess.Popen([*STATECERT, *map(str, arguments)], stdout=subprocess.PIPE, text=True, **options) as process:
        try:
            process.url = process.stdout.readline().split()[-1]
            yield process
        finally:
            process.terminate()
            process.wait(120)


def post(url, method, **params):
    """The status and the body, over a connection of its own."""
    with closing(http.client.HTTPConnection(url.removeprefix("http://"), timeout=120)) as connection:
        connection.request("POST", f"/v1/{method}", json.dumps(params), {"Content-Type": "application/json"})
        response = connection.getresponse()
        return response.status, json.loads(response.read())
