// All that a suite needs to steer fakelan. Copy it into your own.
import { once } from "node:events";
import { request } from "node:http";
import { text } from "node:stream/consumers";

const { env } = process;

if (!env.FAKELAN_CONTROL_URL) throw new Error("run these tests with `fakelan run`, as `npm test` does");

/** Calls the control API, as in control("POST", "/devices/wled/offline"). */
export async function control(method, path, body) {
  // Not fetch: under --clock, its limit of five minutes would pass while the call moves time.
  const headers = env.FAKELAN_CONTROL_TOKEN ? { Authorization: `Bearer ${env.FAKELAN_CONTROL_TOKEN}` } : {};
  const call = request(`${env.FAKELAN_CONTROL_URL}/api${path}`, { method, headers, agent: false });
  const [response] = await once(call.end(body && JSON.stringify(body)), "response");
  const answer = JSON.parse((await text(response)) || "null");
  if (response.statusCode === 401) throw new Error("set FAKELAN_CONTROL_TOKEN to the server's token");
  if (response.statusCode >= 400) throw new Error(`${method} ${path}: ${answer.error}`);
  return answer;
}

/** Moves time, under `fakelan run --clock`. All test files share the clock, so run them one at a time. */
export const advance = (seconds) => control("POST", "/clock/advance", { seconds });

/**
 * Adds a device that only the test `t` uses, and removes it afterwards. Test files run in parallel on one
 * LAN, so a device that they shared would carry one test's state and faults into another.
 */
export async function addDevice(t, source) {
  const device = await control("POST", "/devices", { source });
  const path = `/devices/${encodeURIComponent(device.name)}`;
  t.after(() => control("DELETE", path));
  return { ...device, control: (method, rest, body) => control(method, path + rest, body) };
}

/** Options that make bonjour-service ask the fake. In a private network it needs none. */
export function mdnsOptions(name) {
  const prefix = `FAKELAN_${name.toUpperCase().replace(/[^A-Z0-9]/g, "_")}`;
  const port = Number(env[`${prefix}_MDNS_PORT`]);
  return port === 5353 ? {} : { ip: env[`${prefix}_HOST`], port, bind: false, multicast: false };
}
