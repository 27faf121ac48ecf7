const { Client } = require("node-ssdp");

const RENDERER = "urn:schemas-upnp-org:device:MediaRenderer:1";
const client = new Client({ sourcePort: 1900 }); // on which it also hears advertisements

client.on("response", async (headers) => {
  const description = await (await fetch(headers.LOCATION)).text();
  console.log(`found ${description.match(/<friendlyName>(.*)</)[1]} as ${headers.USN}`);
});
for (const event of ["advertise-bye", "advertise-alive"]) {
  client.on(event, (headers) => headers.NT === RENDERER && console.log(event));
}
client.search(RENDERER);
setInterval(() => {}, 60_000); // its sockets don't keep the program alive
