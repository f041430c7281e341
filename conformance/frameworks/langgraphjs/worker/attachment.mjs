// One store of one trace, from `open` to `close`.

import { createHash, randomInt } from "node:crypto";
import { appendFileSync, existsSync, mkdirSync, readFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import { setImmediate } from "node:timers/promises";
import { Absent } from "./errors.mjs";
import { attempt, proxy } from "./faults.mjs";
import { answerForAProgram } from "./programs.mjs";
import { Subject } from "./subject.mjs";
import { OPTIONS } from "./target.mjs";
import { renewDeadline, untimed } from "./wire.mjs";

export class Attachment {
  /** The threads or items that this process has written to, as JSON. */
  #noted = new Set();
  /** Those that the journal has. While the disk may fail, it waits. */
  #journalled = 0;
  #isUnderAFault = false;
  #hasMetAFault = false;
  #hasJustThrown = false;
  #isOpen = false;

  constructor(target, { store: name, dir, resume }) {
    this.target = target;
    this.root = join(dir, name);
    // The notes must not turn up among a file store's own files.
    this.options = { folder: join(this.root, "store"), proxy };
    this.journal = join(this.root, "written.jsonl");
    // Some stores refuse the underscore in a store's name.
    const digits = createHash("sha256").update(name).digest("hex").slice(0, 12);
    const { library, values } = target;
    const note = (place) => this.#note(place);
    this.subject = new Subject({
      prefix: `sc${digits}`,
      idTail: digits,
      library,
      values,
      beforeCall: renewDeadline,
      note,
    });
    if (resume) this.subject.asides = 100 * randomInt(1, 100_000);
  }

  async open() {
    mkdirSync(this.options.folder, { recursive: true });
    this.subject.store = await this.target.factory.open({ ...this.options });
    this.#isOpen = true;
  }

  async reopen() {
    await this.#closeTheObject();
    await this.open();
  }

  async close(discard) {
    try {
      // Only an object that works can delete the store.
      if (this.#hasJustThrown) await this.reopen().catch(() => {});
      if (discard) await this.target.suite.discard(this.subject, this.#allNoted());
      await this.#closeTheObject();
      // A promise that the store has left to reject ends the process now, and not in another trace.
      await setImmediate();
    } finally {
      if (discard) rmSync(this.root, { recursive: true, force: true });
    }
  }

  /** Makes a call that meets a fault, or that follows one. Its error is then an outcome like any other. */
  async inject(call, fault) {
    this.#hasMetAFault = this.#isUnderAFault = true;
    try {
      const outcome = await attempt(call, fault, this.options.folder);
      this.#hasJustThrown = "error" in outcome;
      return outcome;
    } finally {
      this.#isUnderAFault = false;
      this.#updateJournal();
    }
  }

  /** Returns the result of one of the suite's calls. */
  async answer(call, args) {
    const { CALLS, SCANS, isRefusal } = this.target.suite;
    if (call.endsWith("_program")) return answerForAProgram(this, call, args);
    if (!Object.hasOwn(CALLS, call)) throw new Absent(call);
    try {
      const work = () => CALLS[call](this.subject, args);
      return { outcome: "ok", value: (await (SCANS.includes(call) ? untimed(work) : work())) ?? null };
    } catch (error) {
      if (error instanceof Absent || !isRefusal(call, args, error)) throw error;
      return { outcome: "refused", reason: "invalid" };
    }
  }

  #note(place) {
    this.#noted.add(JSON.stringify(place));
    this.#updateJournal();
  }

  /** What is on a server outlives this process, so another may have to delete it. */
  #updateJournal() {
    if (!OPTIONS.isDisposable || this.#isUnderAFault || this.#journalled === this.#noted.size) return;
    appendFileSync(this.journal, `${[...this.#noted].slice(this.#journalled).join("\n")}\n`);
    this.#journalled = this.#noted.size;
  }

  async #closeTheObject() {
    const wasOpen = this.#isOpen;
    this.#isOpen = false;
    try {
      if (wasOpen) await this.target.factory.close(this.subject.store);
    } catch (error) {
      // Nothing is demanded of closing an object whose connection or file has failed.
      if (!this.#hasMetAFault) throw error;
    }
  }

  #allNoted() {
    const others = existsSync(this.journal) ? readFileSync(this.journal, "utf8").split("\n") : [];
    return [...new Set([...this.#noted, ...others])].filter(Boolean).map((line) => JSON.parse(line));
  }
}
