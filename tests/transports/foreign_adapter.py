"""A registry adapter over HTTP that shares nothing with statecert, as someone might write it from the protocol alone.

It has habits of its own: no OpenAPI route, HTML error pages, chunked replies without a content type, absent and null
taken alike, and a server error for whatever is never sent. Subclass `Handler` to give it a fault.
"""

import copy
import hashlib
import json
import threading
from concurrent.futures import Future
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class Invalid(Exception):
    pass


def field(holder, name, kind, optional=False):
    if not isinstance(holder, dict):
        raise Invalid("not an object")
    if optional and holder.get(name) is None:
        return None
    if name not in holder or not isinstance(holder[name], kind):
        raise Invalid(f"bad {name}")
    return holder[name]


def tool_in(holder):
    return {"description": field(holder, "description", str), "parameters": field(holder, "parameters", object)}


def content_in(holder):
    content = field(holder, "content", dict)
    agents, tools = field(content, "agents", dict), field(content, "tools", dict)
    return {"agents": {a: field(agents, a, str) for a in agents}, "tools": {t: tool_in(tools[t]) for t in tools}}


def edit_in(edit):
    op, name = field(edit, "op", str), field(edit, "id", str)
    if op in ("put_agent", "append_prompt"):
        return op, name, field(edit, "prompt" if op == "put_agent" else "text", str)
    if op not in ("put_tool", "remove_agent", "remove_tool"):
        raise Invalid("bad op")
    return op, name, tool_in(edit) if op == "put_tool" else None


def short_hash(*parts):
    return hashlib.sha256("\x1f".join(parts).encode()).hexdigest()[:12]


class Registry:
    def __init__(self, content):
        self.now = {"version": 1, "content": content}
        self.writer = threading.Lock()
        self.snapshots = {}
        self.held = None

    def version(self, params):
        return {"version": self.now["version"]}

    def snapshot(self, params):
        now = self.snapshots[field(params, "keep", str, optional=True)] = self.now
        return now

    def kept(self, params):
        return self.snapshots[field(params, "keep", str)]

    def ids(self, params):
        agent, name = field(params, "agent", str), field(params, "tool", str)
        assert agent and name, "ids are not empty"
        keep = field(params, "keep", str, optional=True)
        content = (self.now if keep is None else self.snapshots[keep])["content"]
        prompt, tool = content["agents"].get(agent), content["tools"].get(name)
        text = tool and json.dumps(tool["parameters"], sort_keys=True, separators=(",", ":"), ensure_ascii=False)
        return {
            "promptId": None if prompt is None else short_hash(agent, "system", prompt),
            "toolId": tool and short_hash(name, tool["description"], text),
        }

    def replace(self, params):
        content = content_in(params)
        assert "" not in content["agents"] | content["tools"], "ids are not empty"
        with self.writer:
            return self.publish(content)

    def update(self, params):
        edits, fail = list(map(edit_in, field(params, "edits", list))), field(params, "fail", bool)
        hold = field(params, "hold", bool, optional=True)
        assert all(name for _, name, _ in edits), "ids are not empty"
        if not hold:
            return self.run(edits, fail, lambda: None)
        assert not self.held, "a second hold"
        paused, gate, result = threading.Event(), threading.Event(), Future()
        self.held = gate, result
        threading.Thread(
            target=lambda: result.set_result(self.run(edits, fail, lambda: (paused.set(), gate.wait()))), daemon=True
        ).start()
        paused.wait()
        return {"outcome": "held"}

    def release(self, params):
        (gate, result), self.held = self.held, None
        gate.set()
        return result.result()

    def run(self, edits, fail, pause):
        with self.writer:
            draft = copy.deepcopy(self.now["content"])
            for op, name, value in edits:
                part = draft["tools" if op.endswith("tool") else "agents"]
                if op.startswith("remove"):
                    part.pop(name, None)
                else:
                    part[name] = part.get(name, "") + value if op == "append_prompt" else value
            pause()
            return {"outcome": "refused", "reason": "update_failed"} if fail else self.publish(draft)

    def publish(self, content):
        self.now = {"version": self.now["version"] + 1, "content": content}
        return {"outcome": "published", "version": self.now["version"]}


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        method = self.path.partition("/v1/")[2]
        self.server.requests.append((method, body))
        self.respond(method, body)

    def respond(self, method, body):
        self.send(*self.answer(method, body))

    def answer(self, method, body):
        try:
            if method == "hello":
                return 200, {"protocol": 1, "name": "foreign", "version": "0", "suites": self.server.suites}
            return self.dispatch(method, json.loads(body))
        except (Invalid, json.JSONDecodeError) as error:
            return 400, f"<html><h1>{error}</h1></html>"
        except Exception as error:
            return 500, f"<html><h1>{type(error).__name__}</h1></html>"

    def dispatch(self, method, params):
        stores = self.server.stores
        if method == "open":
            field(params, "resume", bool), field(params, "suite", str)
            stores[field(params, "store", str)] = Registry(content_in(field(params, "config", dict)))
            return 200, {}
        store = stores.get(str(params.get("store")) if isinstance(params, dict) else None)
        if store is None:
            return 404, "no such store"
        if method == "close":
            field(params, "discard", bool)
            if stores.pop(params["store"]).held:
                store.release(params)
            return 200, {}
        return 200, getattr(store, method.removeprefix("registry/"))(params)

    def send(self, status, result, **headers):
        data = (result if isinstance(result, str) else json.dumps(result)).encode()
        self.send_response(status)
        for name, value in {"Transfer-Encoding": "chunked", **headers}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(b"%x\r\n%b\r\n0\r\n\r\n" % (len(data), data))

    def setup(self):
        self.server.connections += 1
        super().setup()

    def handle(self):
        with suppress(OSError):
            super().handle()

    def log_message(self, *arguments):
        pass


class Server(ThreadingHTTPServer):
    request_queue_size = 64


@contextmanager
def foreign(handler=Handler, tls=None, capabilities=("hold", "concurrent")):
    """A running server, with `url`, `stores`, `requests` and `connections`."""
    with Server(("127.0.0.1", 0), handler) as server:
        server.stores, server.requests, server.connections = {}, [], 0
        server.suites = {"registry": list(capabilities)}
        server.url = f"http{'s' if tls else ''}://127.0.0.1:{server.server_port}"
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
