// The traffic of all devices: the newest entries that pass the filters, with none left out between them.
// The server does the searching, so a filter finds whatever a journal still holds.

import { call, repeat } from "./api.js";
import { detail } from "./detail.js";
import { $, draw, h, listbox, markChosen, setText } from "./dom.js";
import { drawRows, entryOf } from "./rows.js";

const PAGE = 500;
const BODY_BYTES = 32_768;

const list = $("entries");
let device = null;
let entries = [];
let earlier = 0; // entries that pass the filters, before those in the list
let dropped = 0;
let cursor = "0";
let version = null;
let search = 0; // counts the changes that call for a new search
let searched = -1;
let chosen = null;
// While the list is held still: the cursor `until` which it goes, the `entries` that it had, and how many are `unseen`.
let held = null;
let isScrolledUp = false;
let endTop = 0; // where the list was last scrolled to its end. It may shrink since, which is no scrolling.

const isOn = (id) => $(id).ariaPressed === "true";
const count = (number) => number.toLocaleString("en");
const byId = (a, b) => Number(BigInt(a.id) - BigInt(b.id));
const isFiltered = () => Boolean($("filter").value.trim() || isOn("only-problems") || isOn("only-device"));
const onlyDevice = () => (isOn("only-device") ? (device?.name ?? "") : "");

function ask(range) {
  const filters = { text: $("filter").value, device: onlyDevice(), problems: isOn("only-problems") };
  const query = { ...filters, cleared: isOn("show-cleared"), limit: PAGE, body: BODY_BYTES, ...range };
  return call("GET", `timeline?${new URLSearchParams(query)}`);
}

/** For the rows of a held list, which the journals may have dropped since. */
function passes(entry) {
  const bodies = [entry.request, ...entry.replies].map((content) => content?.text);
  const text = [entry.device, entry.protocol, entry.summary, ...bodies].join("\n").toLowerCase();
  const words = $("filter").value.toLowerCase().split(/\s+/);
  const isWanted = (entry.problem || !isOn("only-problems")) && ["", entry.device].includes(onlyDevice());
  return isWanted && words.every((word) => text.includes(word));
}

function merged(...lists) {
  return [...new Map(lists.flat().map((entry) => [entry.id, entry])).values()].sort(byId);
}

/** Brings the list up to date, and gives the server's answer. */
async function update() {
  const [asked, hold] = [search, held];
  const isSearch = searched !== asked;
  const found = await ask(isSearch ? hold && { until: hold.until } : { after: cursor, limit: hold ? 0 : PAGE });
  if (asked !== search || hold !== held) return found;
  if (isSearch) {
    entries = merged(hold?.entries.filter(passes) ?? [], found.entries);
    [earlier, searched, version] = [found.total - found.entries.length, asked, found.version];
    if (hold) hold.unseen = 0;
  } else if (hold) {
    hold.unseen += found.total;
  } else if (found.version !== version) {
    searchAnew();
  } else {
    const all = [...entries, ...found.entries];
    earlier += found.total - found.entries.length + Math.max(all.length - PAGE, 0);
    entries = all.slice(-PAGE);
  }
  [cursor, dropped] = [isSearch && hold ? hold.until : found.cursor, found.dropped];
  if (isSearch || found.entries.length) showEntries();
  showStatus();
  return found;
}

function followEnd() {
  if (isScrolledUp) return;
  list.scrollTop = list.scrollHeight;
  endTop = list.scrollTop;
}

function showEntries() {
  drawRows(entries);
  markChosen(list, chosen && $(`entry-${chosen.id}`));
  followEnd();
}

function showStatus() {
  $("resume").hidden = !held?.unseen;
  setText($("resume"), `${count(held?.unseen ?? 0)} new ↓`);
  $("more").hidden = !earlier && !(dropped && isFiltered());
  $("earlier").hidden = !earlier;
  setText($("earlier"), `Show earlier entries (${count(earlier)})`);
  setText($("dropped"), dropped ? `The journals have dropped their ${count(dropped)} oldest entries.` : "");
  $("empty").hidden = entries.length > 0;
  setText($("empty-title"), isFiltered() ? "Nothing matches" : held ? "Paused" : "Waiting for traffic");
  const invitation = "Point a client at a device. Its messages appear here as they happen.";
  setText($("empty-text"), isFiltered() ? "No entry in the journals passes the filters." : invitation);
  setText($("empty-try"), (!isFiltered() && device && (device.example ?? device.url)) || "");
}

function showNotices({ notices, cleared_problems: cleared }) {
  draw($("notices"), notices, () => notices.map(({ text, is_error }) => h(`pre.${is_error ? "bad" : "warn"}`, null, text)));
  $("cleared").hidden = !cleared && !isOn("show-cleared");
  const problems = cleared === 1 ? "1 cleared problem still counts" : `${count(cleared)} cleared problems still count`;
  setText($("cleared-count"), `${problems} against the run.`);
}

let listener = () => {};

/** `heard` gets each answer of the server. A slow answer makes for a long pause, which spares the devices. */
export const followTraffic = (heard) => (listener = heard);

export const refreshTraffic = repeat(
  async () => {
    const found = await update().catch(() => null); // the list of devices tells when the server is away
    if (!found) return;
    showNotices(found);
    listener(found);
  },
  (took) => Math.min(250 + 5 * took, 2000),
);

function searchAnew() {
  search++;
  refreshTraffic();
}

function refilter() {
  isScrolledUp = false;
  if (!isOn("pause")) held = null;
  searchAnew();
}

function hold() {
  held ??= { until: cursor, entries, unseen: 0 };
}

function resume() {
  $("pause").ariaPressed = false;
  refilter();
}

async function showEarlier() {
  $("pause").ariaPressed = true;
  hold();
  const [asked, first] = [search, entries[0]];
  const found = await ask({ until: BigInt(first.id) - 1n }).catch(() => null);
  if (!found || asked !== search) return;
  entries = merged(found.entries, entries);
  [earlier, dropped, isScrolledUp] = [found.total - found.entries.length, found.dropped, true];
  showEntries();
  showStatus();
  $(`entry-${first.id}`).scrollIntoView({ block: "end" });
}

function choose(element) {
  chosen = element && entryOf.get(element);
  markChosen(list, element);
  $("detail").hidden = !chosen;
  $("detail").replaceChildren(...(chosen ? detail(chosen, close) : []));
  $("detail").scrollTop = 0;
  followEnd();
  element?.scrollIntoView({ block: "nearest" });
  noteScroll();
}

function close() {
  choose(null);
  list.focus();
}

function noteScroll() {
  const was = isScrolledUp;
  isScrolledUp = list.scrollHeight - list.scrollTop - list.clientHeight > 4 && (was || list.scrollTop < endTop - 4);
  if (isScrolledUp) hold();
  else if (was && !isOn("pause")) refilter();
}

export function showTrafficOf(selected) {
  const isOther = selected?.name !== device?.name;
  device = selected;
  if (isOther && isOn("only-device")) refilter();
  showStatus();
}

export async function clearTraffic() {
  await call("DELETE", "timeline");
  $("show-cleared").ariaPressed = false;
  choose(null);
  resume();
}

function toggle(id, then) {
  $(id).addEventListener("click", () => {
    $(id).ariaPressed = !isOn(id);
    then();
  });
}

listbox(list, choose);
list.addEventListener("scroll", noteScroll);
new ResizeObserver(followEnd).observe(list);
toggle("only-device", refilter);
toggle("only-problems", refilter);
toggle("show-cleared", () => (($("only-problems").ariaPressed = isOn("show-cleared")), refilter()));
toggle("pause", () => (isOn("pause") ? hold() : resume()));
$("filter").addEventListener("input", refilter);
$("earlier").addEventListener("click", showEarlier);
$("resume").addEventListener("click", () => (resume(), list.focus()));
$("traffic").addEventListener("keydown", ({ key, target }) => key === "Escape" && target !== $("filter") && close());
addEventListener("keydown", (event) => {
  if (event.key !== "/" || event.target.matches("input, textarea, select")) return;
  event.preventDefault();
  $("filter").focus();
});
showStatus();
