"""A stdio adapter over the memory backend that goes wrong as told: MODE METHOD [AFTER_CALLS]."""

import json
import os
import subprocess
import sys
import time
from pathlib import Path

from statecert.backends.memory import MemoryBackend
from statecert.transports.dispatcher import Dispatcher

mode, method = sys.argv[1:3]
after = int(sys.argv[3]) if len(sys.argv) > 3 else 0
dispatcher = Dispatcher(MemoryBackend())
out = sys.stdout.buffer

if "PID_FILE" in os.environ:
    child = subprocess.Popen(["sleep", "300"], stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL)
    with open(os.environ["PID_FILE"], "a") as pids:
        print(os.getpid(), child.pid, file=pids)


def send(line):
    out.write(line + (b"\r\n\r\n" if mode == "noisy" else b"\n"))
    out.flush()


def is_first_time():
    marker = Path(os.environ["MARKER"])
    return not marker.exists() and not marker.touch()


for count, line in enumerate(sys.stdin.buffer):
    request = json.loads(line)
    reply = {"jsonrpc": "2.0", "id": request["id"]}
    if mode == "noisy":
        sys.stderr.write("chatter " * 2000)
    elif request["method"] == method and count >= after:
        print("last words \x1b[2J token=hunter2", file=sys.stderr, flush=True)
        if mode == "exit" or (mode == "exit-once" and is_first_time()):
            os._exit(7)
        elif mode == "hang" or (mode == "hang-once" and is_first_time()):
            time.sleep(300)
        elif mode == "garbage":
            send(b"listening on \x1b[31mport\xff")
        elif mode == "deep":
            send(b"[" * 100_000)
        elif mode == "wrong-id":
            reply["id"] += 1
        elif mode == "endless":
            while True:
                out.write(b"x" * 65536)
        elif mode == "error":
            reply["error"] = {"code": -32603, "message": "disk on fire"}
        elif mode == "unavailable":
            reply["result"] = {"outcome": "refused", "reason": "unavailable"}
        elif mode == "null-id":
            reply |= {"id": None, "error": {"code": -32700, "message": "too deep for me"}}
        elif mode == "notifies":
            send(b'{"jsonrpc": "2.0", "method": "log", "params": {"text": "working"}}')
        elif mode == "only-notifies":
            while True:
                send(b'{"jsonrpc": "2.0", "method": "log"}')
        elif mode == "garbage-once" and is_first_time():
            send(b"[INFO] cache warmed")
        elif mode == "null":
            reply["result"] = None
    if "result" not in reply and "error" not in reply:
        reply["result"] = dispatcher.handle(request["method"], request["params"])
    if request["method"] == "hello" and reply.get("result"):
        suites = ["permissions", "fork"] if mode != "no-suites" else ["other"]
        reply["result"] |= {"suites": {suite: ["hold", "faults", "novel"] for suite in suites}, "probes": None}
    send(json.dumps(reply).encode())
