// Ends the job before a store that was not called disposable can reach data outside the harness's scratch folders.
//
// Connections, programs and files are stopped where JavaScript asks for them, and so is a native SQLite database.
// What other native code opens is seen afterwards, among the process's descriptors.

import childProcess from "node:child_process";
import fs from "node:fs";
import { syncBuiltinESMExports } from "node:module";
import net from "node:net";
import { tmpdir } from "node:os";
import { basename, dirname, join, resolve } from "node:path";
import { fileURLToPath } from "node:url";
import { SetupError } from "./errors.mjs";
import { abortJob } from "./wire.mjs";

const { existsSync, readFileSync, readdirSync, readlinkSync, realpathSync, statSync, constants } = fs;

const SCRATCH = join(realpathSync(tmpdir()), "statecert-");
const DESCRIPTORS = "/proc/self/fd";
/** These keep caches, or start programs, whoever uses them. */
const HARMLESS_CALLER = /node_modules\/(tsx|ts-node|esbuild|jiti|@swc(-node)?|detect-libc)\//;
const LISTENING = "0A";

/** Files outside that lost nothing by a write. Each is a log or a draft, until the store reads it. */
const written = new Set();
/** Descriptors that are Node's own, and sockets that have been looked at. */
const harmless = new Set();
let isOn = false;

export function startGuard() {
  if (existsSync(DESCRIPTORS)) for (const [number] of openDescriptors()) harmless.add(number);
  isOn = true;
  before(net.Socket.prototype, "connect", harmOfConnecting);
  for (const name of ["spawn", "spawnSync", "exec", "execSync", "execFile", "execFileSync", "fork"]) {
    before(childProcess, name, (program, ...rest) =>
      JSON.stringify([program, rest[0]]).includes(SCRATCH)
        ? ""
        : `runs ${program.split(" ")[0]}, which may keep data anywhere`,
    );
  }
  beforeFileCall(["open"], (path, flags) => (isForWriting(flags) ? harmOfWriting(path) : harmOfReading(path)));
  beforeFileCall(["readFile"], harmOfReading);
  beforeFileCall(["writeFile", "appendFile"], harmOfWriting);
  beforeFileCall(["copyFile", "cp"], (_, target) => harmOfWriting(target));
  beforeFileCall(["rm", "rmdir", "unlink", "truncate"], harmOfChanging);
  beforeFileCall(["rename"], (source, target) => harmOfChanging(source) || harmOfWriting(target));
  watchNativeDatabases();
  syncBuiltinESMExports();
}

/** Looks for a connection, or a file that is open to be both read and written, as a database is and a log is not. */
export function scanDescriptors() {
  if (!isOn || !harmless.size) return;
  for (const [number, target] of openDescriptors()) {
    if (target.startsWith("socket:") && !harmless.has(target)) {
      refuseIfGuarded(harmOfSocket(target.slice("socket:[".length, -1)));
      harmless.add(target);
    } else if (target.startsWith("/") && !target.startsWith(SCRATCH) && isDatabaseLike(number, target)) {
      refuseIfGuarded(`has ${target} open for writing`);
    }
  }
}

export function refuseIfGuarded(harm) {
  if (!isOn || !harm) return;
  abortJob(
    new SetupError(
      `The store keeps data outside the folder that it was given: it ${harm}.\n` +
        "A store with a bug can change or delete everything in its database, so it cannot be tested like this.",
      "Give it a database that can be thrown away, and say so with --disposable. " +
        "Or have its factory take `{ folder }`, and keep its files there.",
    ),
  );
}

/** Has `harmOf` look at the arguments of each call of a function, and refuses the store if it names a harm. */
function before(owner, name, harmOf) {
  if (!owner[name]) return;
  const check = (args) => {
    const harm = harmOf(...args);
    if (harm && !HARMLESS_CALLER.test(new Error().stack)) refuseIfGuarded(harm);
    return args;
  };
  owner[name] = new Proxy(owner[name], {
    apply: (original, self, args) => Reflect.apply(original, self, check(args)),
    construct: (original, args, kind) => Reflect.construct(original, check(args), kind),
  });
}

function beforeFileCall(names, harmOf) {
  for (const name of names) {
    before(fs, name, harmOf);
    before(fs, `${name}Sync`, harmOf);
    before(fs.promises, name, harmOf);
  }
}

/** better-sqlite3 and sqlite3 open their files in native code, through a class that their addon exports. */
function watchNativeDatabases() {
  const dlopen = process.dlopen;
  process.dlopen = (addon, ...rest) => {
    dlopen.call(process, addon, ...rest);
    before(addon.exports, "Database", (name) => {
      const path = typeof name === "string" && !/^$|:memory:|mode=memory/.test(name) && outside(name);
      return path ? `uses the SQLite database ${path}` : "";
    });
  };
}

function harmOfConnecting(...args) {
  // net.connect passes its arguments on as one array.
  const [first, second] = args.flat();
  const byPosition = Number.isNaN(Number(first)) ? { path: first } : { port: first, host: second };
  const { path, host, port } = typeof first === "object" ? first : byPosition;
  if (path) return outside(path) ? `connects to the socket ${path}` : "";
  return `connects to ${typeof host === "string" ? host : "localhost"}:${port}`;
}

function isForWriting(flags) {
  return typeof flags === "number"
    ? flags & (constants.O_WRONLY | constants.O_RDWR)
    : /^[wa]|^rs?\+/.test(typeof flags === "string" ? flags : "");
}

function harmOfReading(name) {
  const path = written.size && outside(name);
  return written.has(path) && existsSync(path) ? `writes and reads ${path}` : "";
}

function harmOfWriting(name) {
  const path = outside(name);
  const status = path && statSync(path, { throwIfNoEntry: false });
  if (!path || (status && !status.isFile())) return "";
  if (status?.size && !written.has(path) && !path.endsWith(".log")) return `writes to ${path}`;
  written.add(path);
  return "";
}

function harmOfChanging(name) {
  const path = outside(name);
  return path && existsSync(path) && !written.has(path) ? `deletes or replaces ${path}` : "";
}

/** Returns the real path of a file, unless it is in a scratch folder or is named by its descriptor. */
function outside(name) {
  if (!(typeof name === "string" || name instanceof URL || Buffer.isBuffer(name))) return "";
  const path = realPath(resolve(name instanceof URL ? fileURLToPath(name) : String(name)));
  return path.startsWith(SCRATCH) ? "" : path;
}

function realPath(path) {
  return existsSync(path) ? realpathSync(path) : join(realPath(dirname(path)), basename(path));
}

function* openDescriptors() {
  for (const number of readdirSync(DESCRIPTORS)) {
    if (harmless.has(number)) continue;
    let target;
    try {
      target = readlinkSync(`${DESCRIPTORS}/${number}`);
    } catch {
      continue; // It has been closed since, as the listing's own has.
    }
    yield [number, target];
  }
}

function isDatabaseLike(number, path) {
  try {
    const flags = readFileSync(`/proc/self/fdinfo/${number}`, "utf8").match(/flags:\s*(\d+)/)[1];
    return parseInt(flags, 8) & constants.O_RDWR && !written.has(path) && statSync(path).isFile();
  } catch {
    return false; // It has been closed or deleted since.
  }
}

function harmOfSocket(inode) {
  const tables = ["tcp", "tcp6"].map((name) => `/proc/self/net/${name}`).filter(existsSync);
  const rows = tables.flatMap((table) => readFileSync(table, "utf8").split("\n")).map((row) => row.trim().split(/\s+/));
  const [, , peer, state] = rows.find((columns) => columns[9] === inode) ?? [];
  return peer && state !== LISTENING ? `has a connection to port ${parseInt(peer.split(":")[1], 16)}` : "";
}
