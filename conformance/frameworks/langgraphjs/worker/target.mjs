// What the user named on the command line, loaded, with the suite that its stores turn out to belong to.

import * as checkpointCalls from "./checkpoint_calls.mjs";
import * as checkpointPrograms from "./checkpoint_programs.mjs";
import { Factory } from "./factory.mjs";
import { Project } from "./project.mjs";
import { plainSaver, plainStore } from "./reference.mjs";
import * as storeCalls from "./store_calls.mjs";
import * as storePrograms from "./store_programs.mjs";
import { Values } from "./values.mjs";

const SUITES = {
  "langgraphjs-checkpoint": { ...checkpointCalls, ...checkpointPrograms, variable: "saver", reference: plainSaver },
  "langgraphjs-store": { ...storeCalls, ...storePrograms, variable: "store", reference: plainStore },
};

/** @type {{ module: string, name: string, project: string, claims: string[], isDisposable: boolean, faults: string[] }} */
export const OPTIONS = JSON.parse(process.argv[2]);

/**
 * @param {Function} proxy What the factory gets by that name.
 * @param {() => void} [afterEach] Follows each step in which the user's code has run.
 * @param {(work: Function) => Promise<any>} [untimed] Surrounds the imports.
 */
export async function loadTarget(proxy, afterEach = () => {}, untimed = (work) => work()) {
  const project = new Project(OPTIONS.module, OPTIONS.project);
  const factory = new Factory(await untimed(() => project.importModule()), OPTIONS.name, OPTIONS.module);
  afterEach();
  await factory.probe(proxy, afterEach);
  const library = await untimed(() => project.importLibrary());
  const suite = { name: factory.interface.suite, ...SUITES[factory.interface.suite] };
  return { project, factory, library, suite, values: new Values(library), Reference: suite.reference(library) };
}

/** Returns the names of the runtime that programs use. Only a job that runs programs needs it. */
export async function importRuntime(project) {
  const { Annotation, Command, DeltaChannel, START, Send, StateGraph, interrupt } =
    await project.importPackage("@langchain/langgraph");
  return { Annotation, Command, DeltaChannel, START, Send, StateGraph, interrupt };
}
