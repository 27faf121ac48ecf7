// JSON for people to read and edit, with every number left as it was written.

import { h } from "./dom.js";

const TOKEN = /"(?:[^"\\\n]|\\.)*"|[{[]\s*[\]}]|[{}[\],:]|[^\s{}[\],:"]+/g;
const COLOURED = /("(?:[^"\\\n]|\\.)*")(?=(\s*:)?)|(true|false|null|-?\d[\d.eE+-]*)/g;
const MOST_COLOURED = 60_000;

/** Lays out JSON text, even if its end is cut off. A list of numbers stays on one line. */
export function indent(text) {
  let depth = 0;
  let out = "";
  const line = () => `\n${"  ".repeat(Math.min(Math.max(depth, 0), 40))}`;
  for (const [token] of text.matchAll(TOKEN)) {
    if (token === "{" || token === "[") out += (depth++, token + line());
    else if (token === "}" || token === "]") out += (depth--, line() + token);
    else out += token === "," ? token + line() : token === ":" ? ": " : token;
  }
  return out.replace(/\[\n([-+\d.eE,\s]+)\]/g, (_, numbers) => `[${numbers.trim().replace(/\s+/g, " ")}]`);
}

/** The text as nodes, with its keys and values in colour. */
export function coloured(text) {
  if (text.length > MOST_COLOURED) return [text];
  const nodes = [];
  let done = 0;
  for (const { 0: token, 1: string, 2: colon, index } of text.matchAll(COLOURED)) {
    nodes.push(text.slice(done, index), h(`span.${colon ? "key" : string ? "string" : "literal"}`, null, token));
    done = index + token.length;
  }
  return [...nodes, text.slice(done)];
}
