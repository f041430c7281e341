"""A small database of lists on 127.0.0.1, with transactions. Each line is a request, and gets one line in reply."""

import copy
import json
import socketserver
import threading
from collections import defaultdict
from contextlib import contextmanager, suppress


class _Session(socketserver.StreamRequestHandler):
    disable_nagle_algorithm = True

    def handle(self):
        self.queued = None
        with suppress(OSError):
            for line in self.rfile:
                with self.server.lock:
                    reply = copy.deepcopy(self.answer(*json.loads(line)))
                self.wfile.write(json.dumps(reply).encode() + b"\n")

    def answer(self, command, key=None, value=None, once=None):
        """A request that repeats the token `once` of an earlier one only gets that one's reply."""
        lists, replies = self.server.lists, self.server.replies
        if self.server.is_down:
            raise OSError
        if once in replies:
            return replies[once]
        reply = None
        if command == "BEGIN":
            self.queued = []
        elif command == "COMMIT":
            for name, items in self.queued:
                lists[name] += items
            self.queued = None
        elif command == "RPUSH" and self.queued is not None:
            self.queued.append((key, value))
        elif command == "RPUSH":
            lists[key] += value
        elif command == "RPOP":
            reply = lists[key].pop() if lists[key] else None
        else:
            reply = lists[key]
        if once:
            replies[once] = reply
        return reply


@contextmanager
def serving():
    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), _Session) as server:
        server.daemon_threads, server.block_on_close, server.is_down = True, False, False
        server.lists, server.replies, server.lock = defaultdict(list), {}, threading.Lock()
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
