// For each call, the expressions over the store's own results that every correct store agrees on.
//
// A call's entry gets the variables with its results, its arguments and all the steps. It gives the expressions by the
// field of the call's reply that they stand for.

import { SPECIAL_CHANNELS } from "../checkpoint_calls.mjs";
import { accessor, literal } from "../source.mjs";

const IS_SPECIAL = `${literal(SPECIAL_CHANNELS)}.includes(channel)`;
const PLACE = "(item) => [...item.namespace, item.key]";

function ofATuple(saved, steps) {
  const writers = steps.filter(({ call }) => call === "put_writes").map(({ args }) => args);
  const hasSpecials = writers.some(({ writes }) => writes.some(({ channel }) => SPECIAL_CHANNELS.includes(channel)));
  const ordinary = hasSpecials ? `.filter(([, channel]) => !${IS_SPECIAL})` : "";
  const byTask = new Set(writers.map(({ task }) => task)).size > 1 ? ".toSorted(([a], [b]) => a.localeCompare(b))" : "";
  const keys = new Set([...steps.flatMap(({ args }) => Object.keys(args.metadata ?? {})), "source", "step", "run_id"]);
  return {
    id: [`${saved}?.checkpoint.id`],
    config: ofAConfig(`${saved}?.config`),
    values: [`${saved}?.checkpoint.channel_values`],
    versions: [`${saved}?.checkpoint.channel_versions`, `${saved}?.checkpoint.versions_seen`],
    parent: ofAConfig(`${saved}?.parentConfig?`),
    metadata: [...keys].map((key) => `${saved}?.metadata${accessor(key)}`),
    writes: [`${saved}?.pendingWrites${ordinary}${byTask}`],
    special_writes: [`${saved}?.pendingWrites.filter(([, channel]) => ${IS_SPECIAL}).sort()`],
    fields: [`${saved}?.checkpoint.v`, `${saved}?.checkpoint.ts`],
  };
}

function ofAConfig(config) {
  return ["checkpoint_id", "thread_id", "checkpoint_ns"].map((key) => `${config}.configurable.${key}`);
}

function ofAnItem(item) {
  return [`${item}?.value`, `${item}?.namespace`, `${item}?.key`];
}

/** The order of a search is open, and so is which items a page has. */
function ofASearch(found, isAPage) {
  const byPlace = "(a, b) => String([a.namespace, a.key]).localeCompare([b.namespace, b.key])";
  const values = `${found}.toSorted(${byPlace}).map((item) => item.value)`;
  return isAPage ? [`${found}.length`] : [`${found}.map(${PLACE}).sort()`, values];
}

const tuple = ([saved], _, steps) => ofATuple(saved, steps);
const config = ([stored]) => ofAConfig(stored);
const ids = ([found]) => [`${found}.map((saved) => saved.checkpoint.id)`];
const places = ([found]) => [...ids([found]), `${found}.map((saved) => saved.config.configurable.checkpoint_id)`];
const anyIds = ([found], { limit }) => [limit ? `${found}.length` : `${ids([found])}.sort()`];
const writesLeft = (results) => [`${results.at(-1)}?.pendingWrites.map(([, ...write]) => write).sort()`];
const ascending = (writes) => `${writes}.map((write) => write[2]).join("").replace("9876543210", "0123456789")`;

const CHECKPOINT_VIEWS = {
  put: config,
  put_again: config,
  get_tuple: tuple,
  get_latest: tuple,
  listed: ([found], { id }, steps) => {
    const newer = steps.filter(({ call, args }) => call === "put" && args.id > id).length;
    return ofATuple(`${found}[${newer}]`, steps);
  },
  history: places,
  search: ids,
  list_by_id: ids,
  list_thread: anyIds,
  list_everything: anyIds,
  long_names: (results) => [`${results.at(-1)}.length`],
  write_order: ([saved]) => [`${saved}?.pendingWrites.map(([task, channel]) => [task, channel])`],
  parallel_writes: (results) => ({
    getTuple: [ascending(`${results.at(-4)}.pendingWrites`)],
    list: [ascending(`${results.at(-3)}[0].pendingWrites`)],
    getDeltaChannelHistory: [ascending(`${results.at(-1)}.a.writes`)],
  }),
  round_trip: ([, saved], { value }) => {
    const held = `${saved}.checkpoint.channel_values.a`;
    return [value.js === "Date" ? `${held}.constructor.name` : `Object.keys(${held})`];
  },
  writes_after_deletion: writesLeft,
  special_writes_twice: writesLeft,
  pause_and_finish: writesLeft,
  delta_history: ([history], { channels }) =>
    channels.flatMap((channel) => ["writes", "seed"].map((part) => `${history}${accessor(channel)}?.${part}`)),
};

const STORE_VIEWS = {
  get: ([item]) => ofAnItem(item),
  search: ([found], { limit, offset }) => ofASearch(found, limit < 1000 || offset),
  search_in_pages: (pages) => ({
    sizes: [`[${pages.join(", ")}].map((page) => page.length)`],
    items: [`[${pages.join(", ")}].flat().map(${PLACE}).sort()`],
  }),
  list_namespaces: ([found]) => [`${found}.toSorted()`],
  list_in_pages: (pages) => [`[${pages.join(", ")}].flat().sort()`],
  batch: ([results], { operations }) =>
    operations.flatMap(({ kind }, at) => {
      // A read may or may not see the writes of its own batch.
      const isTouched = ({ kind: other, namespace }) =>
        ["put", "delete"].includes(other) &&
        operations[at].namespace.every((label, place) => label === namespace[place]);
      if (operations.some(isTouched)) return [];
      return kind === "get" ? ofAnItem(`${results}[${at}]`) : ofASearch(`${results}[${at}]?`, false);
    }),
  put_twice: ([, first, , second]) => ({
    created_at: [`${second}.createdAt - ${first}.createdAt`],
    updated_at: [`${second}.updatedAt > ${first}.updatedAt`],
  }),
  put_with: ([, item, found]) => [`${item}?.value`, `${found}.map((item) => item.value)`],
  long_names: ([, ...items]) => items.map((item) => `${item}?.value`),
  read_dotted: ([found], { how }) => [how === "get" ? `${found}?.value` : `${found}.length`],
  find_without_prefix: ([, searched, listed]) => ({ searched: [`${searched}.length`], listed: [`${listed}.length`] }),
  list_after_a_miss: ([, found]) => [found],
  edit_a_value: (results) => [`${results.at(-1)}.value`],
};

const VIEWS = { "langgraphjs-checkpoint": CHECKPOINT_VIEWS, "langgraphjs-store": STORE_VIEWS };

/** Returns the expressions for a step: only those of `field`, if its call has one of that name. */
export function viewsOf(suite, { call, args }, results, steps, field) {
  const views = VIEWS[suite][call]?.(results, args, steps) ?? [];
  if (Array.isArray(views)) return views;
  return Object.hasOwn(views, field) ? views[field] : Object.values(views).flat();
}
