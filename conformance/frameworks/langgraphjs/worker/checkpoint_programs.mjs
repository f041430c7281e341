// Uses a program's graph as an application would, and observes what the application sees.

import { threadId } from "./checkpoint_calls.mjs";
import { Absent } from "./errors.mjs";
import { graphSource } from "./graphs.mjs";
import { enclosed, literal } from "./source.mjs";

export const COLLECT = `async (items) => {
  const found = [];
  for await (const item of items) found.push(item);
  return found;
}`;
const UNLESS_DECLINED = '(error) => (error.message === "Declined" ? { events: "declined" } : Promise.reject(error))';
/** The ids and times in a snapshot differ from run to run. */
const VISIBLE = `function visible({ metadata, values, next, tasks }) {
  const interrupts = tasks.map((task) => task.interrupts.map((one) => one.value));
  const subgraphs = tasks.map((task) => task.state?.tasks && visible(task.state));
  return { step: metadata?.step, values, next, interrupts, subgraphs };
}`;

/**
 * @param {{ stopAt?: number, earlier?: { done: number, effects: object } }} [part] For a program that one release begins
 *   and another ends: how many actions to take, or how far the first release got.
 */
export async function play(run, program, { stopAt, earlier } = {}) {
  if (program.channels !== "lists" && !run.scope.DeltaChannel) throw new Absent("DeltaChannel");
  for (const [name, source] of graphSource(program)) await run.define(name, source);
  await run.define("collect", COLLECT);
  await run.define("unlessDeclined", UNLESS_DECLINED);
  await run.define("visible", VISIBLE);
  const application = new Application(run, program);
  if (earlier) {
    Object.assign(run.scope.effects, earlier.effects);
    await application.lookAt("t", "the restart");
  }
  const actions = [...program.actions.entries()].slice(earlier?.done, stopAt);
  for (const [at, action] of actions) await application.perform(action, `action ${at + 1}`);
}

/** Takes a program's actions one by one. One that makes no sense where it stands does nothing. */
class Application {
  /** For each thread that has any state, the variable with its latest. */
  #states = new Map();
  /** Answers for all that is seen from here on. One rule then covers a saver that keeps no history, or no NUL. */
  #rule;

  constructor(run, { channels, nodes }) {
    this.run = run;
    this.mayFail = nodes.some((node) => node.does === "fail");
    if (channels !== "lists") this.#rule = "graph-deltas";
  }

  async perform(action, number) {
    const { thread } = action;
    const kind = action.do === "proceed" ? this.#awaitedBy(thread) : action.do;
    if (kind !== "invoke" && !this.#states.has(thread)) return;
    if (kind === "answer" && this.#awaitedBy(thread) !== "answer") return;
    if (String(action.value).includes("\0")) this.#rule = "graph-nul";
    const value = literal(this.run.subject.values.fromJson(action.value));
    const when = `${number} (${kind})`;
    this.run.subject.note(thread);
    if (kind === "history") return this.#readHistory(thread, when);
    if (kind === "invoke") await this.#invoke(`{ value: ${value} }`, await this.#address(action, when), action, when);
    if (kind === "continue") await this.#invoke("null", await this.#address(action, when), action, when);
    if (kind === "answer") await this.#invoke(this.#answer(thread, value), this.#latest(thread), action, when);
    if (kind === "edit") {
      const update = `{ value: ${value}, events: [["edit"]] }`;
      await this.run.perform(
        "edited",
        `await graph.updateState({ configurable: ${await this.#address(action, when)} }, ${update}, "intake")`,
      );
    }
    if (kind === "delete") {
      await this.run.perform("deleted", `await saver.deleteThread(${literal(threadId(this.run.subject, thread))})`);
      await this.lookAt(thread === "t" ? "u" : "t", when);
    }
    await this.lookAt(thread, when);
  }

  #awaitedBy(thread) {
    const tasks = this.run.scope[this.#states.get(thread)]?.tasks ?? [];
    if (tasks.some((task) => task.interrupts.length)) return "answer";
    return tasks.length ? "continue" : "invoke";
  }

  /** The runtime takes some bare values for no answer, so each interrupt is answered by its id. */
  #answer(thread, value) {
    const interrupts = `${this.#states.get(thread)}.tasks.flatMap((task) => task.interrupts)`;
    return `new Command({ resume: Object.fromEntries(${interrupts}.map(({ id }) => [id, ${value}])) })`;
  }

  async #invoke(input, address, { thread, durability }, when) {
    const config = enclosed("{ ", [`configurable: ${address}`, `durability: "${durability}"`], " }");
    const call = enclosed("await graph.invoke(", [input, config], ")") + (this.mayFail ? ".catch(unlessDeclined)" : "");
    const result = await this.run.perform("result", call);
    const isLoaded = this.#states.has(thread);
    // An error of the saver's then breaks this rule, and a step that runs twice is named before what it leads to.
    await this.#observe("graph-result", `the end of ${when}`, "null", false);
    await this.#observe("graph-effects", `how often each node had run after ${when}`, "effects", isLoaded);
    await this.#observe("graph-result", `the result of ${when}`, `${result}?.events`, isLoaded);
  }

  async lookAt(thread, when) {
    const state = await this.run.read(
      "state",
      `await graph.getState({ configurable: ${this.#latest(thread)} }, { subgraphs: true })`,
    );
    await this.#observe("graph-state", `the state of thread ${thread} after ${when}`, `visible(${state})`);
    this.#states.delete(thread);
    if (this.run.scope[state].metadata) this.#states.set(thread, state);
  }

  async #history(thread, options, what) {
    this.#rule ??= "graph-history";
    const history = await this.run.read(
      "history",
      `await collect(graph.getStateHistory({ configurable: ${this.#latest(thread)} }${options}))`,
    );
    await this.#observe("graph-history", what, `${history}.map(visible)`);
    return history;
  }

  async #readHistory(thread, when) {
    const history = await this.#history(thread, "", `the history that ${when} reads`);
    const isParent =
      "(other) => other.config.configurable.checkpoint_id === one.parentConfig?.configurable.checkpoint_id";
    await this.#observe(
      "graph-history",
      `the parents in that of ${when}`,
      `${history}.map((one) => ${history}.findIndex(${isParent}))`,
    );
  }

  #latest(thread) {
    return literal({ thread_id: threadId(this.run.subject, thread) });
  }

  /** Returns the source of what names the thread, or the checkpoint that the action goes back to. */
  async #address({ thread, back }, when) {
    if (!back || !this.#states.has(thread)) return this.#latest(thread);
    const history = await this.#history(thread, `, { limit: ${back + 1} }`, `what ${when} can go back to`);
    // A run that saves only at its exit leaves a placeholder before it, from which nothing can go on.
    const at = this.run.scope[history].findLastIndex((state) => state.metadata.step >= -1);
    const thread_id = literal(threadId(this.run.subject, thread));
    return `{ thread_id: ${thread_id}, checkpoint_id: ${history}[${at}].config.configurable.checkpoint_id }`;
  }

  #observe(rule, what, expression, tests) {
    return this.run.observe(this.#rule ?? rule, what, expression, tests);
  }
}
