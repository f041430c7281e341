// Runs a program on the runtime, once on a reference store and once on the store under test.
//
// A program is carried out as statements of source, so a finding's script is the very text that ran.

import { isDeepStrictEqual } from "node:util";
import { Absent, framesOf, headline } from "./errors.mjs";
import { evaluate } from "./source.mjs";

export const UNJUDGED = { expected: [], observed: [], error: "", framework_faults: [], writes: 0 };

/**
 * @typedef {object} Statement
 * @property {string} source An expression.
 * @property {string} [name] The variable that gets its value.
 * @property {boolean} [isOptional] Whether a script can leave it out, unless its value is used.
 */

/** One run of a program: what it did, and what it observed. */
export class Run {
  /** @type {Statement[]} */
  statements = [];
  observations = [];
  /** For each observation, its expression and how many statements came before it. */
  origins = [];
  error;
  #counts = new Map();

  /** @param {object} scope The store and the exports of LangGraph.js, by the names that statements use. */
  constructor(subject, scope) {
    this.subject = subject;
    this.scope = { ...scope };
  }

  /** Evaluates an expression into the variable of that name. */
  async define(name, source, isOptional = true) {
    this.statements.push({ name, source, isOptional });
    this.scope[name] = await evaluate(source, this.scope);
    return name;
  }

  /** Does something that changes the store. Returns the name of the variable that has the result. */
  perform(kind, source) {
    return this.define(this.#newName(kind), source, false);
  }

  read(kind, source) {
    return this.define(this.#newName(kind), source);
  }

  /** Notes what the application sees. It `tests` the rule if a wrong store could have shown here. */
  async observe(rule, what, expression, tests = true) {
    const value = this.subject.values.toJson(await evaluate(expression, this.scope));
    this.observations.push({ rule, what, value, tests: Boolean(tests) });
    this.origins.push({ expression, after: this.statements.length });
  }

  #newName(kind) {
    this.#counts.set(kind, (this.#counts.get(kind) ?? 0) + 1);
    return kind + this.#counts.get(kind);
  }
}

/** Returns the run of a program on a store, with the error that ended it, if one did. */
export async function played(suite, subject, store, runtime, program, part) {
  const run = new Run(subject, { ...subject.library, ...runtime, [suite.variable]: store });
  try {
    await suite.play(run, program, part);
  } catch (error) {
    run.error = error ?? new Error("Something threw nothing.");
  }
  return run;
}

/** Returns the observations of both runs. There are none for a program that was skipped, or is not deterministic. */
export async function compared(onReference, onStore) {
  const expected = await onReference();
  const observed = expected.error instanceof Absent ? expected : await onStore();
  const isLike = (run) => isDeepStrictEqual(run.observations, expected.observations);
  if (observed.error instanceof Absent || (!isLike(observed) && !isLike(await onReference()))) return UNJUDGED;
  return {
    expected: expected.observations,
    observed: observed.observations,
    error: observed.error ? inWords(observed.error) : "",
    framework_faults: expected.error ? [`a program throws ${inWords(expected.error)}`] : [],
    writes: 0,
  };
}

function inWords(error) {
  const [place] = framesOf(error);
  return headline(error).replace(/\s+/g, " ").slice(0, 200).toWellFormed() + (place ? ` (${place.trim()})` : "");
}
