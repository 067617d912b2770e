/** The child process that resolver.ts uses for DNS look-ups that would otherwise have to wait. */
import { lookup } from 'node:dns/promises';
import type { Resolved } from './resolver.js';

const answer = (resolved: Resolved): boolean => process.send!(resolved);

process.on('message', ({ id, name }: { id: number; name: string }) => {
  lookup(name, { all: true }).then(
    (addresses) => answer({ id, addresses }),
    ({ code }: NodeJS.ErrnoException) => answer({ id, code }),
  );
});
// A normal exit would wait for the look-ups in progress.
process.on('disconnect', () => process.kill(process.pid, 'SIGKILL'));
answer({ id: 0, addresses: [] });
