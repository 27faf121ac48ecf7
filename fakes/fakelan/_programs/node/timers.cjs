// Takes Node's timers off the real clock.
//
// setTimeout, timers/promises, AbortSignal.timeout and the timeouts of sockets all make a Timeout object. Each
// stays a real timer, so that ref, unref and clearTimeout work, but with a delay that never ends.
"use strict";
const { AsyncResource } = require("node:async_hooks");

const NEVER = 2 ** 31 - 1;

module.exports = class Timers {
  #states = new WeakMap();
  #pending = new Map(); // each timer's due time, in the order in which they were set
  #now;

  constructor(now) {
    this.#now = now;
    const probe = setTimeout(() => {}, 1);
    const missing = ["_idleTimeout", "_onTimeout", "_timerArgs", "_repeat", "_destroyed"].filter((name) => !(name in probe));
    if (missing.length) throw new Error(`fakelan's clock needs Timeout.${missing[0]}, which Node ${process.version} lacks`);
    clearTimeout(probe);
    const { prototype } = probe.constructor;
    const { refresh } = prototype;
    const timers = this;
    prototype.refresh = function () {
      refresh.call(this);
      if (timers.#states.has(this) && !this._destroyed) timers.#arm(this);
      return this;
    };
  }

  /** Called as a Timeout is made, before Node has put it in a list. */
  adopt(timer) {
    if (this.#states.has(timer)) return; // it has fired, and is being refreshed
    const state = { delay: Math.trunc(timer._idleTimeout) * 1000, context: new AsyncResource("FakelanTimer") };
    this.#states.set(timer, state);
    timer._idleTimeout = NEVER;
    this.#arm(timer);
  }

  #arm(timer) {
    this.#pending.delete(timer);
    this.#pending.set(timer, this.#now() + this.#states.get(timer).delay);
  }

  /** The timer that is due first, and when, in microseconds. */
  next() {
    let first = [null, Infinity];
    for (const entry of this.#pending) {
      if (entry[0]._destroyed) this.#pending.delete(entry[0]);
      else if (entry[1] < first[1]) first = entry;
    }
    return first;
  }

  /** Runs the first timer, if it is due. */
  fire() {
    const [timer, due] = this.next();
    if (due > this.#now()) return;
    const { _onTimeout: callback, _timerArgs: args = [] } = timer;
    this.#pending.delete(timer);
    if (timer._repeat) this.#arm(timer);
    try {
      this.#states.get(timer).context.runInAsyncScope(callback, timer, ...args);
    } finally {
      if (!this.#pending.has(timer) && !timer._destroyed) {
        clear(timer);
        Object.assign(timer, { _onTimeout: callback, _timerArgs: args, _idleTimeout: NEVER }); // it may yet be refreshed
      }
    }
  }
};

const clear = clearTimeout;
