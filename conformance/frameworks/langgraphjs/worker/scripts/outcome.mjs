// Is loaded before a script that is being tried, and writes how it failed to descriptor 3.

import { writeSync } from "node:fs";
import { framesOf, headline } from "../errors.mjs";
import { literal } from "../source.mjs";

Error.stackTraceLimit = 30;
process.on("uncaughtExceptionMonitor", (error) => {
  const frames = framesOf(error).filter((frame) => !frame.includes(process.argv[1]));
  const outcome =
    error?.code === "ERR_ASSERTION"
      ? {
          symptom: "wrong",
          check: parseInt(error.message),
          got: error.operator === "rejects" ? "" : literal(error.actual),
        }
      : { symptom: "threw", name: error?.name, raised: [headline(error), ...frames].join("\n") };
  writeSync(3, JSON.stringify(outcome));
});
