/** Loaded into each process of a run. A line on standard input moves its clock that many milliseconds from the true time. */
const { createInterface } = require('node:readline');
const { isMainThread } = require('node:worker_threads');

const TrueDate = Date;

function shiftBy(ms) {
  const now = () => TrueDate.now() + ms;
  const shifted = new Proxy(TrueDate, {
    construct: (_, args, target) => Reflect.construct(TrueDate, args.length > 0 ? args : [now()], target),
    get: (_, name) => (name === 'now' ? now : TrueDate[name]),
  });
  globalThis.Date = ms === 0 ? TrueDate : shifted;
}

// A child that the product forks inherits this file, and has no use for it.
if (isMainThread && !process.send) {
  createInterface(process.stdin).on('line', (line) => shiftBy(Number(line)));
  process.stdin.unref?.();
}
