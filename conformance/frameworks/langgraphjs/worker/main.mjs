// The worker: it holds a store of LangGraph.js, and answers the harness in the adapter protocol.

import { setMaxListeners } from "node:events";
import { writeSync } from "node:fs";
import { Attachment } from "./attachment.mjs";
import { Absent, SetupError, withFrames } from "./errors.mjs";
import { proxy } from "./faults.mjs";
import { scanDescriptors, startGuard } from "./guard.mjs";
import { OPTIONS, loadTarget } from "./target.mjs";
import { noteRequest, renewDeadline, send, sendError, untimed } from "./wire.mjs";

let target;
let attachment;

const METHODS = {
  async hello() {
    const afterEach = () => {
      scanDescriptors();
      renewDeadline();
    };
    target ??= await loadTarget(proxy, afterEach, untimed);
    const { factory, suite } = target;
    const canFailDisk = OPTIONS.claims.includes("durable") && process.platform === "linux";
    const faults = [...(factory.usesProxy ? ["proxy"] : []), ...(canFailDisk ? ["disk"] : [])];
    const suites = { [suite.name]: ["concurrent", ...OPTIONS.claims, ...faults] };
    return { protocol: 1, name: factory.name, version: factory.release ?? "", suites, probes: ["inject"] };
  },
  async open(params) {
    attachment = new Attachment(target, params);
    await attachment.open();
  },
  inject: ({ method, params, fault }) => attachment.inject(() => handle(method, params), fault),
  reopen: () => attachment.reopen(),
  close: ({ discard }) => attachment.close(discard),
};

function handle(method, params) {
  if (Object.hasOwn(METHODS, method)) return METHODS[method](params);
  return attachment.answer(method.slice(method.indexOf("/") + 1), params);
}

/** Nothing waits for this, so requests that come together overlap as a graph's calls do. */
async function answer({ id, method, params }) {
  noteRequest();
  try {
    const result = await handle(method, params);
    scanDescriptors();
    send({ id, result: result ?? {} });
  } catch (error) {
    scanDescriptors();
    if (!(error instanceof Absent || error instanceof SetupError)) log(withFrames(error));
    sendError(id, error);
  }
}

function log(text) {
  try {
    writeSync(2, `${text}\n`);
  } catch {
    // The pipe is full. The reply has the error's message too.
  }
}

// As Node itself would, unless the user's code handles such errors. This keeps the stack within the log's tail.
process.on("uncaughtException", (error, origin) => {
  if (process.listenerCount("uncaughtException") > 1) return;
  const what = origin === "unhandledRejection" ? "a rejected promise" : "an error";
  log(`The process died of ${what} that nothing handled:\n${withFrames(error)}`);
  process.exit(1);
});

Error.stackTraceLimit = 30;
// The runtime adds a listener for each parallel node, and Node would warn of that in the store's log.
setMaxListeners(100);
if (!OPTIONS.isDisposable) startGuard();
// Not node:readline, which also ends a line at U+2028.
let unfinished = "";
process.stdin.setEncoding("utf8").on("data", (chunk) => {
  const lines = chunk.split("\n");
  lines[0] = unfinished + lines[0];
  unfinished = lines.pop();
  for (const line of lines) answer(JSON.parse(line));
});
process.stdin.on("end", () => process.exit(0));
