// Preloaded into every thread. Writes down the name of each file that is flushed.
const fs = require('node:fs');

const { fsyncSync } = fs;
fs.fsyncSync = (descriptor) => {
  fsyncSync(descriptor);
  fs.appendFileSync(process.env.FLUSHED, `${fs.readlinkSync(`/proc/self/fd/${descriptor}`)}\n`);
};
