// Writes values as JavaScript source, and runs such source.

import { inspect } from "node:util";

/** In a text, this stands for the variable `run`, which makes the ids of one run of a script its own. */
export const RUN = "${run}";

const WIDTH = 100;
const LONG_TEXT = 200;
const AsyncFunction = (async () => {}).constructor;

/** Returns the value of an expression, which may `await`, and may use the names in `scope`. */
export function evaluate(expression, scope) {
  return new AsyncFunction(...Object.keys(scope), `return (${expression});`)(...Object.values(scope));
}

export function isPlainObject(value) {
  return typeof value === "object" && value !== null && [Object.prototype, null].includes(Object.getPrototypeOf(value));
}

/** A project may have several copies of a class, so messages and snapshots are known by their shape. */
export function isMessage(value) {
  return typeof value?._getType === "function";
}

export function isSnapshot(value) {
  return value?.lg_name === "DeltaSnapshot";
}

/**
 * Returns an expression that makes the value, on several lines if it is long.
 * @param {(value: unknown) => string | undefined} [nameOf] Gives the variable that holds a part, if one does.
 */
export function literal(value, nameOf = () => undefined) {
  const of = (part) => literal(part, nameOf);
  const name = nameOf(value);
  if (name) return name;
  if (typeof value === "string") return textLiteral(value);
  if (typeof value === "function") return "() => {}";
  if (Array.isArray(value)) return enclosed("[", Array.from(value, of), "]");
  if (isSnapshot(value)) return `new DeltaSnapshot(${of(value.value)})`;
  if (isPlainObject(value))
    return enclosed(
      "{ ",
      Object.keys(value).map((key) => `${keyLiteral(key)}: ${of(value[key])}`),
      " }",
    );
  if (isMessage(value)) return messageLiteral(value);
  if (value instanceof Date) return `new Date(${of(value.toJSON())})`;
  for (const kind of [Map, Set, Uint8Array]) if (value instanceof kind) return `new ${kind.name}(${of([...value])})`;
  return inspect(value, { breakLength: Infinity }).toWellFormed();
}

/** Returns the parts between the brackets: on one line if they fit, and else on a line each. */
export function enclosed(open, parts, close) {
  if (!parts.length) return open.trim() + close.trim();
  const line = open + parts.join(", ") + close;
  if (line.length <= WIDTH && !line.includes("\n")) return line;
  return [open.trimEnd(), ...parts.map((part) => indented(`${part},`)), close.trimStart()].join("\n");
}

export function indented(text) {
  return text.replace(/^(?=.)/gm, "  ");
}

/** Returns what follows an expression to read one of its properties. */
export function accessor(key) {
  return isIdentifier(key) ? `.${key}` : `[${literal(key)}]`;
}

function isIdentifier(key) {
  return /^[A-Za-z_$][\w$]*$/.test(key) && key !== "__proto__";
}

function keyLiteral(key) {
  // Written plainly, that key would set the object's prototype.
  if (key === "__proto__") return '["__proto__"]';
  return isIdentifier(key) ? key : textLiteral(key);
}

function textLiteral(text) {
  const period = text.length > LONG_TEXT ? (text + text).indexOf(text, 1) : text.length;
  if (period < text.length) return `${textLiteral(text.slice(0, period))}.repeat(${text.length / period})`;
  if (text === RUN) return "run";
  const escape = (character) => `\\u${character.charCodeAt(0).toString(16).padStart(4, "0")}`;
  const quoted = JSON.stringify(text).replace(/[^ -~]/g, escape);
  return text.includes(RUN) ? `\`${quoted.slice(1, -1).replace(/`|\$(?!\{run\})/g, "\\$&")}\`` : quoted;
}

function messageLiteral(message) {
  const kind = { human: "HumanMessage", ai: "AIMessage" }[message._getType()] ?? message.constructor.name;
  const calls = message.tool_calls?.map(({ name, args, id }) => ({ name, args, id }));
  const fields = { content: message.content, id: message.id, ...(calls?.length && { tool_calls: calls }) };
  return `new ${kind}(${literal(fields)})`;
}
