// Writes a script for each finding on stdin, and tries it on the store before it is offered.

import { spawnSync } from "node:child_process";
import { readFileSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { OPTIONS, loadTarget } from "../target.mjs";
import { draftOf } from "./drafts.mjs";
import { layOut } from "./layout.mjs";

const TRIAL_MS = 90_000;
const HANG_MS = 20_000;
const LONGEST_GOT = 160;
/** Node's exit code for a top-level await that nothing can settle. */
const UNSETTLED = 13;

/** Returns how a script ends: `symptom` is undefined if it passes. */
function tried({ text }, finding) {
  const path = join(tmpdir(), "script.mjs");
  writeFileSync(path, text);
  const args = ["--import", import.meta.resolve("./outcome.mjs"), path, "--disposable"];
  const timeout = finding.symptom === "hung" ? HANG_MS : TRIAL_MS;
  const options = { stdio: ["ignore", "ignore", "ignore", "pipe"], timeout, killSignal: "SIGKILL" };
  const { status, error, output } = spawnSync(process.execPath, args, options);
  if (output[3].length) return JSON.parse(output[3]);
  if (error || status === UNSETTLED) return { symptom: "hung" };
  return { symptom: status === 0 ? undefined : "died" };
}

function showsTheFault({ symptom, evidence }, outcome) {
  if (outcome.symptom === "threw")
    return ["threw", "died"].includes(symptom) && (!evidence || evidence.includes(outcome.name));
  return outcome.symptom === symptom;
}

/** The first try has every assertion that holds on the reference store. The script keeps the one that fails. */
async function scriptFor(target, finding, isBrief) {
  const draft = await draftOf(target, finding, isBrief, OPTIONS.isDisposable);
  const numbered = draft.checks.map((check, at) => ({ ...check, message: String(at) }));
  const outcome = tried(layOut(target, finding, draft, numbered), finding);
  if (!showsTheFault(finding, outcome)) return undefined;
  const failed = draft.checks[outcome.check];
  const got = finding.hasForeignRows ? "" : shortened(outcome.got?.replace(/\n */g, " ") ?? "");
  const script = layOut(target, finding, draft, failed ? [{ ...failed, got }] : []);
  if (failed && !showsTheFault(finding, tried(script, finding))) return undefined;
  return { ...script, raised: withoutForeignText(outcome.raised ?? "", finding) };
}

/** Where the harness has masked what an error quotes, this does too. */
function withoutForeignText(raised, { hasForeignRows, evidence = "" }) {
  return hasForeignRows || evidence.includes("<not ours") ? raised.replace(/'[^'\n]*'/g, "<not ours>") : raised;
}

function shortened(text) {
  return text.length > LONGEST_GOT ? `${text.slice(0, LONGEST_GOT / 2)} ... ${text.slice(-LONGEST_GOT / 2)}` : text;
}

const findings = JSON.parse(readFileSync(0, "utf8"));
const target = await loadTarget((host, port) => (port ? { host, port } : host));
for (const finding of findings) {
  let script;
  for (const isBrief of finding ? [true, false] : []) {
    // Without a script, the finding is shown as its steps.
    script ??= await scriptFor(target, finding, isBrief).catch((error) => console.error(error));
  }
  writeFileSync(3, `${JSON.stringify(script ?? null)}\n`);
}
process.exit();
