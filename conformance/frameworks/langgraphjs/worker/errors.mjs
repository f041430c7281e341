// What can go wrong in the worker, and how an error of the store is told and shown.

import { inspect } from "node:util";

const WORKER = new URL(".", import.meta.url).href;
const MOST_FRAMES = 8;
const REFUSING_WORDS = /invalid|validation|must|contain|not allowed|reserved/i;
const ACCIDENT_WORDS =
  /Cannot (read|set|convert|destructure)|is not (a function|iterable|defined)|JSON|URI|connection/i;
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
  if (!(error instanceof Error)) return false;
  if (error.code !== undefined) return REFUSING_WORDS.test(error.code);
  if (REFUSING_WORDS.test(headline(error))) return true;
  return !DRIVER_CLASS.test(error.constructor.name) && !ACCIDENT_WORDS.test(error.message);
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
