// One store of one trace, from `open` to `close`.

import { createHash, randomInt } from "node:crypto";
import { appendFileSync, existsSync, mkdirSync, readFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import { setImmediate } from "node:timers/promises";
import { Absent, SetupError, isDeliberate } from "./errors.mjs";
import { compared, played } from "./playing.mjs";
import { Subject } from "./subject.mjs";
import { OPTIONS, importRuntime } from "./target.mjs";
import { renewDeadline, untimed } from "./wire.mjs";

export class Attachment {
  /** The threads or items that this process has written to, as JSON. */
  #noted = new Set();

  constructor(target, proxy, { store: name, dir, resume }) {
    this.target = target;
    this.root = join(dir, name);
    // The notes must not turn up among a file store's own files.
    this.options = { folder: join(this.root, "store"), proxy };
    this.journal = join(this.root, "written.jsonl");
    // Some stores refuse the underscore in a store's name.
    const digits = createHash("sha256").update(name).digest("hex").slice(0, 12);
    const { library, values } = target;
    const note = (place) => this.#note(place);
    this.subject = new Subject({ prefix: `sc${digits}`, idTail: digits, library, values, beforeCall: renewDeadline, note });
    if (resume) this.subject.asides = 100 * randomInt(1, 100_000);
  }

  async open() {
    mkdirSync(this.options.folder, { recursive: true });
    this.subject.store = await this.target.factory.open({ ...this.options });
  }

  async reopen() {
    await this.target.factory.close(this.subject.store);
    await this.open();
  }

  async close(discard) {
    try {
      if (discard) await this.target.suite.discard(this.subject, this.#allNoted());
      await this.target.factory.close(this.subject.store);
      // A promise that the store has left to reject ends the process now, and not in another trace.
      await setImmediate();
    } finally {
      if (discard) rmSync(this.root, { recursive: true, force: true });
    }
  }

  /** Returns the result of one of the suite's calls. */
  async answer(call, args) {
    const { CALLS, SCANS, mayBeRefused } = this.target.suite;
    if (call === "run_program") return this.#runProgram(args.program);
    if (!Object.hasOwn(CALLS, call)) throw new Absent(call);
    try {
      const work = () => CALLS[call](this.subject, args);
      return { outcome: "ok", value: (await (SCANS.includes(call) ? untimed(work) : work())) ?? null };
    } catch (error) {
      if (error instanceof Absent || !mayBeRefused(call, args) || !isDeliberate(error)) throw error;
      return { outcome: "refused", reason: "invalid" };
    }
  }

  async #runProgram(program) {
    const { project, suite, Reference } = this.target;
    let runtime;
    try {
      runtime = await untimed(() => importRuntime(project));
    } catch (error) {
      return { outcome: "refused", reason: error instanceof SetupError ? "it is not installed" : error.message };
    }
    const onReference = () => untimed(() => played(suite, this.subject, new Reference(), runtime, program));
    const onStore = () => played(suite, this.subject, timed(this.subject.store), runtime, program);
    return { outcome: "ok", value: await compared(onReference, onStore) };
  }

  #note(place) {
    const line = JSON.stringify(place);
    // What is on a server outlives this process, so another may have to delete it.
    if (OPTIONS.isDisposable && !this.#noted.has(line)) appendFileSync(this.journal, `${line}\n`);
    this.#noted.add(line);
  }

  #allNoted() {
    const others = existsSync(this.journal) ? readFileSync(this.journal, "utf8").split("\n") : [];
    return [...new Set([...this.#noted, ...others])].filter(Boolean).map((line) => JSON.parse(line));
  }
}

/** Stands for a store in a program, and gives each of the runtime's calls a whole deadline. */
function timed(store) {
  return new Proxy(store, {
    get(_, key) {
      renewDeadline();
      const found = store[key];
      // A private field can be read only through the store itself.
      return typeof found === "function" && key !== "constructor" ? found.bind(store) : found;
    },
  });
}
