// Switches the plug on with npm's mqtt, and prints what it hears. Arguments: the URL, the protocol version, a CA file.
const [url, version, ca] = process.argv.slice(2);
const options = { protocolVersion: Number(version), ca: require("node:fs").readFileSync(ca), reconnectPeriod: 0 };

require("mqtt")
  .connectAsync(url, options)
  .then(async (client) => {
    client.on("message", (topic, payload, { retain }) => {
      console.log(`${topic} ${payload} ${retain}`);
      if (topic.endsWith("POWER")) client.end();
    });
    await client.subscribeAsync(["tele/+/LWT", "stat/+/POWER"], { qos: 2 });
    await client.publishAsync("cmnd/tasmota/POWER", "ON", { qos: 2 });
  });
