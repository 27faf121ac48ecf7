// All that a suite needs to steer fakelan. Copy it into your own.
const { env } = process;

if (!env.FAKELAN_CONTROL_URL) throw new Error("run these tests with `fakelan run`, as `npm test` does");

/** Calls the control API, as in control("POST", "/devices/wled/offline"). */
export async function control(method, path, body) {
  const response = await fetch(`${env.FAKELAN_CONTROL_URL}/api${path}`, {
    method,
    headers: env.FAKELAN_CONTROL_TOKEN ? { Authorization: `Bearer ${env.FAKELAN_CONTROL_TOKEN}` } : {},
    body: body && JSON.stringify(body),
  });
  if (response.status === 401) throw new Error("set FAKELAN_CONTROL_TOKEN to the server's token");
  if (!response.ok) throw new Error(`${method} ${path}: ${(await response.json()).error}`);
  return response.status === 204 ? undefined : response.json();
}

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
