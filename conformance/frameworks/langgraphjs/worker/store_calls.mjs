// The calls of langgraphjs-store, on a BaseStore. The subject's prefix is the first label of every namespace.

import { isDeliberate } from "./errors.mjs";
import { LONG_NAME } from "./subject.mjs";

const INDEXES = { unindexed: false, indexed: ["text"] };
const MOST_PAGES = 300;

function rooted(subject, labels) {
  return [subject.prefix, ...labels];
}

/** Returns the labels without the root. Any other root is left in, to be seen. */
function labelsOf(subject, namespace) {
  return namespace[0] === subject.prefix ? namespace.slice(1) : namespace;
}

/** Returns an item, a list of them or nothing, as JSON. */
function shown(subject, found) {
  if (Array.isArray(found)) return found.map((item) => shown(subject, item));
  return found == null ? null : subject.values.toJson([labelsOf(subject, found.namespace), found.key, found.value]);
}

async function putItem(subject, namespace, key, ...rest) {
  subject.note([namespace, key]);
  await subject.call("put", namespace, key, ...rest);
}

async function search(subject, { prefix, filter, limit, offset }) {
  const options = { ...(Object.keys(filter).length && { filter }), limit, ...(offset && { offset }) };
  return shown(subject, await subject.call("search", rooted(subject, prefix), options));
}

/** Returns the pages up to the first that is not full. */
async function pages(size, read) {
  const found = [];
  do found.push(await read({ limit: size, offset: found.length * size }));
  while (found.at(-1).length === size && found.length < MOST_PAGES);
  return found;
}

async function searchInPages(subject, { size }) {
  const found = await pages(size, (page) => subject.call("search", [subject.prefix], page));
  const items = found.flat().map((item) => [labelsOf(subject, item.namespace), item.key]);
  return { sizes: found.map((page) => page.length), items };
}

/** Returns the namespaces that hold an item. A store is free to list the others too. */
async function inUse(subject, namespaces, maxDepth = Infinity) {
  const items = await subject.callInPassing("search", [subject.prefix], { limit: 2000 });
  const used = new Set(items.map((item) => JSON.stringify(item.namespace.slice(0, maxDepth))));
  const isShown = (namespace) => used.has(JSON.stringify(namespace)) || namespace.length > maxDepth;
  return namespaces.filter(isShown).map((namespace) => labelsOf(subject, namespace));
}

async function listNamespaces(subject, { prefix, suffix, max_depth: depth }) {
  const options = { prefix: rooted(subject, prefix), ...(suffix.length && { suffix }), limit: 2000 };
  if (depth) options.maxDepth = depth + 1;
  return inUse(subject, await subject.call("listNamespaces", options), options.maxDepth);
}

async function listInPages(subject, { size, max_depth: depth }) {
  const options = { prefix: [subject.prefix], ...(depth && { maxDepth: depth + 1 }) };
  const found = await pages(size, (page) => subject.call("listNamespaces", { ...options, ...page }));
  const namespaces = await inUse(subject, found.flat(), options.maxDepth);
  return { overfull_pages: found.filter((page) => page.length > size).length, namespaces };
}

async function batch(subject, { operations }) {
  const operationOf = ({ kind, namespace: labels, key, value }) => {
    const namespace = rooted(subject, labels);
    if (kind === "get") return { namespace, key };
    if (kind === "search") return { namespacePrefix: namespace, limit: 1000, offset: 0 };
    subject.note([namespace, key]);
    return { namespace, key, value: kind === "put" ? value : null };
  };
  const results = await subject.call("batch", operations.map(operationOf));
  // The result of a write has the type void, which any value fits.
  const isWrite = (at) => ["put", "delete"].includes(operations[at]?.kind);
  return Array.from(results, (result, at) => (isWrite(at) ? null : shown(subject, result)));
}

/** Gives `work` the namespace of an item with the key "k", which is apart from the others and is deleted afterwards. */
async function withPassingItem(subject, putArguments, work) {
  const namespace = [`aside-${subject.prefix}`, `end-${subject.prefix}`];
  await putItem(subject, namespace, "k", ...putArguments);
  try {
    return await work(namespace);
  } finally {
    await subject.callInPassing("delete", namespace, "k");
  }
}

function putTwice(subject) {
  const timesOf = (item) => [item.createdAt, item.updatedAt].map((time) => new Date(time).getTime());
  return withPassingItem(subject, [{ n: 1 }], async (namespace) => {
    const first = await subject.call("get", namespace, "k");
    if (!first) return null;
    const before = timesOf(first);
    // Some clocks count whole seconds.
    await subject.pause(before[1] % 1000 ? 20 : 1020 - (Date.now() % 1000));
    await putItem(subject, namespace, "k", { n: 2 });
    const after = timesOf((await subject.call("get", namespace, "k")) ?? first);
    const move = (at) => ({ 1: "later", 0: "same", "-1": "earlier" })[Math.sign(after[at] - before[at])] ?? null;
    return { created_at: move(0), updated_at: move(1) };
  });
}

function putWith(subject, { option }) {
  return withPassingItem(subject, [{ text: "x", n: 1 }, INDEXES[option]], async (namespace) => {
    const got = [await subject.call("get", namespace, "k"), await subject.callInPassing("get", namespace, "k")];
    return [...got, ...(await subject.call("search", namespace))].map((item) => shown(subject, item)?.[2] ?? null);
  });
}

/** Returns what shows of an item under a long label or key that differs from its own in the last character. */
async function longNames(subject) {
  const [aside, own, other] = [`aside-${subject.prefix}`, `${LONG_NAME}1`, `${LONG_NAME}2`];
  try {
    await putItem(subject, [aside, own], own, { n: 1 });
    const found = [await subject.call("get", [aside, own], other), await subject.call("get", [aside, other], own)];
    await subject.callInPassing("delete", [aside, own], own);
    return found.filter(Boolean).map((item) => item.value);
  } catch {
    return []; // A store may set a limit.
  }
}

async function putInvalid(subject, { fault }) {
  const aside = `aside-${subject.prefix}`;
  const namespace = { period: [aside, "a.b"], "empty label": [aside, ""], "reserved root": ["langgraph", aside] }[
    fault
  ];
  await subject.call("put", namespace, "k", { n: 1 });
  await subject.callInPassing("delete", namespace, "k").catch(() => {});
}

async function readDotted(subject, { namespace, key, how }) {
  const labels = [subject.prefix, namespace.join(".")];
  const found = how === "get" ? [await subject.call("get", labels, key)] : await subject.call("search", labels);
  return shown(subject, found.filter(Boolean));
}

function findWithoutPrefix(subject) {
  return withPassingItem(subject, [{ owner: subject.prefix }], async (namespace) => ({
    searched: (await subject.call("search", [], { filter: { owner: subject.prefix } })).length,
    listed: (await subject.call("listNamespaces", { suffix: namespace.slice(-1) })).length,
  }));
}

async function listAfterAMiss(subject) {
  const prefix = [`unused-${subject.prefix}`, "a"];
  await subject.call("get", prefix, "k");
  return (await subject.call("listNamespaces", { prefix })).map((namespace) => namespace.slice(1));
}

function editAValue(subject, { edited }) {
  const value = subject.kept({ tags: ["x"] });
  return withPassingItem(subject, [value], async (namespace) => {
    if (edited === "put") subject.push(value, ["tags"], "y");
    if (edited === "get") subject.push(await subject.call("get", namespace, "k"), ["value", "tags"], "y");
    if (edited === "search") subject.push(await subject.call("search", namespace), [0, "value", "tags"], "y");
    return shown(subject, await subject.call("get", namespace, "k"))?.[2];
  });
}

export const CALLS = {
  put: (subject, { namespace, key, value }) => putItem(subject, rooted(subject, namespace), key, value),
  delete: async (subject, { namespace, key }) => void (await subject.call("delete", rooted(subject, namespace), key)),
  get: async (subject, { namespace, key }) =>
    shown(subject, await subject.call("get", rooted(subject, namespace), key)),
  search,
  search_in_pages: searchInPages,
  list_namespaces: listNamespaces,
  list_in_pages: listInPages,
  batch,
  put_twice: putTwice,
  put_with: putWith,
  long_names: longNames,
  put_invalid: putInvalid,
  read_dotted: readDotted,
  find_without_prefix: findWithoutPrefix,
  list_after_a_miss: listAfterAMiss,
  edit_a_value: editAValue,
};

/** Those that read the whole table, and so may take long. */
export const SCANS = ["find_without_prefix"];

/** Tells whether an error refuses an unusual name. The model knows more exactly when a store may do so. */
export function isRefusal(call, { namespace = [], prefix = [], suffix = [], key = "" }, error) {
  if (["put_invalid", "read_dotted"].includes(call)) return true;
  return [...namespace, ...prefix, ...suffix, key].some((name) => /[^A-Za-z0-9-]/.test(name)) && isDeliberate(error);
}

export async function discard(subject, items) {
  // A rule of its own judges delete.
  for (const [namespace, key] of items) await subject.call("delete", namespace, key).catch(() => {});
}
