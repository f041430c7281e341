// Stores with one planted bug each. `rule` is the one that it breaks most plainly.

import { setImmediate } from "node:timers/promises";
import { CorrectSaver, CorrectStore, Table } from "./correct.mjs";

export class ListsOldestFirstSaver extends CorrectSaver {
  static rule = "list";

  async *list(config, options) {
    const found = [];
    for await (const saved of super.list(config, options)) found.unshift(saved);
    yield* found;
  }
}

export class ForgetsParentsSaver extends CorrectSaver {
  static rule = "parent";

  async tupleOf(row) {
    return { ...(await super.tupleOf(row)), parentConfig: undefined };
  }
}

export class LimitsBeforeFilteringSaver extends CorrectSaver {
  static rule = "list-limit";

  async *list(config, { filter = {}, ...options } = {}) {
    for await (const saved of super.list(config, options)) {
      if (Object.entries(filter).every(([key, value]) => saved.metadata[key] === value)) yield saved;
    }
  }
}

export class MixesNamespacesSaver extends CorrectSaver {
  static rule = "isolation";

  async getTuple({ configurable: { thread_id, checkpoint_ns, checkpoint_id } }) {
    const [newest] = thread_id === undefined ? [] : this.rowsOf(thread_id, checkpoint_ns || undefined, checkpoint_id);
    return newest && this.tupleOf(newest);
  }
}

export class DeletesByPrefixSaver extends CorrectSaver {
  static rule = "delete-thread";

  async deleteThread(thread) {
    this.table.write(this.table.find().flatMap(([key]) => (key[1].startsWith(thread) ? [[key, null]] : [])));
  }
}

export class KeepsWritesOfDeletedThreadsSaver extends CorrectSaver {
  static rule = "delete-thread";

  async deleteThread(thread) {
    this.table.write(this.table.find(undefined, thread).flatMap(([key]) => (key[0] === "writes" ? [] : [[key, null]])));
  }
}

export class IntegerVersionsSaver extends CorrectSaver {
  static rule = "fork";

  getNextVersion(current) {
    return (current ?? 0) + 1;
  }
}

export class KeepsFirstInterruptSaver extends CorrectSaver {
  static rule = "special-writes";

  replaces() {
    return false;
  }
}

export class DropsFalsyValuesSaver extends CorrectSaver {
  static rule = "channel-values";

  hasValue(values, channel) {
    return Boolean(values[channel]);
  }
}

export class PlainJsonSaver extends CorrectSaver {
  static rule = "channel-values";

  async dump(value) {
    return ["json", Buffer.from(JSON.stringify(value) ?? "null").toString("base64")];
  }
}

export class DropsEarlyWritesSaver extends CorrectSaver {
  static rule = "early-writes";

  async update(key, change) {
    if (this.table.get("checkpoint", ...key.slice(1))) await super.update(key, change);
  }
}

export class LosesParallelWritesSaver extends CorrectSaver {
  static rule = "linearizable";

  async update(key, change) {
    const held = { ...this.table.get(...key) };
    await setImmediate();
    this.table.write([[key, change(held)]]);
  }
}

export class FloatingPromiseSaver extends CorrectSaver {
  static rule = "responsive";

  async putWrites(config, writes, ...rest) {
    await super.putWrites(config, writes, ...rest);
    this.measure(writes);
  }

  async measure(writes) {
    this.fields = writes.map(([, value]) => Object.keys(value).length);
  }
}

export class PrefixAsTextStore extends CorrectStore {
  static rule = "search-prefix";

  isUnder(labels, prefix) {
    return labels.join(".").startsWith(prefix.join("."));
  }
}

export class RangesAsTextStore extends CorrectStore {
  static rule = "search-range";

  meets(held, wanted) {
    if (typeof held !== "number" || typeof wanted !== "object") return super.meets(held, wanted);
    return super.meets(
      String(held),
      Object.fromEntries(Object.entries(wanted).map(([name, one]) => [name, String(one)])),
    );
  }
}

export class ResetsCreatedAtStore extends CorrectStore {
  static rule = "created-at";

  itemOf(row) {
    return super.itemOf(row && { ...row, createdAt: row.updatedAt });
  }
}

export class ProtoKeyStore extends CorrectStore {
  static rule = "last-put";

  store(key, item) {
    const copy = (value) => {
      if (value?.constructor !== Object) return value;
      const made = {};
      for (const field of Object.keys(value)) made[field] = copy(value[field]);
      return made;
    };
    super.store(key, item && { ...item, value: copy(item.value) });
  }
}

// These two show only with --durable.

export class FlushesOnCloseStore extends CorrectStore {
  static rule = "durable";
  static needs = "durable";

  constructor(options) {
    super(options);
    const lines = [];
    this.table.append = (line) => lines.push(line);
    this.flush = () => Table.prototype.append.call(this.table, lines.join(""));
  }

  async stop() {
    this.flush();
  }
}

export class HidesAFullDiskStore extends CorrectStore {
  static rule = "disk-failure";
  static needs = "durable";

  store(key, item) {
    try {
      super.store(key, item);
    } catch (error) {
      console.error(error.message);
    }
  }
}
