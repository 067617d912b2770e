/** The process in which resolver.ts looks up the names that would otherwise wait. */
import { lookup } from 'node:dns/promises';
import type { Resolved } from './resolver.js';

const answer = (resolved: Resolved): boolean => process.send!(resolved);

process.on('message', ({ id, name }: { id: number; name: string }) => {
  lookup(name, { all: true }).then(
    (addresses) => answer({ id, addresses }),
    ({ code }: NodeJS.ErrnoException) => answer({ id, code }),
  );
});
// An ordinary exit would wait for the look-ups that are under way.
process.on('disconnect', () => process.kill(process.pid, 'SIGKILL'));
answer({ id: 0, addresses: [] });
