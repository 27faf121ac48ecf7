// Building the page. A string only ever becomes a text node, so traffic can't become markup.

export const $ = (id) => document.getElementById(id);

/** An element, from "tag.class.class". Children that are null, false or "" are left out. */
export function h(selector, attributes, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag);
  element.classList.add(...classes.filter(Boolean));
  for (const [name, value] of Object.entries(attributes ?? {})) {
    if (typeof value === "function") element.addEventListener(name, value);
    else element.setAttribute(name, value);
  }
  element.append(...children.flat(2).filter(Boolean));
  return element;
}

const drawn = new WeakMap();

/** Redraws only if `data` has changed, so that focus and selected text survive a refresh. */
export function draw(element, data, children) {
  const key = JSON.stringify(data);
  if (drawn.get(element) === key) return;
  drawn.set(element, key);
  element.replaceChildren(...[children(data)].flat(2).filter(Boolean));
}

export const setText = (element, text) => draw(element, text, String);

export const terms = (pairs) => pairs.map(([name, value]) => [h("dt", null, name), h("dd", null, value)]);

/** Lets the pointer and the arrow keys choose an option of a list box. */
export function listbox(list, choose) {
  list.addEventListener("pointerdown", ({ target }) => {
    const option = target.closest("[role=option]");
    if (option) choose(option);
  });
  list.addEventListener("keydown", (event) => {
    const options = [...list.children];
    const at = options.findIndex((option) => option.ariaSelected === "true");
    const moves = { ArrowDown: 1, ArrowUp: -1, PageDown: 10, PageUp: -10, End: Infinity, Home: -Infinity };
    if (!(event.key in moves) || !options.length) return;
    event.preventDefault();
    const wanted = (at < 0 ? options.length : at) + moves[event.key];
    choose(options[Math.max(0, Math.min(options.length - 1, wanted))]);
    list.querySelector("[aria-selected=true]")?.scrollIntoView({ block: "nearest" });
  });
}

export function markChosen(list, option) {
  list.querySelector("[aria-selected=true]")?.setAttribute("aria-selected", false);
  option?.setAttribute("aria-selected", true);
  list.setAttribute("aria-activedescendant", option?.id ?? "");
}

let toastTimer;

export function toast(text) {
  $("toast").replaceChildren(...[text].filter(Boolean));
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => $("toast").replaceChildren(), 8000);
}
