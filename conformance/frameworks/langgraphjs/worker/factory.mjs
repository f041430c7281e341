// The user's class or function: making stores with it, finding out what they are, and closing them.

import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { SetupError, headline, withFrames } from "./errors.mjs";
import { releaseOf } from "./project.mjs";
import { evaluate } from "./source.mjs";

const CLOSERS = ["[Symbol.asyncDispose]", "[Symbol.dispose]", ".end", ".close", ".quit"];

/** Each interface is known by its methods. `read` changes nothing, and calls `onEntry` from the store's own code. */
const INTERFACES = [
  {
    suite: "langgraphjs-checkpoint",
    methods: ["getTuple", "putWrites"],
    read: (saver, onEntry) => saver.getTuple(spying("configurable", { thread_id: "statecert-probe" }, onEntry)),
  },
  {
    suite: "langgraphjs-store",
    methods: ["batch", "listNamespaces"],
    read: (store, onEntry) => store.batch([Object.assign(spying("namespace", ["statecert"], onEntry), { key: "k" })]),
  },
];

export class Factory {
  /** @param {object} exported What the user's module exports. @param {string} name */
  constructor(exported, name, module) {
    // Node cannot always see the names that a CommonJS module exports.
    const paths = [["default", "default"], [name], ["default", name]].slice(name === "default" ? 0 : 1);
    /** The keys that lead from the module to the export. */
    this.path = paths.find((keys) => keys.reduce((part, key) => part?.[key], exported) !== undefined);
    this.make = this.path?.reduce((part, key) => part[key], exported);
    this.label = `${module}:${name}`;
    if (this.make === undefined) {
      const names = Object.keys({ ...exported, ...exported.default }).filter((one) => one !== "module.exports");
      throw new SetupError(
        `${module} has no export ${name}. It exports ${names.slice(0, 12).join(", ") || "nothing"}.`,
        `Name a class or a function that makes the store, as in ${module}:make.`,
      );
    }
    if (typeof this.make !== "function") {
      throw new SetupError(
        `${this.label} is no class or function, and each trace needs a new store.`,
        "Export a function that makes one, as in `export const make = ({ folder }) => new MySaver(folder)`.",
      );
    }
    this.isClass = /^class\b/.test(Function.prototype.toString.call(this.make)) || !!interfaceOf(this.make.prototype);
    /** False for a class that would take the options for its serializer, as BaseCheckpointSaver does. */
    this.takesOptions = true;
    /** What follows a store's name in each statement that closes it. */
    this.closers = [];
    this.usesProxy = false;
  }

  /** Returns a new store. @param {{ folder: string, proxy: Function }} options */
  async open(options) {
    const given = this.takesOptions ? [options] : [];
    const store = await (this.isClass ? new this.make(...given) : this.make(...given));
    if (this.isClass && store.serde === options) {
      this.takesOptions = false;
      return this.open(options);
    }
    await store?.start?.();
    return store;
  }

  async close(store) {
    for (const closer of this.closers) {
      // How to close one of the store's clients is only a guess, so an error there is not the store's fault.
      const isOfAClient = /^\.\w+[.[]/.test(closer);
      await evaluate(`store${closer}`, { store }).catch((error) => isOfAClient || Promise.reject(error));
    }
  }

  /** Makes a few stores, and only reads from them, to learn their interface, their release and how to close them. */
  async probe(proxy, afterEach) {
    const folders = [0, 1, 2].map(() => mkdtempSync(join(tmpdir(), "statecert-")));
    const noticedProxy = (...server) => {
      this.usesProxy = true;
      return proxy(...server);
    };
    const sample = async (folder) => {
      const store = await this.#openOrExplain({ folder, proxy: noticedProxy });
      // The rules judge a read that fails.
      const failure = await this.#read(store).catch((error) => error);
      afterEach();
      return { store, failure };
    };
    try {
      const first = await sample(folders[0]);
      // A store may lock its database against a second one.
      const second = await sample(folders[1]).catch(() => ({ store: {} }));
      this.closers = closersOf(first.store, second.store);
      for (const { store } of [first, second]) await this.close(store).catch(() => {});
      const third = await sample(folders[2]);
      if (third.failure && !first.failure && !second.failure) throw sharedClient(third.failure);
      await this.close(third.store).catch(() => {});
    } finally {
      for (const folder of folders) rmSync(folder, { recursive: true, force: true });
    }
  }

  async #openOrExplain(options) {
    const store = await this.open(options).catch((error) => {
      if (error instanceof SetupError) throw error;
      if (this.closers.length) throw sharedClient(error);
      const advice = "It is given { folder, proxy }. Check its set-up, or name a function that calls it as it needs.";
      throw new SetupError(`${this.label} threw ${withFrames(error)}`, advice);
    });
    this.interface = interfaceOf(store);
    if (!this.interface) {
      throw new SetupError(
        `${this.label} gave ${store == null ? store : `a ${store.constructor?.name}`}, which is no store of LangGraph.js.`,
        "Return a BaseCheckpointSaver or a BaseStore.",
      );
    }
    this.name = store.constructor?.name || "a store";
    this.hasStart = Object.hasOwn(Object.getPrototypeOf(store) ?? {}, "start");
    return store;
  }

  async #read(store) {
    const [method] = this.interface.methods;
    await this.interface.read(store, (file) => {
      this.release ??= Object.hasOwn(Object.getPrototypeOf(store), method) ? releaseOf(file) : "";
    });
  }
}

function interfaceOf(store) {
  return INTERFACES.find(({ methods }) => methods.every((method) => typeof store?.[method] === "function"));
}

/** Returns an object with one property, which tells the file of whoever reads it. */
function spying(key, value, onRead) {
  const get = () => {
    onRead(new Error().stack.split("\n")[2].match(/([^ (]+):\d+:\d+\)?$/)?.[1] ?? "");
    return value;
  };
  return Object.defineProperty({}, key, { enumerable: true, get });
}

/**
 * Returns how to close a store: by its own method, or else by those of the clients that it holds, as SqliteSaver holds
 * its `db`. Two stores that share a client, other than a logger, are never closed.
 */
function closersOf(store, other) {
  const closerOf = (object) => CLOSERS.find((closer) => hasMethod(object, closer));
  const clients = Object.keys(store).filter((key) => /^\w+$/.test(key) && !/log/i.test(key) && closerOf(store[key]));
  if (store === other || clients.some((key) => store[key] === other[key])) return [];
  const own = closerOf(store) ?? (overridesStop(store) && ".stop");
  return own ? [`${own}()`] : clients.map((key) => `.${key}${closerOf(store[key])}()`);
}

function hasMethod(object, accessor) {
  const key = accessor.startsWith(".") ? accessor.slice(1) : Symbol[accessor.slice("[Symbol.".length, -1)];
  return typeof object?.[key] === "function";
}

/** BaseStore's own `stop` is empty. */
function overridesStop(store) {
  return typeof store.stop === "function" && !/\{\s*\}$/.test(String(store.stop));
}

function sharedClient(error) {
  return new SetupError(
    `After one store was closed, the next one failed: ${headline(error)}\nThey seem to share a client.`,
    "Give each store a client of its own. statecert closes every store at the end of its trace.",
  );
}
