const assert = require("node:assert/strict");
const { api, lightStates } = require("node-hue-api").v3;

(async () => {
  const bridge = api.createLocal("hue.local");
  const user = await (await bridge.connect()).users.createUser("test", "node");
  const hue = await bridge.connect(user.username, user.clientkey);
  assert.equal((await hue.configuration.getConfiguration()).name, "Hue Bridge");
  const [sofa, ceiling] = await hue.lights.getAll();
  assert.deepEqual([sofa.name, sofa.type, ceiling.type], ["Sofa", "Extended color light", "Color temperature light"]);

  await assert.rejects(hue.lights.setLightState(ceiling.id, { bri: 9 }), /Device is set to off/);
  await hue.lights.setLightState(sofa.id, new lightStates.LightState().brightness(50).rgb(255, 0, 0));
  const [room] = await hue.groups.getRooms();
  await hue.groups.setGroupState(room.id, new lightStates.GroupLightState().on());
  assert.equal((await hue.lights.getLightState(ceiling.id)).on, true);

  const stranger = await bridge.connect("a-key-that-it-never-gave");
  await assert.rejects(stranger.lights.getAll(), /unauthorized user/);
  process.exit();
})();
