// The state editor. It follows the device until you type, and then sends only what you changed.

import { call, devicePath } from "./api.js";
import { $, draw, setText } from "./dom.js";
import { coloured, indent, isMapping, parse } from "./json.js";

const area = $("state");
const drafts = new Map(); // by device: the text being edited, and the text that it started from
let name = null;
let live = "";

function render() {
  const draft = drafts.get(name);
  const text = draft?.text ?? live;
  if (area.value !== text) {
    const { selectionStart, selectionEnd } = area;
    area.value = text;
    area.setSelectionRange(selectionStart, selectionEnd);
  }
  draw($("state-colours"), text, () => coloured(`${text}\n`));
  setText($("state-status"), draft ? "edited" : "live");
  $("apply").disabled = $("revert").disabled = !draft;
  setText($("state-error"), draft?.error ?? "");
}

/** With no `state`, the device's is not known yet. */
export function showState(device, state) {
  name = device;
  live = state ? indent(JSON.stringify(state)) : "";
  area.readOnly = !state;
  render();
}

const isSame = (a, b) => JSON.stringify(a) === JSON.stringify(b);
const own = (mapping, key) => (Object.hasOwn(mapping, key) ? mapping[key] : undefined);

/** `current` with the changes from `base` to `edited`. What the device changed meanwhile stays. */
function rebased(base, edited, current) {
  if (isSame(base, edited)) return current;
  if (![base, edited, current].every(isMapping)) return edited;
  const keys = [...new Set([...Object.keys(current), ...Object.keys(edited)])];
  return Object.fromEntries(keys.map((key) => [key, rebased(own(base, key), own(edited, key), own(current, key))]));
}

/** The changes as a merge, or null if something was deleted, which a merge can't say. */
function patchFrom(base, edited) {
  if (Object.keys(base).some((key) => !Object.hasOwn(edited, key))) return null;
  const pairs = [];
  for (const [key, value] of Object.entries(edited)) {
    if (isSame(own(base, key), value)) continue;
    const isDeep = isMapping(own(base, key)) && isMapping(value);
    const change = isDeep ? patchFrom(base[key], value) : value;
    if (isDeep && !change) return null;
    pairs.push([key, change]);
  }
  return Object.fromEntries(pairs);
}

async function apply() {
  const [device, draft] = [name, drafts.get(name)];
  if (!draft) return;
  try {
    const [base, edited] = [parse(draft.base), parse(draft.text)];
    if (!isMapping(edited)) throw new Error("The state is a JSON object.");
    const path = devicePath(device, "/state");
    const patch = Object.keys(edited).every((key) => Object.hasOwn(base, key)) && patchFrom(base, edited);
    const state = await (patch
      ? call("PATCH", path, patch)
      : call("PUT", path, rebased(base, edited, await call("GET", path))));
    if (drafts.get(device) === draft) drafts.delete(device);
    if (device === name) showState(device, state);
  } catch (error) {
    draft.error = error.message;
    render();
  }
}

function revert() {
  drafts.delete(name);
  render();
}

area.addEventListener("input", () => {
  const base = drafts.get(name)?.base ?? live;
  if (area.value === base) drafts.delete(name);
  else drafts.set(name, { base, text: area.value });
  render();
});
area.addEventListener("keydown", (event) => {
  if (event.key !== "Enter" || !(event.ctrlKey || event.metaKey)) return;
  event.preventDefault();
  apply();
});
$("apply").addEventListener("click", apply);
$("revert").addEventListener("click", revert);
