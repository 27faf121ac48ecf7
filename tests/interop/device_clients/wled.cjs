const assert = require("node:assert/strict");
const { WLEDClient } = require("wled-client");

(async () => {
  const strip = new WLEDClient({ host: "wled.local", immediate: false });
  const ready = new Promise((resolve) => strip.on("ready", resolve));
  await strip.init();
  await ready;
  assert.deepEqual([strip.info.name, strip.config.id.name, strip.presets[2].name], ["Shelf", "Shelf", "Party"]);
  assert.equal(strip.effects[9], "Rainbow");

  const json = { method: "json" };
  await strip.setEffect(9, { ...json, segmentId: 1 });
  await strip.setColor([1, 2, 3], json);
  await strip.saveStateAsPreset(7, { name: "Mine", includeBrightness: true });
  await strip.updateConfig({ id: { name: "Porch" } });
  await strip.refreshContext({ presets: true });
  assert.deepEqual([strip.info.name, strip.presets[7].name], ["Porch", "Mine"]);

  strip.on("update:state", (state) => console.log(`brightness ${state.brightness}.`));
  await strip.setBrightness(42, { method: "ws" });
})();
