// Calls to the control API.

import { $ } from "./dom.js";
import { parse } from "./json.js";

function takeTokenFromAddress() {
  if (!location.hash.startsWith("#token=")) return;
  sessionStorage.token = decodeURIComponent(location.hash.slice("#token=".length));
  history.replaceState(null, "", location.pathname);
}

takeTokenFromAddress();
addEventListener("hashchange", takeTokenFromAddress);
$("login").addEventListener("submit", () => (sessionStorage.token = $("token").value));

async function send(path, options) {
  const { token } = sessionStorage;
  const response = await fetch(`api/${path}`, { ...options, headers: token ? { Authorization: `Bearer ${token}` } : {} });
  if (response.status === 401 && token === sessionStorage.token) {
    if (token) $("login-hint").textContent = "The server refused that token.";
    if (!$("login").open) $("login").showModal();
  } else if (response.ok) {
    $("login").close();
  }
  if (!response.ok) throw new Error((await response.json()).error.replace(/^request body: /, ""));
  return response;
}

export async function call(method, path, body) {
  const text = await (await send(path, { method, body: JSON.stringify(body) })).text();
  return text && (path.endsWith("/state") ? parse(text) : JSON.parse(text));
}

export const devicePath = (name, rest = "") => `devices/${encodeURIComponent(name)}${rest}`;

/** Hears the journal stream until it ends. EventSource would do, but it can't send a token. */
export async function follow(query, signal, opened, heard) {
  const response = await send(`journal/stream?${new URLSearchParams(query)}`, { signal });
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  opened();
  let rest = "";
  for (let part; !(part = await reader.read()).done; ) {
    const events = (rest + part.value).split("\n\n");
    rest = events.pop();
    for (const event of events) {
      const [, name, data] = /^event: (\w+)\ndata: (.*)$/s.exec(event) ?? [];
      if (name) heard(name, JSON.parse(data));
    }
  }
}
