const assert = require("node:assert/strict");
const { MdnsDeviceDiscoverer, Shellies } = require("shellies-ng");

const shellies = new Shellies({ autoLoadConfig: true, deviceOptions: () => ({ password: "secret" }) });
shellies.on("error", (id, error) => assert.fail(error));
shellies.on("add", async (relay) => {
  const name = relay.system.config.device.name;
  relay.switch0.on("change:apower", (watts) => console.log(`${name} draws ${watts} W`));
  assert.deepEqual(await relay.switch0.set(true), { was_on: false });
  await relay.kvs.set("colour", "red");
  assert.equal((await relay.kvs.get("colour")).value, "red");
  await assert.rejects(relay.kvs.get("size"), /not found/);
  console.log(`${name} is on`);
});

const discoverer = new MdnsDeviceDiscoverer();
shellies.registerDiscoverer(discoverer);
discoverer.start();
