// Takes a trace's steps on a reference store, and writes down each call on it as a statement.

import { COLLECT } from "../checkpoint_programs.mjs";
import { RUN, accessor, enclosed, literal } from "../source.mjs";
import { Subject } from "../subject.mjs";

const UUID = /^([0-9a-f]{8})-[0-9a-f]{4}-6000-8000-/;
const RESULT_NAMES = {
  getTuple: "saved",
  put: "stored",
  get: "item",
  batch: "results",
  getDeltaChannelHistory: "history",
};

export class Recorder extends Subject {
  /** Definitions that need no store: ids, configs and helpers. */
  constants = [{ name: "collect", source: COLLECT, isOptional: true }];
  /** @type {import("../playing.mjs").Statement[]} */
  statements = [];
  /** What the statements call the store. */
  variable;
  /** By value, or by a config's source. */
  #names = new Map();
  #counts = new Map();

  /** On a server, each run of a script needs ids of its own. */
  constructor({ library, values }, store, isBrief, isOnAServer) {
    const [prefix, idTail] = isOnAServer ? [RUN, RUN] : ["app", "000000000000"];
    super({ store, prefix, idTail, library, values });
    this.isBrief = isBrief;
  }

  async call(method, ...args) {
    return this.#record(method, args, false);
  }

  async callInPassing(method, ...args) {
    return this.#record(method, args, true);
  }

  nextVersion(current) {
    const version = super.nextVersion(current);
    const source = `${this.variable}.getNextVersion(${this.literal(current)})`;
    this.statements.push({ name: this.#name(version, "v"), source, isOptional: true, isVersion: true });
    return version;
  }

  async pause() {
    // The store under test may count whole seconds, though the reference does not.
    this.statements.push({ source: "await setTimeout(1020)" });
    await super.pause(2);
  }

  kept(value) {
    const source = this.literal(value);
    this.statements.push({ name: this.#name(value, "value"), source, isOptional: true });
    return value;
  }

  push(holder, path, item) {
    const keys = path.map((key) => (typeof key === "number" ? `[${key}]` : accessor(key))).join("");
    this.statements.push({ source: `${this.#names.get(holder)}${keys}.push(${literal(item)})` });
    super.push(holder, path, item);
  }

  /** Returns the source of a value, with a variable for each id, version and config in it. */
  literal(value) {
    return literal(value, (part) => this.nameOf(part));
  }

  nameOf(value) {
    if (this.#names.has(value) && (typeof value !== "object" || this.#names.get(value).startsWith("value"))) {
      return this.#names.get(value);
    }
    const uuid = typeof value === "string" && value.endsWith(this.idTail) && value.match(UUID);
    if (uuid) return this.#constant(value, literal(value), uuid[1].startsWith("0") ? "task" : "id");
    if (!value?.configurable || typeof value.configurable !== "object") return undefined;
    const source = literal(value, (part) => (part === value ? undefined : this.nameOf(part)));
    return this.#names.get(source) ?? this.#constant(source, source, "config");
  }

  async #record(method, args, isOptional) {
    const call = enclosed(
      `${this.variable}.${method}(`,
      args.map((one) => this.literal(one)),
      ")",
    );
    const name = this.#newName(RESULT_NAMES[method] ?? "found");
    const statement = { name, source: `await ${method === "list" ? `collect(${call})` : call}`, isOptional };
    this.statements.push(statement);
    try {
      const result = await super.call(method, ...args);
      if (result && typeof result === "object") this.#names.set(result, name);
      return result;
    } catch (error) {
      // The reference store refuses only what every store must refuse to write, and may refuse to read.
      statement.source =
        method === "put"
          ? `await assert.rejects(${call})`
          : `await ${call}.catch(() => ${method === "get" ? "null" : "[]"})`;
      throw error;
    }
  }

  #constant(key, source, kind) {
    this.constants.push({ name: this.#name(key, kind), source, isOptional: true });
    return this.#names.get(key);
  }

  #name(key, kind) {
    this.#names.set(key, this.#newName(kind));
    return this.#names.get(key);
  }

  #newName(kind) {
    this.#counts.set(kind, (this.#counts.get(kind) ?? 0) + 1);
    return kind + this.#counts.get(kind);
  }
}
