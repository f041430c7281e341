// From a finding to a draft of its script: the statements, and each assertion that holds on the reference store.

import assert from "node:assert/strict";
import { setTimeout } from "node:timers/promises";
import { isDeepStrictEqual } from "node:util";
import { played } from "../playing.mjs";
import { EXACT_SERDE } from "../reference.mjs";
import { RUN, accessor, evaluate, isMessage, isPlainObject, isSnapshot, literal } from "../source.mjs";
import { importRuntime } from "../target.mjs";
import { DATE_TEXT } from "../values.mjs";
import { Recorder } from "./recorder.mjs";
import { viewsOf } from "./views.mjs";

const MOST_ORDERS = 200;
const LONGEST_EXPECTATION = 80;

/**
 * @typedef {object} Finding What the harness knows of a failure.
 * @property {string} title
 * @property {{ call: string, args: object, client: number, process: number }[]} steps
 * @property {number} place The step at fault.
 * @property {string} field The field of its reply that was wrong, if that is known.
 * @property {number} observation Of a program, the one that was wrong.
 * @property {"wrong" | "threw" | "died" | "hung"} symptom
 * @property {string} evidence What the store's error said.
 * @property {boolean} hasForeignRows
 */

/** @param {Finding} finding @param {boolean} isBrief Whether to leave out what seldom matters. */
export async function draftOf(target, finding, isBrief, isOnAServer) {
  const isProgram = finding.steps[0].call === "run_program";
  const reference = () => newReference(target, isProgram);
  const recorder = new Recorder(target, reference(), isBrief, isOnAServer);
  const runtime = isProgram ? await importRuntime(target.project) : {};
  const recorded = await (isProgram ? recordProgram : recordCalls)(target, finding, recorder, runtime);
  const views = finding.symptom === "wrong" ? recorded.views : [];
  // A call that is made in passing may be the one that throws, or may be what makes a race happen.
  const statements = isBrief || isProgram ? needed(recorded.statements, views) : recorded.statements;
  const worlds = [];
  for (const order of ordersOf(statements)) {
    const store = reference();
    const scope = {
      ...target.library,
      ...runtime,
      assert,
      setTimeout,
      run: RUN,
      [target.suite.variable]: store,
      other: store,
    };
    for (const { name = "unused", source } of [...recorder.constants, ...order])
      if (source) scope[name] = await evaluate(source, scope);
    worlds.push(await Promise.all(views.map((view) => evaluate(view, scope))));
  }
  const checks = views.flatMap((view, at) =>
    checksOf(
      view,
      worlds.map((world) => world[at]),
    ),
  );
  const withSources = checks.map(([view, ...allowed]) => ({
    view,
    allowed: allowed.map((one) => recorder.literal(one)),
  }));
  return { constants: recorder.constants, statements, checks: withSources };
}

/** Each of its versions differs from every other number, so that it can be told by its value. */
function newReference({ Reference, suite }, isForAProgram) {
  if (isForAProgram || suite.variable === "store") return new Reference();
  let count = 0;
  const getNextVersion = (current = 0) => Math.floor(current) + 1 + 1 / (Math.PI + ++count);
  return Object.assign(new Reference(EXACT_SERDE), { getNextVersion });
}

async function recordCalls({ suite }, { steps, place, field }, recorder) {
  const firstOverlap = steps.findIndex((step) => step.client);
  const views = [];
  for (const [at, step] of steps.entries()) {
    const start = recorder.statements.length;
    recorder.variable = step.process ? "other" : suite.variable;
    if (["reopen", "kill"].includes(step.call)) recorder.statements.push({ restart: step.call });
    else await suite.CALLS[step.call](recorder, step.args).catch(() => {});
    const made = recorder.statements.slice(start);
    const results = made.filter((one) => one.name && !one.isOptional).map((one) => one.name);
    for (const statement of made) statement.client = statement.isVersion ? 0 : step.client;
    // Of overlapping calls, it is not known which reply is the wrong one.
    if (at === place) views.unshift(...viewsOf(suite.name, step, results, steps, field));
    else if (firstOverlap >= 0 && at >= firstOverlap) views.push(...viewsOf(suite.name, step, results, steps));
  }
  return { statements: versionsFirst(recorder.statements), views };
}

async function recordProgram({ suite }, { steps: [{ args }], observation }, recorder, runtime) {
  const { statements, origins } = await played(suite, recorder, recorder.store, { ...runtime, run: RUN }, args.program);
  const { expression, after } = origins[observation] ?? origins.at(-1);
  recorder.constants = [];
  statements[after - 1].isOptional = false;
  return { statements: statements.slice(0, after), views: [expression] };
}

/** Moves the versions of overlapping puts to before the overlap, so that nothing parts its calls. */
function versionsFirst(statements) {
  const sorted = [];
  for (const statement of statements) {
    const at = statement.isVersion ? sorted.findLastIndex((one) => !one.client) + 1 : sorted.length;
    sorted.splice(at, 0, statement);
  }
  return sorted;
}

/** Returns the statements without the optional ones whose values neither a later one nor these sources use. */
export function needed(statements, sources) {
  const kept = [];
  for (const statement of statements.toReversed()) {
    if (!statement.isOptional || isUsed(statement.name, [...sources, ...kept.map((one) => one.source)]))
      kept.unshift(statement);
  }
  return kept;
}

export function isUsed(name, sources) {
  const word = new RegExp(`(?<![\\w"]|[^.]\\.)${name}\\b(?!:)`);
  return sources.some((source) => source && word.test(source));
}

/** Returns the statements in groups: one that runs alone, or those of neighbouring steps that overlap. */
export function groupsOf(statements) {
  const groups = [];
  for (const statement of statements) {
    if (statement.client && groups.at(-1)?.[0].client) groups.at(-1).push(statement);
    else groups.push([statement]);
  }
  return groups;
}

export function lanesOf(group) {
  return [...new Set(group.map((one) => one.client))].map((client) => group.filter((one) => one.client === client));
}

/** Returns every order in which the statements may take effect. */
function ordersOf(statements) {
  let orders = [[]];
  for (const group of groupsOf(statements)) {
    orders = orders.flatMap((order) => interleavings(lanesOf(group)).map((more) => [...order, ...more]));
    if (orders.length > MOST_ORDERS) throw new RangeError("The calls have too many orders for a script.");
  }
  return orders;
}

function interleavings(lanes) {
  if (lanes.length === 1) return lanes;
  if (lanes.flat().length > 9) throw new RangeError("Too many calls overlap for a script.");
  return lanes.flatMap(([first, ...rest], at) => {
    const left = lanes.with(at, rest).filter((lane) => lane.length);
    return interleavings(left).map((order) => [first, ...order]);
  });
}

/** Returns assertions on a view, each an expression and its allowed values. `values` has one for each order. */
function checksOf(view, values) {
  const distinct = values.filter((value, at) => values.findIndex((other) => isDeepStrictEqual(other, value)) === at);
  if (distinct.length === 1) return [...narrowed(view, distinct[0])];
  return distinct.some(hasLookalikes) ? [] : [[view, ...distinct]];
}

/** Tells whether a correct store may give another object for it than one that is strictly equal. */
function hasLookalikes(value) {
  if (isMessage(value) || isSnapshot(value) || value instanceof Uint8Array || value instanceof Date) return true;
  return (
    value === DATE_TEXT || ((Array.isArray(value) || isPlainObject(value)) && Object.values(value).some(hasLookalikes))
  );
}

/** Yields short assertions that together say that the view has this value. */
function* narrowed(view, value) {
  const part = (key) => `${view}${accessor(key).startsWith(".") ? "?" : "?."}${accessor(key)}`;
  if (isMessage(value)) {
    yield [`${view}?.getType?.()`, value.getType()];
    yield* [
      [part("content"), value.content],
      [part("id"), value.id],
    ];
    yield [`${view}.tool_calls?.map((call) => call.args)`, value.tool_calls?.map((call) => call.args)];
  } else if (isSnapshot(value)) {
    yield* [
      [part("lg_name"), value.lg_name],
      [part("value"), value.value],
    ];
  } else if (value instanceof Uint8Array) {
    yield [`${view} instanceof Uint8Array && [...${view}]`, [...value]];
  } else if (value instanceof Date || value === DATE_TEXT) {
    yield [`JSON.stringify(${view})`, JSON.stringify(value)];
  } else if (!hasLookalikes(value) && (typeof value !== "object" || isShort(value))) {
    yield [view, value];
  } else if (Array.isArray(value)) {
    yield [part("length"), value.length];
    for (const [at, item] of value.entries()) yield* narrowed(`${view}[${at}]`, item);
  } else {
    for (const [key, item] of Object.entries(value)) yield* narrowed(part(key), item);
    yield [`Object.keys(${view}).sort()`, Object.keys(value).sort()];
  }
}

function isShort(value) {
  const source = literal(value, (part) =>
    typeof part === "string" && part.includes("-6000-8000-") ? "id" : undefined,
  );
  return source.length <= LONGEST_EXPECTATION;
}
