/** Keeps a long poll open to control, so that a new gate, a revoked key or a suspension takes effect within a second. */
import { setTimeout } from 'node:timers/promises';
import type { Changes } from '../../protocol/messages.js';
import type { ControlClient } from './client.js';
import type { TurnCache } from './turn-cache.js';

const RETRY_MS = 500;

/** Never rejects, and ends with `signal`. While the cache has nothing that it could use, it leaves control alone. */
export async function listenForChanges(
  control: Pick<ControlClient, 'changes'>,
  turns: TurnCache,
  onSuspended: (agents: string[]) => void,
  signal: AbortSignal,
): Promise<void> {
  let last: Changes | undefined;
  while (!signal.aborted) {
    await turns.whenInUse();
    try {
      const next = await control.changes(last?.cursor ?? null, signal);
      if (last) turns.expire(changedAgents(last, next));
      else turns.expireAll();
      onSuspended(next.suspended);
      last = next;
    } catch {
      // The cache refreshes by itself too, and the requests that it then refuses say why.
      await setTimeout(RETRY_MS * (0.5 + Math.random()), undefined, { ref: false });
    }
  }
}

function changedAgents({ revisions: before }: Changes, { revisions: after }: Changes): string[] {
  return Object.keys({ ...before, ...after }).filter((agent) => before[agent] !== after[agent]);
}
