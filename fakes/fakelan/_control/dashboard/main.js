// The list of devices, and the refresh that keeps the page in step with the server.

import { call } from "./api.js";
import { $, draw, h, listbox, markChosen, setText, toast } from "./dom.js";
import { press, showDevice } from "./panel.js";
import { followTraffic, showTrafficOf } from "./timeline.js";

const LISTED = 200;
const compact = new Intl.NumberFormat("en", { notation: "compact" });

const cleared = new Map(); // by device: how many problems it had when the view was last cleared
let devices = [];
let chosen = sessionStorage.device;
let timer = null;
let isRefreshing = false;
let isStale = false;

function card({ name, url, online, entries, problems, faults }) {
  return [
    h(
      "div.heading",
      null,
      h(`span.dot.${online ? "good" : "hint"}`),
      h("b", { title: name }, name),
      !online && h("span.tag.hint", null, "offline"),
      faults.length > 0 && h("span.tag.warn", { title: faults.join(", ") }, "fault"),
      problems > 0 && h("span.count.bad", { title: "Problems" }, compact.format(problems)),
    ),
    h("code", null, url.split("://")[1], entries > 0 && h("span", { title: "Journal entries" }, compact.format(entries))),
  ];
}

function drawDevices() {
  const wanted = $("find-device").value.toLowerCase();
  const found = devices.filter(({ name, url }) => `${name} ${url}`.toLowerCase().includes(wanted));
  const listed = found.slice(0, LISTED);
  const option = (name, number) => h("li", { role: "option", id: `device-${number}`, "data-name": name });
  draw($("devices"), listed.map(({ name }) => name), (names) => names.map(option));
  listed.forEach((device, number) => draw($("devices").children[number], device, card));
  markChosen($("devices"), $("devices").children[listed.findIndex(({ name }) => name === chosen)]);
  $("find-device").hidden = devices.length <= 10 && !wanted;
  $("more-devices").hidden = found.length === listed.length;
  setText($("more-devices"), `and ${found.length - listed.length} more`);
  const problems = devices.reduce((sum, device) => sum + device.problems, 0);
  setText($("problem-count"), problems ? compact.format(problems) : "");
  document.title = problems ? `(${compact.format(problems)}) fakelan` : "fakelan";
}

function show() {
  const device = devices.find(({ name }) => name === chosen) ?? devices[0];
  chosen = device?.name;
  drawDevices();
  showTrafficOf(device);
  return showDevice(device);
}

function lessCleared(device) {
  if (device.problems < cleared.get(device.name)) cleared.delete(device.name);
  return { ...device, allProblems: device.problems, problems: device.problems - (cleared.get(device.name) ?? 0) };
}

function showLink(text, tone) {
  setText($("link"), text);
  $("link").className = tone;
}

/** One at a time. Asked for while one is under way, it runs again afterwards. */
async function refresh() {
  isStale = true;
  if (isRefreshing) return;
  clearTimeout(timer);
  [isRefreshing, isStale] = [true, false];
  try {
    devices = (await call("GET", "devices")).map(lessCleared);
    await show();
    if (!$("source").length || $("link").className !== "good") {
      const sources = await call("GET", "sources");
      draw($("source"), sources, (names) => names.map((name) => h("option", null, name)));
    }
    showLink("Live", "good");
  } catch {
    showLink("No server", "bad");
  }
  isRefreshing = false;
  // A large fleet takes a while to describe, and that time is taken from the devices.
  const pause = (document.hidden ? 5000 : 1000) + devices.length * 2;
  timer = setTimeout(refresh, isStale ? 0 : pause);
}

let lastNudge = 0;

/** Traffic often changes the state, which should not wait for the next refresh. */
function nudge() {
  if (document.hidden || performance.now() - lastNudge < 400 + devices.length * 2) return;
  lastNudge = performance.now();
  refresh();
}

const attempt = (work) => work.catch((error) => toast(error.message)).finally(refresh);

listbox($("devices"), ({ dataset }) => {
  sessionStorage.device = chosen = dataset.name;
  show().catch(refresh);
});
$("find-device").addEventListener("input", drawDevices);
$("panel").addEventListener("click", ({ target }) => {
  const button = target.closest("button");
  if (button) attempt(press(button));
});
$("add").addEventListener("submit", (event) => {
  event.preventDefault();
  attempt(
    call("POST", "devices", { source: $("source").value }).then((device) => {
      devices.push(lessCleared(device));
      chosen = device.name;
    }),
  );
});
$("clear").addEventListener("click", () => {
  for (const { name, allProblems } of devices) cleared.set(name, allProblems);
  refresh();
});
$("login").addEventListener("close", refresh);
document.addEventListener("visibilitychange", refresh);

const root = document.documentElement;
if (localStorage.theme) root.dataset.theme = localStorage.theme;
$("theme").addEventListener("click", () => {
  const system = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  const theme = (root.dataset.theme || system) === "dark" ? "light" : "dark";
  localStorage.theme = root.dataset.theme = theme === system ? "" : theme;
});

refresh();
followTraffic(nudge);
