// The traffic of all devices, in order. It keeps a bounded number of entries, however fast they come.

import { call, follow } from "./api.js";
import { detail, tagsOf, timeOf, toneOf } from "./detail.js";
import { $, h, listbox, markChosen, setText } from "./dom.js";

const KEPT = 500;
const KEPT_PROBLEMS = 100; // of those, so many problems outlast other traffic
const BODY_BYTES = 32_768;
const PER_SECOND = 100;
const SHORT_NAMES = { websocket: "ws", webhook: "hook" };

const list = $("entries");
const rows = new WeakMap();
const entryOf = new WeakMap();
let entries = [];
let device = null;
let chosen = null;
let unseen = 0;
let skipped = 0;
let clearedAt = 0;
let isScrolledUp = false;
let timer = null;
let stream = null;

const isOn = (id) => $(id).ariaPressed === "true";
const isHeld = () => isScrolledUp || isOn("pause");

function summary({ summary, request, replies }) {
  const text = summary.replace(/( ?\[(fault: [a-z_, ]+|UNMATCHED|FAILED)\])+$/, "");
  const status = replies[0]?.status;
  const arrow = replies.length && request ? text.indexOf(` -> ${status ?? ""}`) : -1;
  if (arrow < 0) return request ? h("span.asked", null, text) : text.replace(/^push to \S*:/, "push →");
  const code = String(status ?? "");
  const answer = text.slice(arrow + " -> ".length + code.length);
  return [h("span.asked", null, text.slice(0, arrow)), " → ", code && h(`b.${toneOf(status)}`, null, code), answer];
}

function row(entry) {
  if (!rows.has(entry)) {
    const element = h(
      entry.problem ? "li.problem" : "li",
      { role: "option", id: `entry-${entry.id}`, "aria-selected": false },
      h("time", null, timeOf(entry)),
      h("span.device", { title: entry.device }, entry.device),
      h(`span.protocol.${entry.protocol}`, null, SHORT_NAMES[entry.protocol] ?? entry.protocol),
      h("span.summary", null, summary(entry)),
      tagsOf(entry),
    );
    rows.set(entry, element);
    entryOf.set(element, entry);
  }
  return rows.get(entry);
}

function filter() {
  const words = $("filter").value.toLowerCase().split(/\s+/).filter(Boolean);
  const needsProblem = isOn("only-problems");
  const textOf = (entry) =>
    [entry.device, entry.protocol, entry.summary, entry.request?.text, ...entry.replies.map((reply) => reply.text)]
      .join(" ")
      .toLowerCase();
  return (entry) =>
    (entry.problem || !needsProblem) && words.every((word) => (entry.searched ??= textOf(entry)).includes(word));
}

function drawRows() {
  const wanted = entries.filter(filter()).map(row);
  const kept = new Set(wanted);
  for (const element of [...list.children]) if (!kept.has(element)) element.remove();
  let next = list.firstElementChild;
  for (const element of wanted) {
    if (element === next) next = next.nextElementSibling;
    else list.insertBefore(element, next);
  }
  markChosen(list, chosen && $(`entry-${chosen.id}`));
  list.scrollTop = list.scrollHeight;
  unseen = 0;
}

function render() {
  timer = null;
  if (!isHeld()) drawRows();
  $("resume").hidden = !(isHeld() && unseen);
  setText($("resume"), `${unseen.toLocaleString("en")} new ↓`);
  $("skipped").hidden = !skipped;
  setText($("skipped"), `${skipped.toLocaleString("en")} entries came too fast to show, so this is a sample.`);
  $("empty").hidden = list.childElementCount > 0;
  const isFiltered = entries.length > 0 && !isHeld();
  setText($("empty-title"), isFiltered ? "Nothing matches" : "Waiting for traffic");
  setText(
    $("empty-text"),
    isFiltered
      ? "No recent entry passes the filters."
      : "Point a client at a device. Its requests, frames and datagrams appear here as they happen.",
  );
  setText($("empty-try"), (!isFiltered && device && (device.example ?? device.url)) || "");
}

const renderSoon = () => (timer ??= setTimeout(render, 60));

function resume() {
  isScrolledUp = false;
  $("pause").ariaPressed = false;
  render();
}

function add(entry) {
  if (Number(entry.id) <= clearedAt) return;
  const before = entries.findLastIndex((each) => Number(each.id) <= Number(entry.id));
  if (entries[before]?.id === entry.id) return;
  entries.splice(before + 1, 0, entry);
  if (entries.length > KEPT) {
    const oldest = entries.findIndex((each) => !each.problem);
    entries.splice(oldest < 0 || oldest > KEPT_PROBLEMS ? 0 : oldest, 1);
  }
  unseen += filter()(entry) ? 1 : 0;
}

function choose(element) {
  chosen = element && entryOf.get(element);
  markChosen(list, element);
  $("detail").hidden = !chosen;
  $("detail").replaceChildren(...(chosen ? detail(chosen, close) : []));
  $("detail").scrollTop = 0;
  if (!isScrolledUp) list.scrollTop = list.scrollHeight;
  element?.scrollIntoView({ block: "nearest" });
  noteScroll();
}

function close() {
  choose(null);
  list.focus();
}

function noteScroll() {
  const was = isScrolledUp;
  isScrolledUp = list.scrollHeight - list.scrollTop - list.clientHeight > 4;
  if (was && !isScrolledUp) renderSoon();
}

/** Follows the server for good, and starts afresh whenever the stream ends. */
export async function followTraffic(onTraffic) {
  for (;;) {
    stream = new AbortController();
    const only = isOn("only-device") ? (device?.name ?? "") : "";
    const opened = () => {
      [entries, skipped] = [[], 0];
      renderSoon();
      // Problems are kept apart from the journals, so even heavy traffic has not pushed them out.
      call("GET", `problems?limit=${KEPT_PROBLEMS}&body=${BODY_BYTES}`).then((found) => {
        found.entries.filter((entry) => !only || entry.device === only).forEach(add);
        renderSoon();
      }, Boolean);
    };
    const heard = (name, data) => {
      if (name === "entry") add(data);
      else skipped += data.count;
      renderSoon();
      onTraffic();
    };
    const query = { device: only, recent: 200, rate: PER_SECOND, body: BODY_BYTES };
    await follow(query, stream.signal, opened, heard).catch(Boolean);
    if (!stream.signal.aborted) await new Promise((done) => setTimeout(done, 1000));
  }
}

export function showTrafficOf(selected) {
  const isOther = selected?.name !== device?.name;
  device = selected;
  if (isOther && isOn("only-device")) restart();
  if (isOther) renderSoon();
}

function restart() {
  stream.abort();
  resume();
}

function toggle(id, then) {
  $(id).addEventListener("click", () => {
    $(id).ariaPressed = !isOn(id);
    then();
  });
}

function refilter() {
  isScrolledUp = false;
  drawRows();
  render();
}

listbox(list, choose);
list.addEventListener("scroll", noteScroll);
addEventListener("resize", () => isScrolledUp || (list.scrollTop = list.scrollHeight));
toggle("only-device", restart);
toggle("only-problems", refilter);
toggle("pause", () => isOn("pause") || resume());
$("filter").addEventListener("input", refilter);
$("resume").addEventListener("click", () => (resume(), list.focus()));
$("clear").addEventListener("click", () => {
  clearedAt = Number(entries.at(-1)?.id ?? clearedAt);
  [entries, skipped] = [[], 0];
  choose(null);
  resume();
});
$("traffic").addEventListener("keydown", ({ key, target }) => key === "Escape" && target !== $("filter") && close());
addEventListener("keydown", (event) => {
  if (event.key !== "/" || event.target.matches("input, textarea, select")) return;
  event.preventDefault();
  $("filter").focus();
});
render();
