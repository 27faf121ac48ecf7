const assert = require("node:assert/strict");
const { Client } = require("tplink-smarthome-api");

const client = new Client();
client.startDiscovery({ discoveryInterval: 200 }).on("plug-new", async (plug) => {
  assert.deepEqual([plug.alias, (await plug.getInfo()).emeter.realtime.power], ["Kettle", 115]);
  await plug.setAlias("Toaster");
  await plug.setLocation(52.5, 13.4, { transport: "udp" });

  const { id } = await plug.schedule.addRule({ powerState: true, start: 420, daysOfWeek: [1] });
  await plug.schedule.editRule({ id, powerState: false, start: 480, daysOfWeek: [1] });
  assert.equal((await plug.schedule.getRule(id)).smin, 480);
  await plug.schedule.deleteRule(id);
  await assert.rejects(plug.schedule.deleteRule(id), /entry not exist/);
  await plug.away.addRule({ start: 60, end: 120, daysOfWeek: [0] });
  await plug.timer.addRule({ delay: 60, powerState: true });
  await assert.rejects(plug.timer.addRule({ delay: 9, powerState: true, deleteExisting: false }), /table is full/);
  assert.deepEqual((await plug.cloud.getFirmwareList()).fw_list, []);

  await plug.setPowerState(false);
  plug.on("power-on", () => console.log("it came on"));
  console.log("it is off");
});
