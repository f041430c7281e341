// What can go wrong in the worker, and how an error of the store is told and shown.

import { inspect } from "node:util";

const WORKER = new URL(".", import.meta.url).href;
const MOST_FRAMES = 8;
const ENGINE_MESSAGE = /Cannot (read|set|convert|destructure|use)|is not (a|iterable|defined)|Unexpected|malformed/;
const LOST_CONNECTION = /connect|time[d ]*out|socket|closed|terminated|offline/i;
const DRIVER_CLASS = /Reply|Driver|Database|Sql|Mongo|Redis|Prisma/i;

/** A mistake in the set-up. It ends the job, and says nothing about the store. */
export class SetupError extends Error {
  /** @param {string} cause @param {string} nextStep */
  constructor(cause, nextStep) {
    super(cause);
    this.nextStep = nextStep;
  }
}

/** The store, or the installed release of LangGraph.js, lacks an optional feature. */
export class Absent extends Error {}

/**
 * Tells whether the store threw this on purpose, to refuse a name. JavaScript has no class for that, and LangGraph's
 * own stores throw a plain Error. So any error counts, unless it comes from a driver, a connection or the engine.
 */
export function isDeliberate(error) {
  if (!(error instanceof Error) || "code" in error || DRIVER_CLASS.test(error.constructor.name)) return false;
  return !ENGINE_MESSAGE.test(error.message) && !LOST_CONNECTION.test(error.message);
}

/** Returns the error's class and message. */
export function headline(error) {
  const text = error instanceof Error ? `${error.name}: ${error.message || (error.code ?? "")}` : inspect(error);
  return text.slice(0, 500).toWellFormed();
}

/** Returns the lines of an error's stack that are neither Node's nor the worker's. */
export function framesOf(error) {
  const frames = String(error?.stack).match(/^ {4}at .*$/gm) ?? [];
  const isTheirs = (frame) => /:\d+\)?$/.test(frame) && !frame.includes(WORKER) && !/[( ]node:/.test(frame);
  const relative = (frame) => frame.replace("file://", "").replace(`${process.cwd()}/`, "");
  return frames.filter(isTheirs).slice(0, MOST_FRAMES).map(relative);
}

export function withFrames(error) {
  return [headline(error), ...framesOf(error)].join("\n");
}
