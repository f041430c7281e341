// A correct checkpointer and store. They share nothing with the worker's reference stores, and work otherwise.

import { appendFileSync, existsSync, readFileSync, statSync, truncateSync } from "node:fs";
import { setImmediate } from "node:timers/promises";
import { isDeepStrictEqual } from "node:util";
import { BaseCheckpointSaver, BaseStore, WRITES_IDX_MAP, compareWritesSortKeys } from "@langchain/langgraph-checkpoint";

/** Rows of JSON by key. With a folder, each change is a line of a log there. */
export class Table {
  rows = new Map();

  constructor(folder) {
    this.log = folder && `${folder}/log.jsonl`;
    const lines = this.log && existsSync(this.log) ? readFileSync(this.log, "utf8").split("\n") : [];
    for (const line of lines.slice(0, -1)) this.apply(JSON.parse(line));
    this.size = Buffer.byteLength(lines.slice(0, -1).join("\n")) + (lines.length > 1);
  }

  apply(changes) {
    for (const [key, row] of changes) {
      if (row === null) this.rows.delete(JSON.stringify(key));
      else this.rows.set(JSON.stringify(key), [key, row]);
    }
  }

  /** Makes all the changes or none. A row of null is deleted. */
  write(changes) {
    const line = `${JSON.stringify(changes)}\n`;
    if (this.log) this.append(line);
    this.apply(JSON.parse(line));
  }

  append(line) {
    // A kill or a full disk may have left a part of a line.
    if (existsSync(this.log) && statSync(this.log).size > this.size) truncateSync(this.log, this.size);
    appendFileSync(this.log, line);
    this.size += Buffer.byteLength(line);
  }

  get(...key) {
    return this.rows.get(JSON.stringify(key))?.[1];
  }

  /** Returns the keys and rows that match. A part that is undefined matches anything. */
  find(...pattern) {
    return [...this.rows.values()].filter(([key]) =>
      pattern.every((part, at) => part === undefined || part === key[at]),
    );
  }
}

/** Like PostgresSaver, it keeps each version of a channel once. */
export class CorrectSaver extends BaseCheckpointSaver {
  constructor({ folder } = {}) {
    super();
    this.table = new Table(folder);
  }

  /** Two branches of a thread must not give one version to different values. */
  getNextVersion(current) {
    return Math.floor(current ?? 0) + 1 + Math.random();
  }

  async dump(value) {
    const [type, bytes] = await this.serde.dumpsTyped(value);
    return [type, Buffer.from(bytes).toString("base64")];
  }

  load([type, text]) {
    return this.serde.loadsTyped(type, Buffer.from(text, "base64"));
  }

  async put({ configurable }, { channel_values: values, ...checkpoint }, metadata, newVersions) {
    const { thread_id, checkpoint_ns = "", checkpoint_id: parent } = configurable;
    if (!thread_id) throw new Error("A put needs a thread_id.");
    const row = { checkpoint, metadata: await this.dump(metadata), parent };
    const changes = [[["checkpoint", thread_id, checkpoint_ns, checkpoint.id], row]];
    for (const [channel, version] of Object.entries(newVersions)) {
      const key = ["value", thread_id, checkpoint_ns, channel, version];
      if (this.hasValue(values, channel) && !this.table.get(...key))
        changes.push([key, await this.dump(values[channel])]);
    }
    this.table.write(changes);
    return { configurable: { thread_id, checkpoint_ns, checkpoint_id: checkpoint.id } };
  }

  hasValue(values, channel) {
    return Object.hasOwn(values, channel);
  }

  async putWrites({ configurable }, writes, task, path = "") {
    const { thread_id, checkpoint_ns = "", checkpoint_id } = configurable;
    if (!thread_id || !checkpoint_id) throw new Error("Writes need a thread_id and a checkpoint_id.");
    const dumped = await Promise.all(writes.map(([, value]) => this.dump(value)));
    const key = ["writes", thread_id, checkpoint_ns, checkpoint_id];
    await this.update(key, (held) => {
      for (const [position, [channel]] of writes.entries()) {
        const write = { order: [path, task, WRITES_IDX_MAP[channel] ?? position], channel, value: dumped[position] };
        if (!held[write.order.slice(1)] || this.replaces(write)) held[write.order.slice(1)] = write;
      }
      return held;
    });
  }

  replaces(write) {
    return write.order[2] < 0;
  }

  async update(key, change) {
    await setImmediate();
    this.table.write([[key, change({ ...this.table.get(...key) })]]);
  }

  async getTuple({ configurable: { thread_id, checkpoint_ns = "", checkpoint_id } }) {
    const [newest] = thread_id === undefined ? [] : this.rowsOf(thread_id, checkpoint_ns, checkpoint_id);
    return newest && this.tupleOf(newest);
  }

  async *list({ configurable = {} }, { filter = {}, before, limit = Infinity } = {}) {
    const found = [];
    for (const row of this.rowsOf(configurable.thread_id, configurable.checkpoint_ns, configurable.checkpoint_id)) {
      if (found.length >= limit || (before && row[0][3] >= before.configurable.checkpoint_id)) continue;
      const metadata = await this.load(row[1].metadata);
      if (Object.entries(filter).every(([key, value]) => isDeepStrictEqual(metadata[key], value))) found.push(row);
    }
    for (const row of found) yield this.tupleOf(row);
  }

  rowsOf(thread, ns, id) {
    return this.table.find("checkpoint", thread, ns, id).sort(([one], [other]) => (one[3] < other[3] ? 1 : -1));
  }

  async tupleOf([[, thread_id, checkpoint_ns, id], { checkpoint, metadata, parent }]) {
    const configOf = (checkpoint_id) => ({ configurable: { thread_id, checkpoint_ns, checkpoint_id } });
    const writes = Object.values(this.table.get("writes", thread_id, checkpoint_ns, id) ?? {});
    writes.sort((one, other) => compareWritesSortKeys(one.order, other.order));
    const channel_values = {};
    for (const [channel, version] of Object.entries(checkpoint.channel_versions)) {
      const stored = this.table.get("value", thread_id, checkpoint_ns, channel, version);
      if (stored) channel_values[channel] = await this.load(stored);
    }
    return {
      config: configOf(id),
      checkpoint: { ...structuredClone(checkpoint), channel_values },
      metadata: await this.load(metadata),
      parentConfig: parent && configOf(parent),
      pendingWrites: await Promise.all(
        writes.map(async (one) => [one.order[1], one.channel, await this.load(one.value)]),
      ),
    };
  }

  async deleteThread(thread) {
    this.table.write(this.table.find(undefined, thread).map(([key]) => [key, null]));
  }
}

const COMPARISONS = {
  $eq: (a, b) => isDeepStrictEqual(a, b),
  $ne: (a, b) => !isDeepStrictEqual(a, b),
  $gt: (a, b) => a > b,
  $gte: (a, b) => a >= b,
  $lt: (a, b) => a < b,
  $lte: (a, b) => a <= b,
};

export class CorrectStore extends BaseStore {
  constructor({ folder } = {}) {
    super();
    this.table = new Table(folder);
  }

  async batch(operations) {
    const results = [];
    for (const operation of operations) {
      await setImmediate();
      results.push(structuredClone(this.carryOut(operation)));
    }
    return results;
  }

  carryOut({ namespace, key, value, namespacePrefix, filter = {}, matchConditions = [], maxDepth, limit, offset }) {
    if (value !== undefined) return this.store(this.keyOf(namespace, key), value && { namespace, key, value });
    if (key !== undefined) return this.itemOf(this.table.get(...this.keyOf(namespace, key)));
    const items = this.table.find().map(([, row]) => this.itemOf(row));
    if (namespacePrefix) {
      const matches = (item) =>
        Object.entries(filter).every(([field, wanted]) => this.meets(item.value[field], wanted));
      return items
        .filter((item) => this.isUnder(item.namespace, namespacePrefix) && matches(item))
        .slice(offset, offset + limit);
    }
    const fits = (labels, { matchType, path }) => {
      const part = matchType === "prefix" ? labels : labels.slice(Math.max(labels.length - path.length, 0));
      return path.every((label, at) => at < part.length && [part[at], "*"].includes(label));
    };
    const namespaces = items
      .map((item) => item.namespace)
      .filter((labels) => matchConditions.every((one) => fits(labels, one)));
    const distinct = new Map(
      namespaces.map((labels) => labels.slice(0, maxDepth)).map((labels) => [labels.join("."), labels]),
    );
    return [...distinct.values()].slice(offset, offset + limit);
  }

  keyOf(namespace, key) {
    return [namespace.join("."), key];
  }

  store(key, item) {
    const now = Date.now();
    this.table.write([[key, item && { ...item, createdAt: this.table.get(...key)?.createdAt ?? now, updatedAt: now }]]);
  }

  itemOf(row) {
    return row ? { ...row, createdAt: new Date(row.createdAt), updatedAt: new Date(row.updatedAt) } : null;
  }

  isUnder(labels, prefix) {
    return prefix.every((label, at) => label === labels[at]);
  }

  meets(held, wanted) {
    const conditions = wanted?.constructor === Object ? wanted : { $eq: wanted };
    return Object.entries(conditions).every(([name, operand]) => COMPARISONS[name](held, operand));
  }
}
