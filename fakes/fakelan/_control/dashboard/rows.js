// The rows of the list of traffic, one for each journal entry.

import { tagsOf, timeOf, toneOf } from "./detail.js";
import { $, h } from "./dom.js";

const COLOURS = ["violet", "blue", "accent", "warn"];
const WIDEST_NAME = 28; // characters. A name has up to 56, so a longer one takes two lines.

const list = $("entries");
const colours = new Map();
export const entryOf = new WeakMap();

function colourOf(protocol) {
  if (protocol && !colours.has(protocol)) colours.set(protocol, COLOURS[(colours.size + 1) % COLOURS.length]);
  return colours.get(protocol) ?? "";
}

function summary({ summary, request, replies }) {
  const text = summary.replace(/( ?\[(fault: [^\]]+|UNMATCHED|FAILED)\])+$/, "");
  const status = replies[0]?.status;
  const arrow = replies.length && request ? text.indexOf(` -> ${status ?? ""}`) : -1;
  if (arrow < 0) return request ? h("span.asked", null, text) : text.replace(/^push to \S*:/, "push →");
  const code = String(status ?? "");
  const answer = text.slice(arrow + " -> ".length + code.length);
  return [h("span.asked", null, text.slice(0, arrow)), " → ", code && h(`b.${toneOf(status)}`, null, code), answer];
}

function row(entry) {
  const element = h(
    entry.problem ? "li.problem" : "li",
    { role: "option", id: `entry-${entry.id}`, "aria-selected": false },
    h("time", null, timeOf(entry)),
    h("span.device", null, entry.device),
    h(`span.protocol.${colourOf(entry.protocol)}`, null, entry.protocol),
    h("span.summary", null, summary(entry)),
    tagsOf(entry),
  );
  entryOf.set(element, entry);
  return element;
}

/** Rows that stay are left in place, so that selected text and the focus survive. */
export function drawRows(entries) {
  const wanted = entries.map((entry) => $(`entry-${entry.id}`) ?? row(entry));
  const kept = new Set(wanted);
  for (const element of [...list.children]) if (!kept.has(element)) element.remove();
  let next = list.firstElementChild;
  for (const element of wanted) {
    if (element === next) next = next.nextElementSibling;
    else list.insertBefore(element, next);
  }
  const longest = (field) => entries.reduce((most, entry) => Math.max(most, entry[field].length), 4);
  list.style.setProperty("--name", `${Math.min(longest("device"), WIDEST_NAME) + 0.5}ch`);
  list.style.setProperty("--protocol", `${longest("protocol") + 0.5}ch`);
}
