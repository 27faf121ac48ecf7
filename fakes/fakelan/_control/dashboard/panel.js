// The selected device: its addresses, and the switches for its power and faults.

import { call, devicePath } from "./api.js";
import { $, draw, h, setText, terms } from "./dom.js";
import { showState } from "./editor.js";

const FAULTS = {
  delay: "Answer late",
  hold: "Keep replies back until this is switched off",
  hang: "Never answer",
  reset: "Reset the connection",
  empty: "Answer with nothing",
  truncate: "Send half of the reply",
  drip: "Send the reply a byte at a time",
  garbage: "Answer with random bytes",
  drop: "Lose the datagram",
  duplicate: "Send the datagram twice",
  reorder: "Swap datagrams",
  no_pong: "Leave WebSocket pings unanswered",
  abort: "End the WebSocket with no close frame",
  expired_certificate: "Show an expired certificate",
  wrong_name: "Show a certificate for another name",
};
const TAKE_SECONDS = ["delay", "drip", "reorder"];

let device = null;

function addresses({ url, ports, hostname, ca_file, subscribers }) {
  const others = Object.entries(ports).filter(([protocol]) => !url.startsWith(protocol));
  return terms([
    ["url", url],
    ...(others.length ? [["ports", others.map((pair) => pair.join("\u00a0")).join(", ")]] : []),
    ["hostname", hostname],
    ...(ca_file ? [["ca", ca_file]] : []),
    ["subscribers", String(subscribers)],
  ]);
}

function faultSwitch(kind) {
  const attributes = { role: "switch", "aria-checked": false, "data-fault": kind, title: FAULTS[kind] ?? "" };
  return h("button", attributes, kind, h("span.count.warn"));
}

function showFaults(faults) {
  for (const button of $("faults").children) {
    const active = faults.filter((fault) => fault.kind === button.dataset.fault && !fault.spent);
    const hits = active.reduce((sum, fault) => sum + fault.hits, 0);
    const times = active.length === 1 && active[0].times;
    button.ariaChecked = active.length > 0;
    setText(button.lastChild, times ? `${hits}/${times}` : active.length ? String(hits) : "");
    const isPartial = active.every(({ selective, chance }) => selective || chance !== null);
    button.lastChild.title = `Messages struck${isPartial ? ". This fault strikes only some." : ""}`;
  }
}

export async function showDevice(selected) {
  const isOther = selected?.name !== device?.name;
  device = selected;
  $("panel").hidden = !selected;
  if (!selected) return;
  const { name, url, ports, hostname, ca_file, subscribers } = selected;
  setText($("name"), name);
  setText($("description"), selected.description);
  $("online").ariaChecked = selected.online;
  draw($("addresses"), { url, ports, hostname, ca_file, subscribers }, addresses);
  draw($("faults"), selected.fault_kinds, (kinds) => kinds.map(faultSwitch));
  if (isOther) {
    showFaults([]);
    showState(name);
  }
  const [faults, state] = await Promise.all(["/faults", "/state"].map((part) => call("GET", devicePath(name, part))));
  if (device?.name !== name) return;
  showFaults(faults);
  showState(name, state);
}

async function switchFault(kind, isOn) {
  const path = devicePath(device.name, "/faults");
  if (isOn) {
    const faults = (await call("GET", path)).filter((fault) => fault.kind === kind);
    await Promise.all(faults.map(({ id }) => call("DELETE", `${path}/${id}`)));
  } else if ($("fault-options").reportValidity()) {
    await call("POST", path, {
      kind,
      when: $("fault-when").value.trim() || undefined,
      times: $("fault-times").valueAsNumber || undefined,
      seconds: TAKE_SECONDS.includes(kind) ? $("fault-seconds").valueAsNumber : undefined,
    });
  }
}

/** Does what a button of the panel stands for. */
export async function press(button) {
  const { action, fault } = button.dataset;
  const isOn = button.ariaChecked === "true";
  if (fault) await switchFault(fault, isOn);
  else if (action) await call("POST", devicePath(device.name, `/${action}`));
  else if (button.id === "online") await call("POST", devicePath(device.name, isOn ? "/offline" : "/online"));
  else if (button.id === "remove" && confirm(`Remove ${device.name}?`)) await call("DELETE", devicePath(device.name));
}
