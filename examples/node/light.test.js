import assert from "node:assert/strict";
import { beforeEach, test } from "node:test";
import { control, mdnsOptions } from "./fakelan.js";
import { discover } from "./light.js";

let light;

beforeEach(async () => {
  await control("POST", "/devices/wled/reset");
  light = await discover(mdnsOptions("wled"));
});

const next = async (readings) => (await readings.next()).value;

test("discovers the light", async () => {
  const device = await control("GET", "/devices/wled");
  const state = await control("GET", "/devices/wled/state");
  assert.equal(light.url, device.url);
  assert.equal(light.mac, state.json.info.mac);
});

test("polling sees a change made at the device", async () => {
  const readings = light.poll(1);
  for (const bri of [10, 200]) {
    await control("PATCH", "/devices/wled/state", { json: { state: { on: true, bri } } });
    assert.deepEqual(await next(readings), { available: true, on: true, brightness: bri });
  }
});

test("turns the light off", async () => {
  await control("PATCH", "/devices/wled/state", { json: { state: { on: true } } });
  await light.turnOff();
  assert.equal((await control("GET", "/devices/wled/state")).json.state.on, false);
});

test("a reset connection makes it unavailable for one poll", async () => {
  const readings = light.poll(1);
  await control("POST", "/devices/wled/faults", { kind: "reset", times: 1 });
  assert.equal((await next(readings)).available, false);
  assert.equal((await next(readings)).available, true);
});

test("it recovers when the light comes back", async () => {
  const readings = light.poll(1);
  await control("POST", "/devices/wled/offline");
  assert.equal((await next(readings)).available, false);
  await control("POST", "/devices/wled/online");
  assert.equal((await next(readings)).available, true);
});
