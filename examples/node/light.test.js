import assert from "node:assert/strict";
import { test } from "node:test";
import { addDevice, mdnsOptions } from "./fakelan.js";
import { discover, Light } from "./light.js";

test("discovers the light", async (t) => {
  const wled = await addDevice(t, "wled");
  const { mac } = (await wled.control("GET", "/state")).json.info;
  const light = await discover(mac, mdnsOptions("wled"));
  assert.equal(light.url, wled.url);
});

test("polling sees a change made at the device", async (t) => {
  const wled = await addDevice(t, "wled");
  const readings = new Light(wled.url).poll(1);
  for (const bri of [10, 200]) {
    await wled.control("PATCH", "/state", { json: { state: { on: true, bri } } });
    assert.deepEqual((await readings.next()).value, { available: true, on: true, brightness: bri });
  }
});

test("turns the light off", async (t) => {
  const wled = await addDevice(t, "wled");
  await wled.control("PATCH", "/state", { json: { state: { on: true } } });
  await new Light(wled.url).turnOff();
  assert.equal((await wled.control("GET", "/state")).json.state.on, false);
});
