// The calls of langgraphjs-checkpoint, on a BaseCheckpointSaver. Small numbers stand for the runtime's UUIDs.

import { isDeepStrictEqual } from "node:util";
import { Absent, isDeliberate } from "./errors.mjs";
import { LONG_NAME, byKeys } from "./subject.mjs";
import { mapValues } from "./values.mjs";

export const SPECIAL_CHANNELS = ["__error__", "__interrupt__", "__resume__"];
const TASK_PATHS = ["", "~__pregel_pull, b", "~__pregel_pull, a", "~__pregel_push, 0000000000"];
/** In the order of their code points, which a database's collation and localeCompare do not keep. */
const SORTED_PATHS = [
  "",
  ...["B", "a", "a_c", "ab", "research_assistant"].map((node) => `~__pregel_pull, ${node}`),
  ...["0000000002", "0000000010"].map((number) => `~__pregel_push, ${number}, 0000000000`),
  "~__pregel_push, ~__pregel_pull, research_assistant, 0000000000, 0000000001",
  "~~0000000001~__pregel_pull, a",
];
const FIRST_TICK = 0x1f0e6a4d0000;
const FIRST_ASIDE = 2 ** 33;
const JUDGED_METADATA = /^(my|source$|step$|counters_since_delta_snapshot$)/;

/** A saver may refuse to list all threads, but not once it has done so. */
let hasListedEverything = false;

/** Returns a version 6 UUID, as the runtime's ids are. They sort as their numbers do. */
function uuidOf(subject, number) {
  const tick = (FIRST_TICK + number).toString(16);
  return `${tick.slice(0, 8)}-${tick.slice(8)}-6000-8000-${subject.idTail}`;
}

function numberOf(subject, uuid) {
  const number = parseInt(String(uuid).slice(0, 13).replace("-", ""), 16) - FIRST_TICK;
  return uuid === uuidOf(subject, number) ? number : String(uuid);
}

/** Task 0 is the runtime's own, which writes a run's input. */
function taskIdOf(subject, task, checkpoint) {
  if (!task) return "00000000-0000-0000-0000-000000000000";
  return task.toString(16).padStart(8, "0") + uuidOf(subject, checkpoint).slice(8);
}

export function threadId(subject, thread) {
  return `${subject.prefix}-${thread}`;
}

function configOf(subject, thread, ns, number) {
  const id = number ? { checkpoint_id: uuidOf(subject, number) } : {};
  return { configurable: { thread_id: threadId(subject, thread), checkpoint_ns: ns, ...id } };
}

function placeOf(subject, config) {
  if (!config?.configurable) return null;
  const { thread_id: thread, checkpoint_ns: ns = "", checkpoint_id: id } = config.configurable;
  return [String(thread).replace(threadId(subject, ""), ""), ns, numberOf(subject, id)];
}

/** Returns the config as the runtime hands it over: with much that is not for the saver, and cannot be stored. */
function inARun(subject, { configurable }) {
  if (subject.isBrief) return { configurable };
  // A subgraph's config has the key checkpoint_id even when it names no checkpoint.
  const nested = { checkpoint_id: undefined, checkpoint_map: { "": uuidOf(subject, 0) } };
  return {
    configurable: { __pregel_send: () => {}, ...(configurable.checkpoint_ns && nested), ...configurable },
    metadata: { langgraph_step: 1, langgraph_path: ["__pregel_push", 0, false] },
    tags: [],
    recursionLimit: 25,
  };
}

/** As the runtime compares them. */
function compareVersions(first, second) {
  return typeof first === "number" && typeof second === "number" ? first - second : `${first}`.localeCompare(second);
}

function numbered(writes) {
  return (writes ?? []).map(([taskId, channel, value]) => [parseInt(String(taskId).slice(0, 8), 16), channel, value]);
}

/** Returns a CheckpointTuple as JSON. Each version is shown as its rank among those of the checkpoint. */
function summary(subject, saved) {
  if (!saved) return null;
  const { checkpoint, metadata = {} } = saved;
  const versions = { current: checkpoint.channel_versions ?? {}, seen: checkpoint.versions_seen?.node ?? {} };
  const ranks = [...new Set(Object.values(versions).flatMap(Object.values))].sort(compareVersions);
  const writes = numbered(saved.pendingWrites);
  const isSpecial = ([, channel]) => SPECIAL_CHANNELS.includes(channel);
  return subject.values.toJson({
    config: placeOf(subject, saved.config),
    id: numberOf(subject, checkpoint.id),
    values: checkpoint.channel_values,
    versions: mapValues(versions, (some) => mapValues(some, (version) => ranks.indexOf(version))),
    parent: placeOf(subject, saved.parentConfig),
    metadata: {
      ...Object.fromEntries(Object.entries(metadata).filter(([key]) => JUDGED_METADATA.test(key))),
      ...(Object.keys(metadata.parents ?? {}).length && { parents: metadata.parents }),
      run_id: numberOf(subject, metadata.run_id),
    },
    writes: writes.filter((write) => !isSpecial(write)).sort(byKeys(([task]) => [task])),
    special_writes: writes.filter(isSpecial).sort(byKeys((write) => write.slice(0, 2))),
    fields: [checkpoint.v, checkpoint.ts],
  });
}

/** Returns the checkpoint after `before`, and its new versions. */
function advanced(subject, before, id, values, emptied) {
  const versions = before?.channel_versions ?? {};
  const version = subject.nextVersion(Object.values(versions).sort(compareVersions).at(-1));
  const newVersions = Object.fromEntries([...Object.keys(values), ...emptied].map((channel) => [channel, version]));
  const held = { ...before?.channel_values, ...mapValues(values, (value) => subject.values.fromJson(value)) };
  const seen = { ...before?.versions_seen?.node, ...versions };
  const checkpoint = {
    v: 4,
    id: uuidOf(subject, id),
    ts: new Date(Date.UTC(2026, 0, 1) + id).toISOString(),
    channel_values: Object.fromEntries(Object.entries(held).filter(([channel]) => !emptied.includes(channel))),
    channel_versions: { ...versions, ...newVersions },
    versions_seen: subject.isBrief ? {} : { __input__: {}, node: seen },
  };
  return [checkpoint, newVersions];
}

/** One step of a run, as the runtime takes it: load a checkpoint, advance it, and save. */
async function put(subject, { thread, ns, id, parent, values, emptied, metadata, run }) {
  const config = configOf(subject, thread, ns, parent);
  let saved = await subject.callInPassing("getTuple", inARun(subject, config));
  // This is the slower of two runs, which began while the thread was empty.
  if (saved && saved.checkpoint.id > uuidOf(subject, id)) saved = undefined;
  const [checkpoint, newVersions] = advanced(subject, saved?.checkpoint, id, values, emptied);
  const step = saved ? { source: "loop", step: saved.metadata?.step + 1 } : { source: "input", step: -1 };
  const owners = subject.isBrief ? {} : { run_id: uuidOf(subject, run), owner: subject.prefix };
  const after = { configurable: { ...config.configurable, ...(saved && { checkpoint_id: saved.checkpoint.id }) } };
  const described = { ...step, parents: {}, ...owners, ...metadata };
  subject.note(thread);
  return placeOf(subject, await subject.call("put", inARun(subject, after), checkpoint, described, newVersions));
}

async function putWrites(subject, { thread, ns, id, task, writes }) {
  const pairs = writes.map(({ channel, value }) => [channel, subject.values.fromJson(value)]);
  const config = inARun(subject, configOf(subject, thread, ns, id));
  subject.note(thread);
  await subject.call("putWrites", config, pairs, taskIdOf(subject, task, id), TASK_PATHS[task]);
}

function getTuple(subject, { thread, ns, id }) {
  return subject.call("getTuple", configOf(subject, thread, ns, id));
}

async function getLatest(subject, { thread, ns }) {
  // For the root graph, as in graph.getState({ configurable: { thread_id } }).
  const bare = { configurable: { thread_id: threadId(subject, thread) } };
  return summary(subject, await subject.call("getTuple", ns ? inARun(subject, configOf(subject, thread, ns)) : bare));
}

async function places(subject, ...args) {
  return (await subject.call("list", ...args)).map((saved) => placeOf(subject, saved.config));
}

async function numbers(subject, ...args) {
  return (await subject.call("list", ...args)).map((saved) => numberOf(subject, saved.checkpoint.id));
}

async function listed(subject, { thread, ns, id }) {
  const found = await subject.call("list", configOf(subject, thread, ns));
  return summary(
    subject,
    found.find((saved) => saved.checkpoint.id === uuidOf(subject, id)),
  );
}

function search(subject, { thread, ns, filter, before, limit }) {
  const config = configOf(subject, thread, ns);
  const options = limit === null ? {} : { limit };
  if (Object.keys(filter).length) options.filter = { ...filter };
  if (Object.hasOwn(filter, "run_id")) options.filter.run_id = uuidOf(subject, filter.run_id);
  // The replay of a subgraph gives only an id. An application pages with a whole config.
  const onlyAnId = { configurable: { checkpoint_id: uuidOf(subject, before) } };
  if (before) options.before = limit === 1 ? onlyAnId : configOf(subject, thread, ns, before);
  return numbers(subject, before ? inARun(subject, config) : config, options);
}

function needSortedWrites(subject) {
  if (!subject.library.writesSortKey) throw new Absent("writesSortKey");
}

async function writeOrder(subject, args) {
  needSortedWrites(subject);
  const saved = await getTuple(subject, args);
  return saved && numbered(saved.pendingWrites).map((write) => write.slice(0, 2));
}

async function deleteThread(subject, { thread }) {
  await subject.call("deleteThread", threadId(subject, thread));
}

/** Puts a checkpoint that `list_everything` does not ask for. */
function putAside(subject, place, values = {}, emptied = []) {
  const metadata = subject.isBrief ? {} : { owner: "nobody" };
  return put(subject, { ...place, parent: null, values, emptied, metadata, run: 1 });
}

/** Gives `work` the place of a checkpoint in a thread that no other call uses, and deletes that afterwards. */
async function inPassingThread(subject, work, { name = "aside", values } = {}) {
  const count = subject.asides++;
  const place = { thread: `${count}${name}`, ns: "", id: FIRST_ASIDE + 2 * count };
  await putAside(subject, place, values);
  const result = await work(place);
  try {
    await subject.callInPassing("deleteThread", threadId(subject, place.thread));
  } catch {
    // A rule of its own judges deleteThread.
  }
  return result;
}

function writesAfterDeletion(subject) {
  return inPassingThread(subject, async (place) => {
    await putWrites(subject, { ...place, task: 1, writes: [{ channel: "a", value: "x" }] });
    await deleteThread(subject, place);
    await putAside(subject, place);
    const saved = await getTuple(subject, place);
    return saved && subject.values.toJson(numbered(saved.pendingWrites));
  });
}

/** Returns the writes that are left, by channel, after one task has sent these batches. */
function leftBy(subject, ...batches) {
  return inPassingThread(subject, async (place) => {
    for (const batch of batches) {
      const writes = Object.entries(batch).map(([channel, value]) => ({ channel, value }));
      await putWrites(subject, { ...place, task: 1, writes });
    }
    const saved = await getTuple(subject, place);
    return saved && subject.values.toJson(numbered(saved.pendingWrites).sort(byKeys((write) => write.slice(0, 2))));
  });
}

function everySpecialWrite(value) {
  return Object.fromEntries(SPECIAL_CHANNELS.map((channel) => [channel, value]));
}

/** Returns the places in SORTED_PATHS of one step's tasks, in the order in which each read gives their writes. */
function parallelWrites(subject) {
  needSortedWrites(subject);
  return inPassingThread(subject, async ({ thread, ns, id }) => {
    const [config, child] = [id, id + 1].map((number) => configOf(subject, thread, ns, number));
    for (const at of [1, 3, 5, 7, 9, 0, 2, 4, 6, 8]) {
      const taskId = taskIdOf(subject, SORTED_PATHS.length - at, id);
      await subject.call("putWrites", config, [["a", at]], taskId, SORTED_PATHS[at]);
    }
    const saved = await subject.call("getTuple", config);
    const found = await subject.call("list", configOf(subject, thread, ns));
    await putAside(subject, { thread, ns, id: id + 1 }, {}, ["a"]);
    const replayed = await subject.call("getDeltaChannelHistory", { config: child, channels: ["a"] });
    const reads = {
      getTuple: saved?.pendingWrites,
      list: found[0]?.pendingWrites,
      getDeltaChannelHistory: replayed.a?.writes,
    };
    return mapValues(reads, (writes) => subject.values.toJson((writes ?? []).map((write) => write[2])));
  });
}

/** Returns how many checkpoints one thread shows of another, whose long id differs only in its last character. */
async function longNames(subject) {
  const countTheOthers = async ({ thread }) =>
    (await places(subject, configOf(subject, `${thread.slice(0, -1)}m`, ""))).length;
  // A saver may set a limit.
  return inPassingThread(subject, countTheOthers, { name: LONG_NAME }).catch(() => 0);
}

function roundTrip(subject, { value }) {
  const comesBack = async (place) => {
    const saved = await getTuple(subject, place);
    return isDeepStrictEqual(saved?.checkpoint.channel_values.a, subject.values.fromJson(value));
  };
  return inPassingThread(subject, comesBack, { values: { a: value } });
}

async function putAgain(subject, { thread, ns, id, metadata }) {
  const saved = await subject.callInPassing("getTuple", configOf(subject, thread, ns, id));
  if (!saved) return null;
  const { checkpoint, parentConfig } = saved;
  const args = [checkpoint, { ...saved.metadata, ...metadata }, { ...checkpoint.channel_versions }];
  return placeOf(subject, await subject.call("put", parentConfig ?? configOf(subject, thread, ns), ...args));
}

async function listEverything(subject, { limit }) {
  try {
    const found = await places(
      subject,
      { configurable: {} },
      { filter: { owner: subject.prefix }, ...(limit && { limit }) },
    );
    hasListedEverything = true;
    return found;
  } catch (error) {
    throw isDeliberate(error) && !hasListedEverything ? new Absent("list without a thread") : error;
  }
}

async function deltaHistory(subject, { thread, ns, id, channels }) {
  needDeltaChannels(subject);
  const config = inARun(subject, configOf(subject, thread, ns, id));
  const found = await subject.call("getDeltaChannelHistory", { config, channels });
  const shown = ({ writes, seed }) => ({ writes: numbered(writes), ...(seed !== undefined && { seed }) });
  return found && subject.values.toJson(mapValues(found, shown));
}

function needDeltaChannels(subject) {
  if (!subject.store.getDeltaChannelHistory) throw new Absent("getDeltaChannelHistory");
}

export const CALLS = {
  put,
  put_writes: putWrites,
  get_tuple: async (subject, args) => summary(subject, await getTuple(subject, args)),
  get_latest: getLatest,
  history: (subject, { thread, ns }) => places(subject, configOf(subject, thread, ns)),
  listed,
  search,
  write_order: writeOrder,
  parallel_writes: parallelWrites,
  long_names: longNames,
  round_trip: roundTrip,
  delete_thread: deleteThread,
  writes_after_deletion: writesAfterDeletion,
  special_writes_twice: (subject) => leftBy(subject, everySpecialWrite("first"), everySpecialWrite("second")),
  pause_and_finish: (subject) =>
    leftBy(subject, { __interrupt__: "question" }, { __resume__: "answer", __error__: "error" }, { a: "x", b: "y" }),
  put_again: putAgain,
  list_by_id: (subject, { thread, ns, id }) => numbers(subject, configOf(subject, thread, ns, id)),
  list_thread: (subject, { thread, limit }) =>
    places(subject, { configurable: { thread_id: threadId(subject, thread) } }, limit ? { limit } : {}),
  list_everything: listEverything,
  delta_history: deltaHistory,
  use_delta_channels: needDeltaChannels,
};

/** Those that read the whole table, and so may take long. */
export const SCANS = ["list_everything"];

/** Tells whether an error refuses an unusual name. The model knows more exactly when a saver may do so. */
export function isRefusal(_call, { thread = "", ns = "" }, error) {
  const isUnusual = /[^\w-]/.test(thread) || (/[^\w-]/.test(ns) && !/^a:1|^research_assistant:/.test(ns));
  return isUnusual && isDeliberate(error);
}

export async function discard(subject, threads) {
  for (const thread of threads) await deleteThread(subject, { thread }).catch(() => {}); // Its own rule judges it.
}
