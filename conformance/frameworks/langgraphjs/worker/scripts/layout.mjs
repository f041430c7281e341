// Lays a draft out as a script that reads from the top.

import { enclosed, indented, literal } from "../source.mjs";
import { OPTIONS } from "../target.mjs";
import { groupsOf, isUsed, lanesOf, needed } from "./drafts.mjs";

const RACE_ROUNDS = 100;
const NODE_IMPORTS = {
  "node:child_process": ["spawnSync"],
  "node:crypto": ["randomUUID"],
  "node:fs": ["mkdtempSync"],
  "node:module": ["createRequire"],
  "node:os": ["tmpdir"],
  "node:path": ["resolve"],
  "node:timers/promises": ["setTimeout"],
  "node:util": ["isDeepStrictEqual"],
};
const PACKAGE_IMPORTS = {
  "@langchain/core/messages": ["AIMessage", "HumanMessage"],
  "@langchain/langgraph-checkpoint": ["DeltaSnapshot"],
  "@langchain/langgraph": ["Annotation", "Command", "DeltaChannel", "START", "Send", "StateGraph", "interrupt"],
};
const NEW_FOLDER = "mkdtempSync(`${tmpdir()}/store-`)";
const NEW_RUN = "randomUUID().slice(-12)";
const ONE_OF = `const assertOneOf = (actual, allowed, message) =>
  allowed.some((one) => isDeepStrictEqual(one, actual)) || assert.deepEqual(actual, allowed[0], message);`;
const DEMAND = `if (!process.argv.includes("--disposable")) {
  console.error("A store with this fault may change or delete anything in its database.");
  console.error("Give it one that can be thrown away, and run this again with --disposable.");
  process.exit(2);
}`;

/**
 * Returns the script's text, and the part of it that a finding shows.
 * @param {{ view: string, allowed: string[], message?: string, got?: string }[]} checks
 */
export function layOut(target, finding, draft, checks) {
  const assertions = checks.map(assertion);
  const { statements } = draft;
  const sources = [...statements.map((one) => one.source), ...assertions];
  const constants = needed(draft.constants, sources).map(({ name, source }) => `const ${name} = ${source};`);
  const writer = new Writer(target, statements, sources);
  const settling = finding.symptom === "died" ? ["await setTimeout(500);"] : [];
  const { start, code } = writer.body(constants, [...assertions, ...settling]);
  const helpers = checks.some(({ allowed }) => allowed.length > 1) ? [ONE_OF] : [];
  const main = [...start, ...helpers, "", code, "process.exit();"].join("\n");
  return { text: `${[heading(target, finding), ...imports(target, main), main].join("\n")}\n`, code };
}

function assertion({ view, allowed, message, got }) {
  const [method, expected] =
    allowed.length > 1 ? ["assertOneOf", enclosed("[", allowed, "]")] : ["assert.deepEqual", allowed[0]];
  const call = enclosed(`${method}(`, [view, expected, ...(message ? [literal(message)] : [])], ")");
  return got ? `${call}; // got ${got}` : `${call};`;
}

function heading({ factory }, { title }) {
  const lines = [...title.match(/\S.{0,110}(?= |$)/g), `Found on ${factory.name} ${factory.release ?? ""}`.trimEnd()];
  const how = "This exits with an error while the store has the fault. Run it from the folder that statecert ran in.";
  return [...lines, how].map((line) => `// ${line.replace(/\s/g, " ")}`).join("\n");
}

/** The script may lie outside the project, so it finds the packages from the store's file. */
function imports({ project, factory }, main) {
  const namesIn = (table, text) =>
    Object.entries(table)
      .map(([from, names]) => [from, names.filter((name) => isUsed(name, [text])).join(", ")])
      .filter(([, names]) => names);
  const file = `resolve(${literal(project.isPackage ? "package.json" : project.module)})`;
  const module = project.isPackage ? `require(${literal(project.module)})` : `(await import(${file}))`;
  const loading = [
    ...(project.loader ? [`${project.loader};`] : []),
    `const ${makerOf(factory)} = ${module}${factory.path.map((key) => `.${key}`).join("")};`,
    ...namesIn(PACKAGE_IMPORTS, main).map(([from, names]) => `const { ${names} } = require("${from}");`),
  ];
  if (isUsed("require", loading)) loading.unshift(`const require = createRequire(${file});`);
  return [
    ...(isUsed("assert", [main]) ? ['import assert from "node:assert/strict";'] : []),
    ...namesIn(NODE_IMPORTS, [...loading, main].join("\n")).map(
      ([from, names]) => `import { ${names} } from "${from}";`,
    ),
    "",
    ...(OPTIONS.isDisposable ? [DEMAND] : []),
    ...loading,
  ];
}

/** Returns the export's own name, unless the script may have another use for it. */
function makerOf({ path, isClass }) {
  const name = path.at(-1);
  return /^(make|create|open)|[a-z](Saver|Store|Checkpointer)$/.test(name) ? name : isClass ? "Store" : "make";
}

class Writer {
  constructor({ factory, suite }, statements, sources) {
    Object.assign(this, { factory, statements, sources, variable: suite.variable });
  }

  /** Returns the lines that prepare, and the code: once, in rounds for a race, or in two processes for a kill. */
  body(constants, ending) {
    const killAt = this.statements.findIndex((one) => one.restart === "kill");
    const run = isUsed("run", constants.concat(this.sources)) ? [`const run = ${NEW_RUN};`] : [];
    const fresh = [`const folder = ${NEW_FOLDER};`, ...run];
    if (killAt >= 0) return this.#withAKill(killAt, constants, ending);
    const lines = [...constants, ...this.#opened(this.statements), ...ending];
    if (!this.statements.some((one) => one.client)) return { start: fresh, code: lines.join("\n") };
    const round = [...fresh, ...lines, ...this.#closing()].join("\n");
    return { start: [], code: `for (let round = 0; round < ${RACE_ROUNDS}; round++) {\n${indented(round)}\n}` };
  }

  #withAKill(killAt, constants, ending) {
    const child = [...this.#opened(this.statements.slice(0, killAt)), 'process.kill(process.pid, "SIGKILL");'];
    const code = [
      ...constants,
      `if (process.env.CHILD) {\n${indented(child.join("\n"))}\n}`,
      "const env = { ...process.env, CHILD: JSON.stringify([folder, run]) };",
      'spawnSync(process.execPath, process.argv.slice(1), { env, stdio: "inherit" });',
      ...this.#opened(this.statements.slice(killAt + 1)),
      ...ending,
    ];
    const start = [`const [folder = ${NEW_FOLDER}, run = ${NEW_RUN}] = JSON.parse(process.env.CHILD ?? "[]");`];
    return { start, code: code.join("\n") };
  }

  #opened(statements) {
    const keyword = statements.some((one) => one.restart) ? "let" : "const";
    const hasOther = statements.some((one) => /^(await )?(collect\()?other\./.test(one.source));
    const other = hasOther ? this.#opening("const other", "other") : [];
    if (hasOther) other[0] += " // As a second process would.";
    const first = this.#opening(`${keyword} ${this.variable}`, this.variable);
    return [...first, ...other, ...groupsOf(statements).flatMap((group) => this.#group(group))];
  }

  #opening(assigned, name) {
    const { isClass, takesOptions, usesProxy, hasStart } = this.factory;
    const options = usesProxy ? "{ folder, proxy: (host, port) => (port ? { host, port } : host) }" : "{ folder }";
    const making = `${isClass ? "new" : "await"} ${makerOf(this.factory)}(${takesOptions ? options : ""})`;
    return [`${assigned} = ${making};`, ...(hasStart ? [`await ${name}.start();`] : [])];
  }

  #closing() {
    return this.factory.closers.map((closer) => `await ${this.variable}${closer};`);
  }

  #group(group) {
    const [{ restart, client, name, source }] = group;
    if (restart) return [...this.#closing(), ...this.#opening(this.variable, this.variable)];
    if (!client) return [`${this.#isRead(name) ? `const ${name} = ` : ""}${source};`];
    const read = group.map((one) => one.name).filter((one) => this.#isRead(one));
    const lanes = lanesOf(group).map((lane) => {
      const lines = lane.map((one) => `${read.includes(one.name) ? `${one.name} = ` : ""}${one.source};`);
      const isOneCall = lines.length === 1 && lines[0].startsWith("await ");
      return isOneCall ? lane[0].source.slice("await ".length) : `(async () => {\n${indented(lines.join("\n"))}\n})()`;
    });
    const together = `await Promise.all([\n${indented(lanes.map((lane) => `${lane},`).join("\n"))}\n]);`;
    return [...(read.length ? [`let ${read.join(", ")};`] : []), together];
  }

  #isRead(name) {
    return name && isUsed(name, this.sources);
  }
}
