// Writes the source of the graph that a program describes. Each node leaves its mark in the channel `events`.

import { indented, literal } from "./source.mjs";

const QUESTIONS = { ask: 1, "ask twice": 2 };
const SNAPSHOT_FREQUENCIES = { deltas: 1000, "deltas and snapshots": 3 };

/** Returns the graph's definitions, in order, as pairs of a name and an expression. The last is `graph`. */
export function graphSource({ channels, nodes }) {
  const definitions = [
    ["effects", "{}"],
    ["happens", "(name) => (effects[name] = (effects[name] ?? 0) + 1)"],
    ["State", stateSource(channels, stagesOf(nodes, "").some(isParallel))],
  ];
  definitions.push(["graph", builderSource(nodes, "", "{ checkpointer: saver }", definitions)]);
  return definitions;
}

function stateSource(channels, hasParallelNodes) {
  // A saver that keeps no task paths may replay the deltas of parallel nodes in another order.
  const sorted = hasParallelNodes ? ".sort((a, b) => a[0].localeCompare(b[0]))" : "";
  const snapshotFrequency = SNAPSHOT_FREQUENCIES[channels];
  const reducer = `(events, writes) => events.concat(...writes)${sorted}`;
  const events = snapshotFrequency
    ? `new DeltaChannel(${reducer}, ${literal({ snapshotFrequency })})`
    : "Annotation({ reducer: (events, more) => events.concat(more), default: () => [] })";
  return `Annotation.Root({\n  value: Annotation(),\n  events: ${events},\n})`;
}

/** Names the nodes, and groups those that run in parallel. A failing one runs alone, as it stops its siblings. */
function stagesOf(nodes, path) {
  const stages = [];
  for (const [at, node] of nodes.entries()) {
    const isAlone = node.does === "fail";
    if (isAlone || !node.parallel || !stages.length || stages.at(-1)[0].does === "fail") stages.push([]);
    // A node can have only one conditional edge, and many deep subgraphs cost too much.
    const maySend = !isAlone && !stages.at(-1).some((sibling) => sibling.sends);
    const sends = maySend ? Math.min(node.sends, node.depth ? 2 : Infinity) : 0;
    stages.at(-1).push({ ...node, sends, path: `${path}${at + 1}`, name: `agent${path}${at + 1}` });
  }
  return stages;
}

function isParallel(stage) {
  return stage.length > 1 || stage[0].sends > 0;
}

function builderSource(nodes, path, options, definitions) {
  const calls = ['.addNode("intake", () => ({ events: [["intake"]] }))', '.addEdge(START, "intake")'];
  let previous = ["intake"];
  for (const stage of stagesOf(nodes, path)) {
    if (previous[0] !== "intake" && stage.some((node) => node.sends)) {
      // Each of several nodes before a Send would send it again.
      const gate = `before_${stage[0].name}`;
      calls.push(`.addNode("${gate}", () => ({}))`, ...previous.map((from) => `.addEdge("${from}", "${gate}")`));
      previous = [gate];
    }
    for (const node of stage)
      calls.push(nodeSource(node, definitions), ...previous.map((from) => edgeSource(from, node)));
    previous = stage.map((node) => node.name);
  }
  return `new StateGraph(State)\n${indented([...calls, `.compile(${options})`].join("\n"))}`;
}

function edgeSource(from, { name, sends }) {
  if (!sends) return `.addEdge("${from}", "${name}")`;
  const send = `(_, n) => new Send("${name}", { value, worker: \`${name} #\${n}\` })`;
  return `.addConditionalEdges("${from}", ({ value }) => Array.from({ length: ${sends} }, ${send}), ["${name}"])`;
}

function nodeSource(node, definitions) {
  const { name, does, depth, path, sends } = node;
  if (depth) {
    const inner = `subgraph${path}`;
    definitions.push([inner, builderSource([{ ...node, depth: depth - 1, sends: 0 }], path, "", definitions)]);
    const body = `async ({ value }) => ({ events: (await ${inner}.invoke({ value })).events })`;
    return `.addNode("${name}", ${body}, { subgraphs: [${inner}] })`;
  }
  const who = sends ? "worker" : `"${name}"`;
  const answers = Array.from({ length: QUESTIONS[does] ?? 0 }, (_, n) => `interrupt([${who}, ${n}, value])`);
  const lines = [
    `const event = [${[who, "value", ...answers].join(", ")}];`,
    does === "fail" ? `if (happens(${who}) === 1) throw new Error("Declined");` : `happens(${who});`,
    "return { events: [event] };",
  ];
  const body = does === "nothing" ? lines.slice(1, 2) : lines;
  return `.addNode("${name}", ({ value${sends ? ", worker" : ""} }) => {\n${indented(body.join("\n"))}\n})`;
}
