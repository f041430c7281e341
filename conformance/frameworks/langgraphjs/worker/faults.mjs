// Lost connections and a failing disk. A Python child brings them on, with the relay that Python stores get.

import { spawn, spawnSync } from "node:child_process";
import { mkdtempSync, openSync, readSync, readdirSync, rmSync, statSync, writeSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setImmediate, setTimeout } from "node:timers/promises";
import { Absent, SetupError, headline } from "./errors.mjs";
import { refuseIfGuarded } from "./guard.mjs";
import { OPTIONS } from "./target.mjs";

const DISK_FAULTS = ["disk-full", "no-descriptors", "locked"];
const SLOW_MS = 900;
const IDLE_MS = 30;

/** Named pipes to the child, since `proxy` must answer at once and only those can be read so. */
let pipes;
let refusedWrite = false;

/** Returns the relay's `{ host, port }` for a server's. Given a URL alone, it returns the URL rewritten. */
export function proxy(host, port) {
  const isUrl = port === undefined;
  refuseIfGuarded(
    `connects to ${isUrl ? (URL.canParse(host) && new URL(host).host) || "a server" : `${host}:${port}`}`,
  );
  const relayed = isUrl ? ask("proxy", String(host)) : ask("proxy", host, port);
  return isUrl ? relayed : { host: relayed[0], port: relayed[1] };
}

/** Makes a call while a fault lasts, if there is one. Returns the fields of an `Attempt`, in transports/injection.py. */
export async function attempt(call, fault, folder) {
  const { kind, at = 0 } = fault ?? {};
  const end = !fault ? () => ({}) : DISK_FAULTS.includes(kind) ? failDisk(kind, at, folder) : loseConnection(kind, at);
  // A pool that hears of it while nothing is being asked may throw where nothing can catch it.
  if (kind === "idle-closed") await setTimeout(IDLE_MS);
  const began = performance.now();
  const [{ status, value, reason }] = await Promise.allSettled([call()]);
  const seen = { is_slow: performance.now() - began > SLOW_MS, ...(await end()) };
  if (reason instanceof Absent || reason instanceof SetupError) throw reason;
  return status === "fulfilled" ? { reply: value ?? {}, ...seen } : { error: headline(reason), ...seen };
}

/** Begins the fault. Returns a function that ends it and tells what happened. */
function loseConnection(kind, at) {
  ask("arm", kind, at);
  return () => ask("disarm");
}

/** Begins the fault. Returns a function that ends it and tells what happened. */
function failDisk(kind, at, folder) {
  const before = filesIn(folder);
  const seen = ask("fail_disk", kind, at, folder);
  refusedWrite = false;
  return async () => {
    ask("mend_disk");
    if (kind !== "disk-full") return seen;
    // A signal is handled when the event loop next polls, which may be only after the first of these.
    await setImmediate();
    await setImmediate();
    const changed = [...filesIn(folder)].filter(([path, now]) => `${now}` !== `${before.get(path)}`);
    const files = changed.map(([path, [size]]) => [before.get(path)?.[0] ?? 0, size]);
    return { is_met: refusedWrite, files: files.sort((one, other) => one[0] - other[0] || one[1] - other[1]) };
  };
}

/** Returns the size of each of the store's files, and when it last changed. */
function filesIn(folder) {
  const found = new Map();
  for (const path of readdirSync(folder, { recursive: true })) {
    const status = statSync(join(folder, path), { throwIfNoEntry: false });
    if (status?.isFile()) found.set(path, [status.size, status.mtimeMs]);
  }
  return found;
}

function ask(...request) {
  pipes ??= startChild();
  writeSync(pipes.requests, `${JSON.stringify(request)}\n`);
  const { result, error } = JSON.parse(readLine(pipes.replies));
  if (error) throw new SetupError(error, "Correct the factory's call of `proxy`.");
  return result;
}

/** The child writes only ASCII, and only one line for each request. */
function readLine(pipe) {
  const buffer = Buffer.alloc(4096);
  let line = "";
  while (!line.endsWith("\n")) {
    const length = readSync(pipe, buffer);
    if (!length) throw new SetupError("The process that brings on faults has ended.", "See why in the store's log.");
    line += buffer.toString("ascii", 0, length);
  }
  return line;
}

function startChild() {
  const folder = mkdtempSync(join(tmpdir(), "statecert-"));
  const [requests, replies] = [join(folder, "requests"), join(folder, "replies")];
  spawnSync("mkfifo", [requests, replies]);
  const redirected = 'exec <"$1" >"$2"; shift 2; exec "$@"';
  spawn("/bin/sh", ["-c", redirected, "statecert", requests, replies, ...OPTIONS.faults], {
    stdio: ["ignore", "ignore", "inherit"],
  });
  const opened = { requests: openSync(requests, "w"), replies: openSync(replies, "r") };
  rmSync(folder, { recursive: true });
  // This signal comes with a write past the limit, and so tells of an error that a store hides.
  process.on("SIGXFSZ", () => (refusedWrite = true));
  return opened;
}
