// A checkpointer and a store that are as plain as can be. Programs and scripts expect of any other what these give.

import { isDeepStrictEqual } from "node:util";
import { byKeys } from "./subject.mjs";
import { copyOf } from "./values.mjs";

const SPECIAL_SLOTS = new Map(Object.entries({ __error__: -1, __scheduled__: -2, __interrupt__: -3, __resume__: -4 }));
const OPERATORS = {
  $eq: isDeepStrictEqual,
  $ne: (held, operand) => !isDeepStrictEqual(held, operand),
  $gt: (held, operand) => held > operand,
  $gte: (held, operand) => held >= operand,
  $lt: (held, operand) => held < operand,
  $lte: (held, operand) => held <= operand,
};

/** A serializer that keeps every value exactly, which the default one does not. */
export const EXACT_SERDE = {
  dumpsTyped: async (value) => ["copy", copyOf(value)],
  loadsTyped: async (_type, value) => copyOf(value),
};

function configAt({ thread, ns }, id) {
  return { configurable: { thread_id: thread, checkpoint_ns: ns, checkpoint_id: id } };
}

function placeIn({ configurable }) {
  return { thread: configurable.thread_id, ns: configurable.checkpoint_ns ?? "", id: configurable.checkpoint_id };
}

function isAt(row, { thread, ns, id }) {
  return row.thread === thread && row.ns === ns && row.id === id;
}

/** Returns the class, which extends the project's own BaseCheckpointSaver. */
export function plainSaver({ BaseCheckpointSaver }) {
  return class PlainSaver extends BaseCheckpointSaver {
    checkpoints = [];
    writes = [];

    async put(config, checkpoint, metadata) {
      const { thread, ns, id: parent } = placeIn(config);
      const stored = await this.serde.dumpsTyped([checkpoint, metadata]);
      const row = { thread, ns, id: checkpoint.id, parent, stored };
      this.checkpoints = [...this.checkpoints.filter((other) => !isAt(other, row)), row];
      return configAt(row, row.id);
    }

    async putWrites(config, writes, taskId, taskPath = "") {
      const values = await Promise.all(writes.map(([, value]) => this.serde.dumpsTyped(value)));
      for (const [position, [channel]] of writes.entries()) {
        const slot = SPECIAL_SLOTS.get(channel) ?? position;
        const row = { ...placeIn(config), taskId, taskPath, slot, channel, stored: values[position] };
        const earlier = this.writes.find((other) => isAt(other, row) && other.taskId === taskId && other.slot === slot);
        if (!earlier) this.writes.push(row);
        else if (slot < 0) Object.assign(earlier, row);
      }
    }

    async getTuple(config) {
      const { thread, ns, id } = placeIn(config);
      return (await this.list(configAt({ thread, ns }, id)).next()).value;
    }

    async *list({ configurable }, { filter = {}, before, limit = Infinity } = {}) {
      const { thread_id: thread, checkpoint_ns: ns, checkpoint_id: id } = configurable;
      const rows = this.checkpoints
        .filter(
          (row) => (thread ?? row.thread) === row.thread && (ns ?? row.ns) === row.ns && (id ?? row.id) === row.id,
        )
        .filter((row) => !before || row.id < before.configurable.checkpoint_id);
      let left = limit;
      for (const row of rows.sort(byKeys((one) => [one.id])).reverse()) {
        const saved = await this.#loaded(row);
        const matches = Object.entries(filter).every(([key, value]) => isDeepStrictEqual(saved.metadata[key], value));
        if (matches && left-- > 0) yield saved;
      }
    }

    async deleteThread(thread) {
      this.checkpoints = this.checkpoints.filter((row) => row.thread !== thread);
      this.writes = this.writes.filter((row) => row.thread !== thread);
    }

    async #loaded(row) {
      const [checkpoint, metadata] = await this.serde.loadsTyped(...row.stored);
      const writes = this.writes
        .filter((one) => isAt(one, row))
        .sort(byKeys((one) => [one.taskPath, one.taskId, one.slot]));
      const load = async ({ taskId, channel, stored }) => [taskId, channel, await this.serde.loadsTyped(...stored)];
      const pendingWrites = await Promise.all(writes.map(load));
      const parentConfig = row.parent && configAt(row, row.parent);
      return { config: configAt(row, row.id), checkpoint, metadata, parentConfig, pendingWrites };
    }
  };
}

function startsWith(labels, pattern, wildcard) {
  return labels.length >= pattern.length && pattern.every((label, at) => label === wildcard || label === labels[at]);
}

function meets(held, condition) {
  const isComparison = typeof condition === "object" && condition !== null && !Array.isArray(condition);
  return Object.entries(isComparison ? condition : { $eq: condition }).every(([name, one]) =>
    OPERATORS[name](held, one),
  );
}

/** Returns the class, which extends the project's own BaseStore. */
export function plainStore({ BaseStore }) {
  return class PlainStore extends BaseStore {
    items = new Map();

    async batch(operations) {
      return operations.map((operation) => copyOf(this.#carryOut(copyOf(operation))));
    }

    #carryOut(operation) {
      if ("key" in operation) return this.#getOrPut(operation);
      const { offset = 0, limit = 10 } = operation;
      const found = "namespacePrefix" in operation ? this.#search(operation) : this.#listNamespaces(operation);
      return found.slice(offset, offset + limit);
    }

    #getOrPut({ namespace, key, value }) {
      const place = JSON.stringify([namespace, key]);
      const earlier = this.items.get(place);
      if (value === undefined) return earlier ?? null;
      const now = new Date();
      if (value === null) this.items.delete(place);
      else this.items.set(place, { namespace, key, value, createdAt: earlier?.createdAt ?? now, updatedAt: now });
      return null;
    }

    #search({ namespacePrefix, filter = {} }) {
      return [...this.items.values()]
        .filter((item) => startsWith(item.namespace, namespacePrefix))
        .filter((item) => Object.entries(filter).every(([field, condition]) => meets(item.value[field], condition)));
    }

    #listNamespaces({ matchConditions = [], maxDepth }) {
      const fits = (labels, { matchType, path }) =>
        matchType === "prefix"
          ? startsWith(labels, path, "*")
          : startsWith(labels.toReversed(), path.toReversed(), "*");
      const found = [...this.items.values()].filter((item) =>
        matchConditions.every((one) => fits(item.namespace, one)),
      );
      return [...new Set(found.map((item) => JSON.stringify(item.namespace.slice(0, maxDepth))))].map((one) =>
        JSON.parse(one),
      );
    }
  };
}
