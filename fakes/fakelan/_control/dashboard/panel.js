// The selected device: its addresses, and the buttons that steer it.

import { call, devicePath, exchange } from "./api.js";
import { $, draw, setText, terms } from "./dom.js";
import { showState } from "./editor.js";
import { releaseFault, showFaults, switchFault } from "./faults.js";

let device = null;

function addresses({ url, ports, hostname, ca_file, subscribers }) {
  const others = Object.entries(ports).filter(([, port]) => !url.endsWith(`:${port}`));
  return terms([
    ["url", url],
    ...(others.length ? [["ports", others.map((pair) => pair.join("\u00a0")).join(", ")]] : []),
    ["hostname", hostname],
    ...(ca_file ? [["ca", ca_file]] : []),
    ["subscribers", String(subscribers)],
  ]);
}

export async function showDevice(selected) {
  const isOther = selected?.name !== device?.name;
  device = selected;
  $("panel").hidden = !selected;
  if (!selected) return;
  const { name, url, ports, hostname, ca_file, subscribers } = selected;
  setText($("name"), name);
  setText($("description"), selected.description);
  $("online").setAttribute("aria-checked", selected.online);
  draw($("addresses"), { url, ports, hostname, ca_file, subscribers }, addresses);
  if (isOther) {
    showFaults(name);
    showState(name);
  }
  const [kinds, faults, state] = await Promise.all([
    call("GET", devicePath(name, "/fault-kinds")),
    call("GET", devicePath(name, "/faults")),
    exchange("GET", devicePath(name, "/state")),
  ]);
  if (device?.name !== name) return;
  showFaults(name, { kinds, faults });
  showState(name, state);
}

/** Does what a button of the panel stands for. */
export async function press(button) {
  const { action, fault, release } = button.dataset;
  const isOn = button.ariaChecked === "true";
  if (fault) await switchFault(fault, isOn);
  else if (release) await releaseFault(release);
  else if (action) await call("POST", devicePath(device.name, `/${action}`));
  else if (button.id === "online") await call("POST", devicePath(device.name, isOn ? "/offline" : "/online"));
  else if (button.id === "remove" && confirm(`Remove ${device.name}?`)) await call("DELETE", devicePath(device.name));
}
