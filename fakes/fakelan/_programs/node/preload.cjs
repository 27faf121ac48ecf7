// Loaded by NODE_OPTIONS before a Node program's own code. It only relays: ../relay.py describes the messages.
"use strict";
const { randomUUID } = require("node:crypto");
const net = require("node:net");
const { threadId } = require("node:worker_threads");

const settings = JSON.parse(process.env.FAKELAN_RELAY ?? "null");

/** Opens a connection for lines of JSON, which does not keep the process alive. */
function open(port, hello, receive) {
  let rest = "";
  const callback = (size, buffer) => {
    const lines = (rest + buffer.latin1Slice(0, size)).split("\n");
    rest = lines.pop();
    for (const line of lines) receive(JSON.parse(line));
  };
  const socket = net.connect({ host: "127.0.0.1", port, noDelay: true, onread: { buffer: Buffer.alloc(65536), callback } });
  const send = (message) => socket.write(`${JSON.stringify(message)}\n`);
  send({ token: settings.token, ...hello });
  // The test has ended, so nothing would move this process's time or guard it.
  socket.on("error", () => {}).on("close", () => process.kill(process.pid, "SIGKILL"));
  return { socket: socket.unref(), send };
}

if (settings) {
  const id = randomUUID();
  const name = ["node", ...process.argv.slice(1, 2)].join(" ");
  process.env.FAKELAN_RELAY = JSON.stringify({ ...settings, parent: id });
  if (settings.clock) {
    const hello = { id, name, parent: settings.parent, pid: process.pid, ppid: process.ppid, thread: threadId };
    require("./clock.cjs")(settings, (receive) => open(settings.clock, hello, receive));
  }
  if (settings.network) {
    require("./network.cjs")((receive) => open(settings.network, { name }, receive), [settings.clock, settings.network]);
  }
}
