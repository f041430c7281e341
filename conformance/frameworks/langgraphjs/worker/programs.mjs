// Answers the three calls that run programs: a whole one, or one that an upgrade cuts in two between its actions.

import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { SetupError } from "./errors.mjs";
import { UNJUDGED, compared, played } from "./playing.mjs";
import { importRuntime } from "./target.mjs";
import { renewDeadline, untimed } from "./wire.mjs";

/** @param {import("./attachment.mjs").Attachment} attachment */
export async function answerForAProgram({ target, subject, root }, call, { program, writes: stopAt }) {
  let runtime;
  try {
    runtime = await untimed(() => importRuntime(target.project));
  } catch (error) {
    return { outcome: "refused", reason: error instanceof SetupError ? "it is not installed" : error.message };
  }
  const on = (store, ...args) => played(target.suite, subject, store, runtime, ...args);
  const [store, note] = [timed(subject.store), join(root, "stopped-program.json")];

  if (call === "run_program") {
    const onReference = () => untimed(() => on(new target.Reference(), program));
    return { outcome: "ok", value: await compared(onReference, () => on(store, program)) };
  }
  if (call === "start_program") {
    const begun = program.portable ?? program;
    const { scope, error } = await on(store, begun, { stopAt });
    writeFileSync(
      note,
      JSON.stringify({ begun, earlier: { done: stopAt, effects: scope.effects }, hasFailed: !!error }),
    );
    return { outcome: "ok", value: null };
  }
  const { begun, earlier, hasFailed } = JSON.parse(readFileSync(note, "utf8"));
  const onReference = async () => {
    const reference = new target.Reference();
    const { scope } = await on(reference, begun, { stopAt: earlier.done });
    return on(reference, begun, { earlier: { ...earlier, effects: scope.effects } });
  };
  // What the first release could not do by itself says nothing of the second.
  const value = hasFailed
    ? UNJUDGED
    : await compared(
        () => untimed(onReference),
        () => on(store, begun, { earlier }),
      );
  return { outcome: "ok", value };
}

/** Stands for a store in a program, and gives each of the runtime's calls a whole deadline. */
function timed(store) {
  return new Proxy(store, {
    get(_, key) {
      renewDeadline();
      const found = store[key];
      // A private field can be read only through the store itself.
      return typeof found === "function" && key !== "constructor" ? found.bind(store) : found;
    },
  });
}
