// Runs under `npm run test:clock`, where time stands still until a test moves it.
import assert from "node:assert/strict";
import { test } from "node:test";
import { addDevice, advance } from "./fakelan.js";
import { Light } from "./light.js";

test("a light that hangs is unavailable after 5 s, and polled again a minute later", async (t) => {
  const wled = await addDevice(t, "wled");
  await wled.control("POST", "/faults", { kind: "hang", times: 1 });
  const start = Date.now();
  const seen = [];
  (async () => {
    for await (const { available } of new Light(wled.url).poll(60_000)) {
      if (seen.push([(Date.now() - start) / 1000, available]) === 60) break;
    }
  })();
  await advance(3600);
  assert.deepEqual(seen.slice(0, 3), [[5, false], [65, true], [125, true]]);
  assert.equal(seen.length, 60);
});
