// Usage: polly.cjs ADAPTER URL FOLDER, with a JSON list of calls on standard input. Records them with Polly.
const fs = require("node:fs");
const http = require("node:http");
const { Polly } = require("@pollyjs/core");

const [adapter, url, recordingsDir] = process.argv.slice(2);

const clients = {
  fetch: (target, method, headers, body) => fetch(target, { method, headers, body }).then((reply) => reply.arrayBuffer()),
  "node-http": (target, method, headers, body) =>
    new Promise((resolve, reject) => {
      const options = { method, headers: { "Accept-Encoding": "gzip, br", ...headers } };
      http.request(target, options, (reply) => reply.resume().on("end", resolve)).on("error", reject).end(body);
    }),
};

(async () => {
  const polly = new Polly("calls", {
    adapters: [require(`@pollyjs/adapter-${adapter}`)],
    persister: require("@pollyjs/persister-fs"),
    persisterOptions: { fs: { recordingsDir } },
    recordFailedRequests: true,
  });
  for (const [method, target, headers, body] of JSON.parse(fs.readFileSync(0))) {
    await clients[adapter](url + target, method, headers, body.length ? Buffer.from(body) : undefined);
  }
  await polly.stop();
})();
