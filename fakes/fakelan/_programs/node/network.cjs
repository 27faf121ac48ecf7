// Passes look-ups, the targets of connections and all datagrams to the test's process, which decides.
"use strict";
const { AsyncResource } = require("node:async_hooks");
const dgram = require("node:dgram");
const dns = require("node:dns");
const net = require("node:net");
const os = require("node:os");
const tls = require("node:tls");
const { getSystemErrorMap } = require("node:util");

const ERRNO = Object.fromEntries([...getSystemErrorMap()].map(([number, [code]]) => [code, number]));
const errno = (error) => ERRNO[error.code] ?? ERRNO.UNKNOWN;
const describe = ([address, port]) => ({ address, family: net.isIPv6(address) ? "IPv6" : "IPv4", port });

module.exports = function relayNetwork(open, ownPorts) {
  const waiting = []; // answers come in the order of the questions
  const handles = new Map();
  const { socket, send } = open((message) => {
    if ("socket" in message) {
      const handle = handles.get(message.socket);
      const data = Buffer.from(message.data, "base64");
      if (handle) process.nextTick(() => handle.onmessage(data.length, handle, data, describe(message.sender)));
      return;
    }
    process.nextTick(waiting.shift(), message.error, message.result);
    if (!waiting.length) socket.unref();
  });

  function ask(question, callback = () => {}) {
    waiting.push(AsyncResource.bind(callback));
    socket.ref();
    send(question);
  }

  relayLookups(ask);
  relayStreams(ask, Object.getPrototypeOf(socket._handle), ownPorts);
  relayTrust(ask);
  relayDatagrams(ask, handles);
  offerInterface();
};

/** Discovery libraries skip internal interfaces. On a machine with no other, loopback is also listed as a LAN. */
function offerInterface() {
  const { networkInterfaces } = os;
  os.networkInterfaces = () => {
    const found = networkInterfaces();
    const addresses = Object.values(found).flat().filter((each) => each.family === "IPv4");
    if (addresses.some((each) => !each.internal)) return found;
    const lan = { address: "127.0.0.1", netmask: "255.255.255.0", cidr: "127.0.0.1/24", mac: "02:fa:00:00:00:00" };
    return { ...found, fakelan: [{ ...lan, family: "IPv4", internal: false }] };
  };
}

function relayLookups(ask) {
  const failure = (error, syscall, hostname) =>
    Object.assign(new Error(`${syscall} ENOTFOUND ${hostname} (${error.message})`), {
      errno: ERRNO.EAI_NONAME,
      code: "ENOTFOUND",
      syscall,
      hostname,
    });
  const isRelayed = (host) => typeof host === "string" && host && host !== "localhost" && !net.isIP(host);

  function find(host, options, callback) {
    const family = Number(String(options?.family ?? options).replace("IPv", "")) || 0;
    ask({ ask: "lookup", host, family }, (error, addresses) => {
      if (error) return callback(failure(error, "getaddrinfo", host));
      const found = addresses.map((address) => ({ address, family: net.isIP(address) }));
      callback(null, options?.all ? found : found[0]);
    });
  }

  dns.lookup = new Proxy(dns.lookup, {
    apply(real, self, args) {
      const [host, options, callback] = args.length < 3 ? [args[0], {}, args[1]] : args;
      if (!isRelayed(host)) return real(...args);
      find(host, options, (error, found) =>
        error || options?.all ? callback(error, found) : callback(null, found.address, found.family),
      );
      return {};
    },
  });
  const { lookup } = dns.promises;
  dns.promises.lookup = (host, options) =>
    isRelayed(host)
      ? new Promise((resolve, reject) => find(host, options, (error, found) => (error ? reject(error) : resolve(found))))
      : lookup(host, options);

  // dns.resolve and its kin would ask a name server by themselves.
  const resolver = Object.getPrototypeOf(new dns.Resolver()._handle);
  for (const name of Object.getOwnPropertyNames(resolver).filter((each) => /^query|^getHostByAddr/.test(each))) {
    const real = resolver[name];
    resolver[name] = function (request, host) {
      ask({ ask: "query", host }, (error, address) => {
        if (error) request.oncomplete("ENOTFOUND");
        else if (!address) real.call(this, request, host);
        else if (name === "queryA") request.oncomplete(0, [address], [0]);
        else request.oncomplete("ENODATA");
      });
      return 0;
    };
  }
}

function relayStreams(ask, prototype, ownPorts) {
  const { connect, connect6, close, getpeername } = prototype;
  const closed = new WeakSet();
  const peers = new WeakMap(); // what the program asked for
  const relayed = (real) =>
    function (request, host, port) {
      if (host === "127.0.0.1" && ownPorts.includes(port)) return real.call(this, request, host, port);
      ask({ ask: "route", host, port }, (error, place) => {
        let status = error ? errno(error) : ERRNO.ECANCELED;
        if (!error && !closed.has(this)) {
          peers.set(this, [host, port]);
          status = (net.isIPv6(place[0]) ? connect6 : connect).call(this, request, ...place);
        }
        if (status) request.oncomplete(status, this, request, false, false);
      });
      return 0;
    };
  Object.assign(prototype, {
    connect: relayed(connect),
    connect6: relayed(connect6),
    close(...args) {
      closed.add(this);
      return close.apply(this, args);
    },
    getpeername(out) {
      const status = getpeername.call(this, out);
      if (!status && peers.has(this)) Object.assign(out, describe(peers.get(this)));
      return status;
    },
  });
}

/** The answer comes before that about the route, so before the handshake. A program's own `ca` is left alone. */
function relayTrust(ask) {
  tls.connect = new Proxy(tls.connect, {
    apply(real, self, args) {
      const socket = real(...args);
      const options = args.find((each) => typeof each === "object") ?? {};
      const host = options.servername || options.host || args[1];
      if (typeof host === "string" && !options.ca && !options.secureContext) {
        const { context } = socket._tlsOptions.secureContext;
        ask({ ask: "authority", host }, (error, authority) => authority && context.addCACert(authority));
      }
      return socket;
    },
  });
}

/** Each socket has a twin in the test's process. Its own handle only keeps the program alive. */
function relayDatagrams(ask, handles) {
  const { bind } = dgram.Socket.prototype;
  let count = 0;

  dgram.Socket.prototype.bind = function (...args) {
    const state = this[Object.getOwnPropertySymbols(this).find((key) => key.description === "state symbol")];
    const { handle } = state;
    if (!handle || state.bindState) return bind.apply(this, args); // which throws
    const { lookup, close, bind: bindHandle } = handle;
    const id = ++count;
    const family = this.type === "udp6" ? 6 : 4;
    const call = (name, args, callback) => (ask({ ask: "datagram", socket: id, family, call: name, args }, callback), 0);
    const port = Number(args[0]?.port ?? args[0]) || 0;
    let local, peer;

    function send(request, buffers, length, ...rest) {
      const data = { bytes: Buffer.concat(buffers).toString("base64") };
      const done = (error, size) => request.oncomplete?.(error ? errno(error) : 0, size);
      return rest.length > 1 ? call("sendto", [data, [rest[1], rest[0]]], done) : call("send", [data], done);
    }
    const connect = (...place) => call("connect", [(peer = place)], (error, place) => (local = place ?? local));

    handles.set(id, handle);
    Object.assign(handle, {
      lookup(name, callback) {
        handle.lookup = lookup;
        lookup(name, (error, host) => {
          if (error) return callback(error);
          if (state.reuseAddr || state.reusePort) call("reuse", []);
          call("bind", [[host, port]], (error, place) => {
            local = place;
            handle.bind = error ? () => errno(error) : () => bindHandle.call(handle, "127.0.0.1", 0, 0);
            callback(null, host);
          });
        });
      },
      send,
      send6: send,
      connect,
      connect6: connect,
      disconnect: () => ((peer = undefined), 0),
      getsockname: (out) => (local ? (Object.assign(out, describe(local)), 0) : ERRNO.EBADF),
      getpeername: (out) => (Object.assign(out, describe(peer)), 0),
      addMembership: (group) => call("join", [group, true]),
      dropMembership: (group) => call("join", [group, false]),
      addSourceSpecificMembership: (source, group) => call("join", [group, true]),
      dropSourceSpecificMembership: (source, group) => call("join", [group, false]),
      setBroadcast: (on) => call("broadcast", [on]),
      setMulticastInterface: () => 0,
      close(...args) {
        handles.delete(id);
        call("close", []);
        return close.apply(handle, args);
      },
    });
    return bind.apply(this, args);
  };
}
