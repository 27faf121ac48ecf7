// Makes every way to read the time give the test clock's.
"use strict";
const fs = require("node:fs");

/** Returns the function that reads the monotonic time, in whole microseconds. */
module.exports = function followTime(path) {
  const file = fs.openSync(path, "r");
  const { readSync } = fs;
  const times = new Float64Array(2);
  const read = (index) => (readSync(file, times, 0, 16, 0), Math.round(times[index] * 1e6));
  const monotonic = () => read(0);
  const now = () => Math.floor(read(1) / 1000);

  const RealDate = Date;
  RealDate.now = now;
  globalThis.Date = RealDate.prototype.constructor = new Proxy(RealDate, {
    apply: () => new RealDate(now()).toString(),
    construct: (target, args, newTarget) => Reflect.construct(target, args.length ? args : [now()], newTarget),
  });

  const start = monotonic();
  Object.defineProperty(performance, "timeOrigin", { value: read(1) / 1000, configurable: true });
  performance.now = () => (monotonic() - start) / 1000;
  process.uptime = () => (monotonic() - start) / 1e6;
  process.hrtime = ([seconds, nanos] = [0, 0]) => {
    const micros = monotonic() - seconds * 1e6 - nanos / 1000;
    return [Math.floor(micros / 1e6), Math.round((micros % 1e6) * 1000)];
  };
  process.hrtime.bigint = () => BigInt(monotonic()) * 1000n;
  return monotonic;
};
