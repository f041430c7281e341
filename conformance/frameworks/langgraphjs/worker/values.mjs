// The values that a graph's state holds and JSON cannot, and the JSON by which a trace names each: { js: name }.

import { isPlainObject, isSnapshot, literal } from "./source.mjs";

export const DATE_TEXT = "2024-02-29T12:30:45.678Z";
/** It is past 64 KiB. */
const DOCUMENT = "Gr\u00fc\u00dfe aus \u6771\u4eac \u{1f600}\n".repeat(3000);

/** Each gives a new value. Where a release lacks DeltaSnapshot, an object of its shape stands in. */
const MAKERS = {
  undefined: () => undefined,
  document: () => DOCUMENT,
  Map: () => new Map([["k", 1]]),
  Set: () => new Set([1, 2]),
  Uint8Array: () => new Uint8Array([0, 255, 128]),
  Date: () => new Date(DATE_TEXT),
  "__proto__ key": () => ({ ["__proto__"]: 1 }),
  message: ({ HumanMessage }) => new HumanMessage({ content: "Gr\u00fc\u00dfe \u{1f600}\r\n", id: "1" }),
  "tool call": ({ AIMessage }) =>
    new AIMessage({ content: "", id: "2", tool_calls: [{ name: "charge", args: { cents: 1250 }, id: "call_1" }] }),
  snapshot: ({ DeltaSnapshot }) =>
    DeltaSnapshot ? new DeltaSnapshot(["x"]) : { lg_name: "DeltaSnapshot", value: ["x"] },
};

export class Values {
  #library;
  #namesBySource;

  constructor(library) {
    this.#library = library;
    this.#namesBySource = new Map(Object.entries(MAKERS).map(([name, make]) => [literal(make(library)), name]));
  }

  fromJson(json) {
    if (Array.isArray(json)) return json.map((item) => this.fromJson(item));
    if (!isPlainObject(json)) return json;
    const isNamed = typeof json.js === "string" && Object.hasOwn(MAKERS, json.js);
    return isNamed ? MAKERS[json.js](this.#library) : mapValues(json, (one) => this.fromJson(one));
  }

  /** Returns the value with each object named. A Date may have become its text, which only exact-values forbids. */
  toJson(value) {
    if (value === DATE_TEXT) return { js: "Date" };
    if (value === DOCUMENT) return { js: "document" };
    if (value === null || ["string", "boolean"].includes(typeof value) || Number.isFinite(value)) return value;
    if (Array.isArray(value)) return Array.from(value, (item) => this.toJson(item));
    if (isPlainObject(value) && !isSnapshot(value)) return mapValues(value, (one) => this.toJson(one));
    const source = literal(value);
    if (this.#namesBySource.has(source)) return { js: this.#namesBySource.get(source) };
    // As text, the numbers in a damaged one would be masked as somebody else's data.
    const kind = [Map, Set, Uint8Array].find((one) => value instanceof one);
    return { js: kind ? [kind.name, ...this.toJson([...value])] : source };
  }
}

export function mapValues(object, change) {
  return Object.fromEntries(Object.entries(object).map(([key, value]) => [key, change(value)]));
}

/** Returns a copy of the arrays and plain objects in a value. Nothing changes the other objects that are sent. */
export function copyOf(value) {
  if (Array.isArray(value)) return value.map(copyOf);
  return isPlainObject(value) ? mapValues(value, copyOf) : value;
}
