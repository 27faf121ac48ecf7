// The state editor. It follows the device until you type. The server then makes only the changes that you made.

import { Unreachable, devicePath, exchange } from "./api.js";
import { $, draw, setText } from "./dom.js";
import { coloured, indent } from "./json.js";

const area = $("state");
const drafts = new Map(); // by device: the `text` being edited, the `base` that it started from, and an `error`
let name = null;
let live = "";
let isApplying = false;

function render() {
  const draft = drafts.get(name);
  const text = draft?.text ?? live;
  if (area.value !== text) {
    const { selectionStart, selectionEnd } = area;
    area.value = text;
    area.setSelectionRange(selectionStart, selectionEnd);
  }
  area.readOnly = isApplying || !(text || draft);
  draw($("state-colours"), text, () => coloured(`${text}\n`));
  setText($("state-status"), draft ? "edited" : "live");
  $("apply").disabled = $("revert").disabled = !draft || isApplying;
  setText($("state-error"), draft?.error?.message ?? "");
}

/** `state` is JSON text. Without it, the device's is not known yet. */
export function showState(device, state = "") {
  name = device;
  live = indent(state);
  if (state && drafts.get(name)?.error instanceof Unreachable) delete drafts.get(name).error;
  render();
}

async function apply() {
  const [device, draft] = [name, drafts.get(name)];
  if (!draft || isApplying) return;
  isApplying = true;
  render();
  try {
    JSON.parse(draft.text);
    const edit = `{"before": ${draft.base}, "after": ${draft.text}}`;
    const state = await exchange("POST", devicePath(device, "/state/edit"), edit);
    drafts.delete(device);
    if (device === name) live = indent(state);
  } catch (error) {
    draft.error = error;
  }
  isApplying = false;
  render();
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
