// The list of devices, and the refresh that keeps the page in step with the server.

import { call, repeat } from "./api.js";
import { $, draw, h, listbox, markChosen, setText, toast } from "./dom.js";
import { press, showDevice } from "./panel.js";
import { clearTraffic, followTraffic, refreshTraffic, showTrafficOf } from "./timeline.js";

const LISTED = 200;
const compact = new Intl.NumberFormat("en", { notation: "compact" });

let devices = [];
let problems = new Map(); // by device, those that have been removed too
let chosen = sessionStorage.device;

function card({ name, url, online, entries, problems, faults }) {
  return [
    h(
      "div.heading",
      null,
      h(`span.dot.${online ? "good" : "hint"}`),
      h("b", null, name),
      !online && h("span.tag.hint", null, "offline"),
      faults.length > 0 && h("span.tag.warn", { title: faults.join(", ") }, "fault"),
      problems > 0 && h("span.count.bad", { title: "Problems" }, compact.format(problems)),
    ),
    h("code", null, url.split("://")[1], entries > 0 && h("span", { title: "Journal entries" }, compact.format(entries))),
  ];
}

function drawDevices() {
  const wanted = $("find-device").value.toLowerCase();
  const found = devices
    .filter(({ name, url }) => `${name} ${url}`.toLowerCase().includes(wanted))
    .map((device) => ({ ...device, problems: problems.get(device.name) ?? 0 }));
  if (found.length > LISTED) found.sort((a, b) => Boolean(b.problems) - Boolean(a.problems));
  const listed = found.slice(0, LISTED);
  const option = (name, number) => h("li", { role: "option", id: `device-${number}`, "data-name": name });
  draw($("devices"), listed.map(({ name }) => name), (names) => names.map(option));
  listed.forEach((device, number) => draw($("devices").children[number], device, card));
  markChosen($("devices"), $("devices").children[listed.findIndex(({ name }) => name === chosen)]);
  $("find-device").hidden = devices.length <= 10 && !wanted;
  $("more-devices").hidden = found.length === listed.length;
  setText($("more-devices"), `and ${found.length - listed.length} more`);
  const all = [...problems.values()].reduce((sum, each) => sum + each, 0);
  setText($("problem-count"), all ? compact.format(all) : "");
  document.title = all ? `(${compact.format(all)}) fakelan` : "fakelan";
}

function show() {
  const device = devices.find(({ name }) => name === chosen) ?? devices[0];
  chosen = device?.name;
  drawDevices();
  showTrafficOf(device);
  return showDevice(device);
}

/** Without the server, what the page shows is out of date, and its controls can do nothing. */
function showLink(isLive, text) {
  if (isLive && document.body.classList.contains("away")) toast("");
  document.body.classList.toggle("away", !isLive);
  $("panel").inert = $("add").inert = !isLive;
  $("away").hidden = isLive || $("login").open;
  setText($("link"), text);
  $("link").className = isLive ? "good" : "bad";
}

async function update() {
  try {
    devices = await call("GET", "devices");
    if ($("link").className !== "good") {
      draw($("source"), await call("GET", "sources"), (names) => names.map((name) => h("option", null, name)));
    }
  } catch (error) {
    setText($("away"), `${error.message} This page shows what it last knew, and keeps trying.`);
    return showLink(false, $("login").open ? "No token" : "No server");
  }
  await show().catch(() => {}); // the device has just been removed, or the next round will tell
  showLink(true, "Live");
}

// A large fleet takes a while to describe, and that time is taken from the devices.
const refresh = repeat(update, () => 1000 + devices.length * 2);

let lastCursor = null;
let lastNudge = 0;

followTraffic((timeline) => {
  problems = new Map(Object.entries(timeline.problems));
  drawDevices();
  // Traffic often changes the state, which should not wait for the next refresh.
  if (timeline.cursor === lastCursor || performance.now() - lastNudge < 400 + devices.length * 2) return;
  [lastCursor, lastNudge] = [timeline.cursor, performance.now()];
  refresh();
});

/** A control does its work once: it ignores a double click, and any press until the page shows the result. */
async function attempt(control, event, work) {
  if (event.detail > 1 || control.ariaBusy === "true") return;
  control.ariaBusy = true;
  try {
    await work();
  } catch (error) {
    toast(error.message);
  }
  refreshTraffic();
  await refresh();
  control.ariaBusy = false;
}

async function add() {
  const device = await call("POST", "devices", { source: $("source").value });
  devices.push(device);
  sessionStorage.device = chosen = device.name;
}

listbox($("devices"), ({ dataset }) => {
  sessionStorage.device = chosen = dataset.name;
  show().catch(refresh);
});
$("find-device").addEventListener("input", drawDevices);
$("panel").addEventListener("click", (event) => {
  const button = event.target.closest("button");
  if (button && !button.closest("#state-section")) attempt(button, event, () => press(button));
});
$("add-device").addEventListener("click", (event) => attempt(event.currentTarget, event, add));
$("clear").addEventListener("click", (event) => attempt(event.currentTarget, event, clearTraffic));
$("login").addEventListener("close", () => (refresh(), refreshTraffic()));

const root = document.documentElement;
if (localStorage.theme) root.dataset.theme = localStorage.theme;
$("theme").addEventListener("click", () => {
  const system = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  const theme = (root.dataset.theme || system) === "dark" ? "light" : "dark";
  localStorage.theme = root.dataset.theme = theme === system ? "" : theme;
});
