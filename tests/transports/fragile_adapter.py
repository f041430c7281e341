"""A stdio adapter that obeys the `agent` of `registry/ids`. It keeps a file for each store in argv[1]."""

import json
import os
import subprocess
import sys
import time
from pathlib import Path

home = Path(sys.argv[1])
for line in sys.stdin:
    request = json.loads(line)
    method, params, reply = request["method"], request["params"], {"result": {}}
    order = params.get("agent")
    if method == "hello":
        version = (home / "version").read_text()
        reply["result"] = {"protocol": 1, "name": "fragile", "version": version, "suites": {"registry": ["durable"]}}
    elif method == "open":
        (home / params["store"]).write_text(params["dir"])
    elif method == "close" and params["discard"]:
        (home / params["store"]).unlink()
    elif order == "exit":
        # Its child keeps the pipes open.
        subprocess.Popen([sys.executable, "-c", "import time; time.sleep(600)"])
        os._exit(7)
    elif order == "hang":
        (home / "hanging").touch()
        time.sleep(600)
    elif order == "log":
        print("[INFO] ready")
    elif order == "flood":
        print("x" * (17 << 20), end="")
    elif order == "fail":
        reply = {"error": {"code": int(params["tool"]), "message": "no"}}
    elif order == "pid":
        print(json.dumps({"jsonrpc": "2.0", "method": "progress"}))
        reply["result"] = os.getpid()
    print(json.dumps({"jsonrpc": "2.0", "id": request["id"], **reply}), flush=True)
