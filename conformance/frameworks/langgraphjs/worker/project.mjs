// Loads the user's module, and LangGraph.js as the user's project has it.

import { existsSync, readFileSync } from "node:fs";
import { createRequire } from "node:module";
import { dirname, join, resolve } from "node:path";
import { fileURLToPath, pathToFileURL } from "node:url";
import { SetupError, headline, withFrames } from "./errors.mjs";
import { evaluate } from "./source.mjs";

/** For each loader of TypeScript, the source that registers it. A finding's script has that too. */
const LOADERS = {
  tsx: 'await import(require.resolve("tsx"))',
  "ts-node":
    'require("ts-node/register/transpile-only"), ' +
    'require("node:module").register(require.resolve("ts-node/esm/transpile-only"), "file:")',
};

export class Project {
  /** @param {string} module A file's path, or the name of a package. @param {string} folder Where it is looked for. */
  constructor(module, folder) {
    this.module = module;
    this.isPackage = module.startsWith("@") && !existsSync(resolve(folder, module));
    this.url = pathToFileURL(resolve(folder, this.isPackage ? "package.json" : module)).href;
    /** The source that made TypeScript loadable, if any had to. */
    this.loader = "";
  }

  async importModule() {
    if (/\.[cm]?ts$/.test(this.module)) await this.#registerLoader();
    try {
      return await import(this.isPackage ? import.meta.resolve(this.module, this.url) : this.url);
    } catch (error) {
      if (error?.code === "ERR_UNKNOWN_FILE_EXTENSION") {
        throw new SetupError(
          `${this.module} needs a loader of TypeScript: Node ${process.version} has none, nor has the project.`,
          "Run: npm install --save-dev tsx. Or use Node 22.18 or later, or name the compiled file.",
        );
      }
      const isMissing = /MODULE_NOT_FOUND/.test(error?.code);
      throw new SetupError(
        `${this.module} could not be imported: ${isMissing ? headline(error) : withFrames(error)}`,
        isMissing ? "Install the project's packages, as with `npm install`." : "Correct it, and try it with node.",
      );
    }
  }

  /** Imports a package. Some package managers show the project only the runtime, and not what that depends on. */
  async importPackage(name) {
    const url = this.#find(name, this.url) ?? this.#find(name, this.#find("@langchain/langgraph", this.url));
    if (!url)
      throw new SetupError(`${name} cannot be found from ${this.module}.`, `Run: npm install ${packageOf(name)}`);
    return import(url);
  }

  /** Returns what the direct calls and the reference stores need of LangGraph.js. */
  async importLibrary() {
    const { AIMessage, HumanMessage } = await this.importPackage("@langchain/core/messages");
    return { ...(await this.importPackage("@langchain/langgraph-checkpoint")), AIMessage, HumanMessage };
  }

  #find(name, parent) {
    try {
      return parent && import.meta.resolve(name, parent);
    } catch {
      return undefined;
    }
  }

  async #registerLoader() {
    const name = Object.keys(LOADERS).find((one) => this.#find(one, this.url));
    if (!name) return;
    this.loader = LOADERS[name];
    await evaluate(this.loader, { require: createRequire(this.url) });
  }
}

/** Returns the name and version of the installed package that holds a file, or "" for a file of the project. */
export function releaseOf(file) {
  const path = file.startsWith("file:") ? fileURLToPath(file) : file;
  for (let folder = dirname(path); folder.includes("/node_modules/"); folder = dirname(folder)) {
    const manifest = join(folder, "package.json");
    const { name, version } = existsSync(manifest) ? JSON.parse(readFileSync(manifest, "utf8")) : {};
    if (name && version) return `(${name} ${version})`;
  }
  return "";
}

function packageOf(specifier) {
  return specifier.split("/").slice(0, 2).join("/");
}
