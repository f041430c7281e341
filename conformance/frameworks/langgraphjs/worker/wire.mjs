// Messages to the harness. They go to descriptor 3, so that whatever the store prints is only its log.

import { writeSync } from "node:fs";
import { Absent, SetupError, headline } from "./errors.mjs";

const OUTPUT = 3;
const NO_SUCH_METHOD = -32601;
const INTERNAL_ERROR = -32603;
const RENEWAL_MS = 20;
const MOST_UNTIMED_MS = 120_000;
const WAIT_TO_BE_KILLED_MS = 30_000;

let lastRenewal = 0;

export function send(message) {
  const bytes = Buffer.from(`${JSON.stringify({ jsonrpc: "2.0", ...message })}\n`);
  for (let written = 0; written < bytes.length;) written += writeSync(OUTPUT, bytes, written);
}

export function sendError(id, error) {
  const code = error instanceof Absent ? NO_SUCH_METHOD : INTERNAL_ERROR;
  const data =
    error instanceof SetupError ? { setupError: { cause: error.message, nextStep: error.nextStep } } : undefined;
  send({ id, error: { code, message: headline(error), data } });
}

/** Ends the job at once. None of the store's code runs any more, not even a `catch` that would try again. */
export function abortJob(error) {
  sendError(null, error);
  // To exit now would look like a crash to a harness that is still writing.
  Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, WAIT_TO_BE_KILLED_MS);
  process.kill(process.pid, "SIGKILL");
}

/** Notes that a request has come, whose deadline has just begun. */
export function noteRequest() {
  lastRenewal = performance.now();
}

/** Starts the deadline again, since one request may make many calls on the store. */
export function renewDeadline() {
  if (performance.now() < lastRenewal + RENEWAL_MS) return;
  lastRenewal = performance.now();
  send({ method: "statecert/renew" });
}

/** Does work that must not be taken for a hung store, such as importing the runtime or scanning a large table. */
export async function untimed(work) {
  const limit = performance.now() + MOST_UNTIMED_MS;
  const timer = setInterval(() => performance.now() < limit && renewDeadline(), 2 * RENEWAL_MS);
  try {
    return await work();
  } finally {
    clearInterval(timer);
    renewDeadline();
  }
}
