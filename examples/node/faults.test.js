import assert from "node:assert/strict";
import { test } from "node:test";
import { addDevice } from "./fakelan.js";
import { Light } from "./light.js";

const available = async (readings) => (await readings.next()).value.available;

test("a reset connection makes it unavailable for one poll", async (t) => {
  const wled = await addDevice(t, "wled");
  const readings = new Light(wled.url).poll(1);
  await wled.control("POST", "/faults", { kind: "reset", times: 1 });
  assert.equal(await available(readings), false);
  assert.equal(await available(readings), true);
});

test("it recovers when the light comes back", async (t) => {
  const wled = await addDevice(t, "wled");
  const readings = new Light(wled.url).poll(1);
  await wled.control("POST", "/offline");
  assert.equal(await available(readings), false);
  await wled.control("POST", "/online");
  assert.equal(await available(readings), true);
});
