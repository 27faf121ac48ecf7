// The selected device's faults. Which kinds there are, and what each takes, comes from the server.

import { call, devicePath } from "./api.js";
import { $, draw, h, setText } from "./dom.js";

const FIRST_VALUES = { seconds: 2 };

let name = null;
let kinds = []; // one for each kind and protocol
let faults = [];
let isNew = true; // the fields have not been filled for this device yet

const optionFields = () => [...$("fault-numbers").querySelectorAll("input")];
const whenText = (when) => (typeof when === "string" ? when : when ? JSON.stringify(when) : "");

/** Those that a switch would add, given the chosen protocol. */
function offered() {
  const protocol = $("fault-protocol").value;
  return kinds.filter((each) => (protocol ? each.protocol === protocol : !each.by_name));
}

function faultSwitch([kind, title]) {
  return h("button", { role: "switch", "aria-checked": false, "data-fault": kind, title }, kind, h("span.count.warn"));
}

function optionField(option) {
  const attributes = { id: `fault-${option}`, name: option, type: "number", min: 0, step: "any" };
  return h("label", null, option, h("input", { ...attributes, placeholder: "default", value: FIRST_VALUES[option] ?? "" }));
}

function activeFault({ id, kind, protocols, options, when, rule, selective, times, after, chance, spent }) {
  const facts = [
    whenText(when) || (rule ? `the rule at ${rule}` : selective ? "some messages" : "any message"),
    protocols.join(" "),
    ...Object.entries(options).map(([option, value]) => value && `${option} ${value}`),
    times && `times ${times}`,
    after && `after ${after}`,
    chance !== null && `chance ${chance}`,
    spent && "used up", // it may still hold replies back
  ];
  return h(
    "li",
    null,
    h("span", null, h("b.warn", null, kind), " ", facts.filter(Boolean).join(" · ")),
    h("button.plain", { "data-release": id, "aria-label": `Release this ${kind}` }, "Release"),
  );
}

/** The fields show the newest fault, so that after a reload they agree with the switches. */
function fillFields() {
  const newest = faults.at(-1);
  $("fault-when").value = whenText(newest?.when);
  $("fault-times").value = newest?.times ?? "";
  for (const field of optionFields()) field.value = newest?.options[field.name] || field.defaultValue;
}

function render() {
  const protocols = [...new Set(kinds.map((each) => each.protocol))];
  draw($("fault-protocol"), protocols, () => [
    h("option", { value: "" }, "any"),
    protocols.map((protocol) => h("option", null, protocol)),
  ]);
  const titles = Map.groupBy(offered(), (each) => each.kind);
  const switches = [...titles].map(([kind, forms]) => [kind, [...new Set(forms.map((each) => each.description))].join(" / ")]);
  draw($("faults"), switches, () => switches.map(faultSwitch));
  const options = [...new Set(kinds.flatMap((each) => Object.keys(each.options)))];
  draw($("fault-numbers"), options, () => options.map(optionField));
  for (const button of $("faults").children) {
    const active = faults.filter((fault) => fault.kind === button.dataset.fault && !fault.spent);
    const hits = active.reduce((sum, fault) => sum + fault.hits, 0);
    const times = active.length === 1 && active[0].times;
    button.setAttribute("aria-checked", active.length > 0);
    setText(button.lastChild, times ? `${hits}/${times}` : active.length ? String(hits) : "");
    button.lastChild.title = "Messages that it has applied to";
  }
  draw($("active-faults"), faults.map((fault) => ({ ...fault, hits: 0 })), (each) => each.map(activeFault));
}

/** Without `found`, the device's faults are not known yet. */
export function showFaults(device, found) {
  isNew ||= device !== name;
  name = device;
  [kinds, faults] = found ? [found.kinds, found.faults] : [[], []];
  render();
  if (found && isNew) fillFields();
  isNew &&= !found;
}

export const releaseFault = (id) => call("DELETE", devicePath(name, `/faults/${id}`));

export async function switchFault(kind, isOn) {
  if (isOn) {
    await Promise.all(faults.filter((fault) => fault.kind === kind).map(({ id }) => releaseFault(id)));
  } else if ($("fault-options").reportValidity()) {
    const { options } = offered().find((each) => each.kind === kind);
    const given = optionFields().filter((field) => field.name in options && field.value);
    const when = $("fault-when").value.trim();
    await call("POST", devicePath(name, "/faults"), {
      ...Object.fromEntries(given.map((field) => [field.name, field.valueAsNumber])),
      kind,
      protocol: $("fault-protocol").value || undefined,
      when: when.startsWith("{") ? JSON.parse(when) : when || undefined,
      times: $("fault-times").valueAsNumber || undefined,
    });
  }
}

$("fault-protocol").addEventListener("change", render);
