// Calls to the control API. Each one is short, because a browser allows a server only six connections.

import { $ } from "./dom.js";

const PATIENCE = 10_000; // milliseconds

export class Unreachable extends Error {
  message = "The server does not answer.";
}

function decoded(text) {
  try {
    return decodeURIComponent(text);
  } catch {
    return text; // a token may hold a bare %
  }
}

function takeTokenFromAddress() {
  if (!location.hash.startsWith("#token=")) return;
  // What no token has, and no header can carry, is replaced, so that the server gets to refuse it.
  sessionStorage.token = decoded(location.hash.slice("#token=".length)).replace(/[^!-~]/g, "?");
  history.replaceState(null, "", location.pathname);
}

takeTokenFromAddress();
addEventListener("hashchange", takeTokenFromAddress);
$("login").addEventListener("submit", () => (sessionStorage.token = $("token").value));

/** Sends and gives JSON as text, in which 1.0 and 64-bit ids stay as they are written. */
export async function exchange(method, path, body) {
  const { token } = sessionStorage;
  const headers = token ? { Authorization: `Bearer ${token}` } : {};
  let response, text;
  try {
    response = await fetch(`api/${path}`, { method, body, headers, signal: AbortSignal.timeout(PATIENCE) });
    text = await response.text();
  } catch {
    throw new Unreachable();
  }
  if (response.status === 401 && token === sessionStorage.token) {
    if (token) $("login-hint").textContent = "The server refused that token.";
    if (!$("login").open) $("login").showModal();
  } else if (response.ok) {
    $("login").close();
  }
  if (response.ok) return text;
  if (!response.headers.get("Content-Type")?.includes("json")) throw new Unreachable(); // a proxy's own page
  throw new Error(JSON.parse(text).error.replace(/^request body: /, ""));
}

export async function call(method, path, body) {
  const text = await exchange(method, path, JSON.stringify(body));
  return text && JSON.parse(text);
}

export const devicePath = (name, rest = "") => `devices/${encodeURIComponent(name)}${rest}`;

/**
 * Runs `work` again and again, never twice at once, with `pause(milliseconds that it took)` between.
 * Gives a function that asks for a run now, and resolves when that has ended.
 */
export function repeat(work, pause) {
  const waiting = [];
  let wake = () => {};
  (async () => {
    for (;;) {
      await null; // the caller gets the function first
      const [served, began] = [waiting.splice(0), performance.now()];
      await work().catch(reportError);
      for (const done of served) done();
      if (waiting.length) continue;
      await new Promise((done) => setTimeout((wake = done), document.hidden ? 5000 : pause(performance.now() - began)));
    }
  })();
  const now = () => new Promise((done) => (waiting.push(done), wake()));
  document.addEventListener("visibilitychange", now);
  return now;
}
