import { eventually } from './waiting.js';

/** Every line of an agent's activity. */
export async function activityOf({ admin }, agentId = 'billing') {
  const lines = [];
  for (let cursor; cursor !== null;) {
    const page = await admin.get(`/v1/activity?agent_id=${agentId}&limit=500${cursor ? `&cursor=${cursor}` : ''}`);
    lines.push(...page.items);
    cursor = page.next;
  }
  return lines;
}

export const totalOf = (lines) => lines.reduce((sum, { count }) => sum + count, 0);

/** Waits until a proxy has reported this many of the agent's requests, and gives the lines. */
export const whenCounted = (w, total, agentId) =>
  eventually(`${total} requests are counted`, async () => {
    const lines = await activityOf(w, agentId);
    return totalOf(lines) >= total && lines;
  });

/** A line as a proxy reports it: by default, one ungated write by `billing`. */
export const reported = (w, more) => ({
  workspace: w.name,
  agent_id: 'billing',
  kind: 'ungated_write',
  host: 'api.example.com',
  method: 'POST',
  path: '/notes',
  decision: 'ungated',
  code: '',
  count: 1,
  age_ms: 0,
  ...more,
});

/** A different word for each number, so that a path made from it has no id to replace. */
export const wordFor = (number) => String(number).replace(/\d/g, (digit) => `${'bdfgklmnpr'[digit]}o`);
