/** Runs each file that it is sent as one subtest, and answers with the result. `null` means that there are no more. */
import { on } from 'node:events';
import { register } from 'node:module';
import { pathToFileURL } from 'node:url';
import { fileRoot } from './file-root.js';

register('./resolve-tap.js', import.meta.url);
const { default: root } = await import('tap');
root.setTimeout(0);
// tap lets the process exit while it waits for a message.
const keepAlive = setInterval(() => {}, 2 ** 30);

const messages = on(process, 'message', { close: ['disconnect'] });

// One subtest holds them all, because tap ends its root as soon as that is idle.
await root.test('files', async (all) => {
  for await (const [file] of messages) {
    if (file === null) break;
    const before = process.cpuUsage();
    await all.test(file, async (t) => {
      fileRoot.t = t;
      await import(pathToFileURL(file).href);
    });
    const { user, system } = process.cpuUsage(before);
    const { pass, skip } = fileRoot.t.assertTotals;
    process.send({ ok: fileRoot.t.passing() && all.passing(), pass, skip, cpuMs: (user + system) / 1000 });
  }
});
clearInterval(keepAlive);
if (process.connected) process.disconnect();
