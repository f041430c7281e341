// Runs a program's steps as parallel nodes that use a store, and observes what the nodes read.

import { literal } from "./source.mjs";

/** It makes each request in a node of its own, all at once. The runtime gathers them into one batch. */
const GRAPH = `new StateGraph(Annotation.Root({
  requests: Annotation(),
  replies: Annotation({ reducer: (replies, more) => replies.concat(more), default: () => [] }),
}))
  .addNode("use", async ({ method, args }, { store }) => ({ replies: [await store[method](...args)] }))
  .addConditionalEdges(START, ({ requests }) => requests.map((request) => new Send("use", request)), ["use"])
  .compile({ store })`;
/** The order of a search's items is open. */
const VISIBLE = `(reply) =>
  Object.fromEntries([reply ?? []].flat().map((item) => [[...item.namespace.slice(1), item.key].join("/"), item.value]))`;

export async function play(run, { turns }) {
  const { subject } = run;
  const inParallel = (requests) => `await graph.invoke(${literal({ requests })})`;
  const everything = { method: "search", args: [[subject.prefix], { limit: 100 }] };
  await run.define("graph", GRAPH);
  await run.define("visible", VISIBLE);
  for (const [at, { writes, reads }] of turns.entries()) {
    // Which of two parallel writes to one item counts is open, so only the last is made.
    const last = new Map(writes.map((write) => [`${write.user}/${write.key}`, writing(subject, write)]));
    if (last.size) await run.perform("written", inParallel([...last.values()]));
    const read = await run.read("read", inParallel([...reads.map((one) => reading(subject, one)), everything]));
    const isTelling = last.size && run.scope[read].replies.at(-1)?.length;
    await run.observe("node-reads", `what the nodes read in turn ${at + 1}`, `${read}.replies.map(visible)`, isTelling);
  }
}

function writing(subject, { do: method, user, key, topic, value }) {
  const item = [[subject.prefix, user, "memories"], key];
  subject.note(item);
  return { method, args: method === "put" ? [...item, { topic, content: subject.values.fromJson(value) }] : item };
}

function reading(subject, { do: kind, user, key, topic }) {
  if (kind === "get") return { method: "get", args: [[subject.prefix, user, "memories"], key] };
  return { method: "search", args: [[subject.prefix, user], ...(kind === "filter" ? [{ filter: { topic } }] : [])] };
}
