// An open store, as the suites' calls use it. Each call on the store goes through here, so that it can be recorded.

import { setTimeout } from "node:timers/promises";

/** Longer than the usual columns and file names. */
export const LONG_NAME = "n".repeat(600);

export class Subject {
  /** Whether calls leave out what seldom matters, to keep a finding's script short. */
  isBrief = false;
  /** Numbers the threads that a call uses only in passing. */
  asides = 0;

  /**
   * @param {object} parts
   * @param {object} parts.store
   * @param {string} parts.prefix Begins each thread id and namespace. It has only letters and digits.
   * @param {string} parts.idTail The last twelve digits of each UUID.
   * @param {object} parts.library What LangGraph.js exports.
   * @param {import("./values.mjs").Values} parts.values
   * @param {() => void} [parts.beforeCall]
   * @param {(place: unknown) => void} [parts.note] Is told of each thread or item that is about to be written to.
   */
  constructor({ store, prefix, idTail, library, values, beforeCall = () => {}, note = () => {} }) {
    Object.assign(this, { store, prefix, idTail, library, values, beforeCall, note });
  }

  /** Calls one of the store's methods. A saver's listing is read to its end. */
  async call(method, ...args) {
    this.beforeCall();
    if (method !== "list") return this.store[method](...args);
    const found = [];
    for await (const saved of this.store.list(...args)) found.push(saved);
    return found;
  }

  /** Makes a call that only prepares or tidies up, and that a script can usually do without. */
  callInPassing(method, ...args) {
    return this.call(method, ...args);
  }

  nextVersion(current) {
    return this.store.getNextVersion(current);
  }

  pause(milliseconds) {
    return setTimeout(milliseconds);
  }

  /** Returns the value, which a script must hold in a variable since it is edited later. */
  kept(value) {
    return value;
  }

  /** Adds an item to the array at the end of a path. `holder` is a result of the store, or was `kept`. */
  push(holder, path, item) {
    path.reduce((part, key) => part[key], holder).push(item);
  }
}

/** Sorts by code unit, item by item. */
export function byKeys(keysOf) {
  return (first, second) => {
    const [these, those] = [keysOf(first), keysOf(second)];
    const at = these.findIndex((key, place) => key !== those[place]);
    return at < 0 ? 0 : these[at] < those[at] ? -1 : 1;
  };
}
