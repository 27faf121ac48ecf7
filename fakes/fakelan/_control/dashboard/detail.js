// One journal entry in full: the near miss, the message and its replies.

import { h, terms } from "./dom.js";
import { coloured, indent } from "./json.js";

const clock = new Intl.DateTimeFormat("en-GB", {
  hour: "2-digit",
  minute: "2-digit",
  second: "2-digit",
  fractionalSecondDigits: 3,
});

export const timeOf = (entry) => clock.format(entry.time * 1000);
export const toneOf = (status) => (status >= 500 ? "bad" : status >= 400 ? "warn" : "good");

export function tagsOf({ faults, problem }) {
  return [
    faults.map((kind) => h("span.tag.warn", null, kind)),
    problem && h("span.tag.bad", null, problem.unmatched ? "unmatched" : "failed"),
  ];
}

function hexDump(hex) {
  const lines = hex.match(/.{1,16}/g).map((line, number) => {
    const bytes = line.match(/../g);
    const letters = String.fromCharCode(...bytes.map((byte) => parseInt(byte, 16))).replace(/[^ -~]/g, "·");
    return `${(number * 8).toString(16).padStart(4, "0")}  ${bytes.join(" ").padEnd(23)}  ${letters}`;
  });
  return lines.join("\n");
}

function body({ text, bytes, json, cut }) {
  if (bytes) return h("pre", null, hexDump(bytes));
  const isJson = json !== undefined || (cut && /^\s*[{[]/.test(text));
  return text && h("pre", null, isJson ? coloured(indent(text)) : text);
}

const spelled = (value) => (typeof value === "string" ? value : JSON.stringify(value));

function side(title, content) {
  const { method, target, status, kind, event, headers, fields, size, cut } = content;
  const line = [method, target, kind !== "message" && kind, event].filter(Boolean).join(" ");
  return h(
    "article",
    null,
    h("h3", null, title, size > 0 && ` · ${size.toLocaleString("en")} byte${size === 1 ? "" : "s"}`),
    (line || status) && h("code", null, line, status && h(`span.${toneOf(status)}`, null, ` ${status}`)),
    fields && h("dl.fields", null, terms(Object.entries(fields).map(([name, value]) => [name, spelled(value)]))),
    body(content),
    cut && h("p.hint", null, "This is the start of the body. The control API has all of it."),
    headers && h("dl", null, terms(Object.entries(headers))),
  );
}

/** The text, with the part marked in which it differs from the other. */
function marked(text, other) {
  const [own, theirs] = [[...text], [...other]];
  const most = Math.min(own.length, theirs.length);
  let start = 0;
  let end = 0;
  while (start < most && own[start] === theirs[start]) start++;
  while (end < most - start && own.at(-1 - end) === theirs.at(-1 - end)) end++;
  const part = (from, to) => own.slice(from, to).join("");
  const middle = part(start, own.length - end);
  return [part(0, start), middle && h("mark", null, middle), part(own.length - end)];
}

function miss({ title, closest, differences, text }) {
  const rows = differences.map(({ field, expected, got }) => [
    h("b", null, field),
    h("span.good", null, "expected"),
    h("span.good", null, marked(expected, got)),
    h("span.bad", null, "got"),
    h("span.bad", null, marked(got, expected)),
  ]);
  const rest = text.split("\n").slice(1 + Boolean(closest) + differences.length);
  return h(
    "div.miss",
    null,
    h("header", null, h("b.bad", null, title), closest && h("code.hint", null, `closest: ${closest}`)),
    h("div.diff", null, rows),
    rest.length > 0 && h("pre", null, rest.map((line) => line.slice(2)).join("\n")),
  );
}

export function detail(entry, close) {
  const { request, replies, answer, problem } = entry;
  const facts = [timeOf(entry), entry.protocol, entry.peer].filter(Boolean).join("  ·  ");
  const sent = request ? `Reply${entry.faults.length ? ", before the fault" : ""}` : "Push";
  return [
    h(
      "header.heading",
      null,
      h("b", null, entry.device),
      h("span.hint", { title: facts }, facts),
      tagsOf(entry),
      h("button.plain", { click: close, title: "Escape" }, "Close"),
    ),
    entry.rule && h("p.rule", null, h("span.hint", null, "rule "), entry.rule),
    problem && miss(problem),
    h(
      "div.sides",
      null,
      request && side(request.method ? "Request" : "Message", request),
      replies.map((reply) => side(sent, reply)),
      answer && side("Answer", answer),
      entry.note && h("code", null, entry.note),
    ),
  ].filter(Boolean);
}
