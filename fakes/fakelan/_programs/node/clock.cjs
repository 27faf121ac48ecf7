// Answers the test clock's one question: "have you finished, and when is your next timer?"
//
// The process has finished when a whole iteration of its event loop, with its poll for I/O, has run no
// callback, and no work is out on another thread.
"use strict";
const { createHook, executionAsyncResource } = require("node:async_hooks");
const fs = require("node:fs");
const Timers = require("./timers.cjs");

// These only ever follow another callback.
const MICROTASKS = new Set(["PROMISE", "TickObject", "Microtask"]);
// These wait for the peer, which may never read.
const WRITES = new Set(["WriteWrap", "ShutdownWrap"]);

module.exports = function followClock(settings, open) {
  const timers = new Timers(require("./time.cjs")(settings.time));
  const { setImmediate } = globalThis; // before a test's own fake timers
  const resources = new WeakSet(); // those whose callbacks count as the program's work
  const jobs = new Set(); // work that is under way on other threads
  const children = new Map();
  let callbacks = 0;
  let seen = 0; // `callbacks` at the end of the last iteration that was looked at
  let answered = 0; // `callbacks` at the last answer
  let ours = false;
  let waiting = false; // for a job to end

  function watch(type, resource) {
    if (type === "Timeout") timers.adopt(resource);
    else if (type === "Immediate") ignoreIfUnrefed(resource);
    else if (type === "PROCESSWRAP") children.set(resource, () => resource.pid && `process ${resource.pid}`);
    else if (type === "WORKER") children.set(resource, () => `thread ${resource.threadId}`);
    else if (type === "ZLIB") watchCalls(resource, "write", () => true);
    else if (type.endsWith("REQUEST") && resource.run) watchCalls(resource, "run", () => resource.ondone); // crypto
  }

  /** Node's own thread for module hooks polls for ever with such immediates, which never keep a loop awake. */
  function ignoreIfUnrefed(immediate) {
    const { unref } = immediate;
    immediate.unref = () => (resources.delete(immediate), unref.call(immediate));
  }

  /** Each call of a method is a job until the promise that it gives settles, or until its owner's callback. */
  function watchCalls(owner, name, callsBack) {
    const real = owner[name];
    owner[name] = (...args) => {
      const result = real.apply(owner, args);
      if (result instanceof Promise) {
        jobs.add(result);
        return result.finally(() => count(result));
      }
      if (callsBack()) jobs.add(owner);
      return result;
    };
  }

  function count(resource) {
    callbacks++;
    jobs.delete(resource);
    children.delete(resource);
    if (waiting) look();
  }

  function look() {
    waiting = false;
    ours = true;
    setImmediate(() => {
      if (callbacks !== seen) return (seen = callbacks), look(); // again, after another poll
      waiting = jobs.size > 0 || process._getActiveRequests().some((each) => !WRITES.has(each.constructor.name));
      if (!waiting) answer();
    });
    ours = false;
  }

  function answer() {
    const [timer, due] = timers.next();
    const spawned = [...children].filter(([child]) => child.hasRef()).map(([, name]) => name());
    send({ next: timer && due / 1e6, acted: callbacks !== answered, spawned: spawned.filter(Boolean) });
    answered = callbacks;
  }

  // The question arrives in a poll, so events that came before it have been collected. After a timer or a
  // signal, another poll must follow.
  const { send } = open(({ fire, signal }) => {
    look();
    if (fire || signal) callbacks++;
    if (fire) process.nextTick(() => timers.fire());
  });

  createHook({
    init(id, type, trigger, resource) {
      if (ours || MICROTASKS.has(type) || type === "WRITEWRAP") return;
      resources.add(resource);
      watch(type, resource);
    },
    before() {
      const resource = executionAsyncResource();
      if (resources.has(resource)) count(resource);
    },
  }).enable();

  // fetch compiles its parser this way, on a thread that no hook tells of.
  for (const name of globalThis.WebAssembly ? ["compile", "instantiate"] : []) watchCalls(WebAssembly, name, () => false);

  // Nagle's algorithm would keep bytes back, in real time, where neither side can see them.
  const { prototype } = require("node:net").Socket;
  const { setNoDelay, _writeGeneric: write } = prototype;
  prototype._writeGeneric = function (...args) {
    setNoDelay.call(this, true);
    return write.apply(this, args);
  };

  fs.closeSync(fs.openSync(settings.marker, "a"));
};
