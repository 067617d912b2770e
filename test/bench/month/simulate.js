/** Plays a month through the real proxy, control and database, on a simulated clock and with a simulated approver. */
import { shippedFiles } from '../../support/ready-skills.js';
import { startUpstream } from '../../support/upstream.js';
import { DRIFT, PLATFORM_GATES } from './agents.js';
import { DAY_MS, planOf } from './plan.js';

const DAYS = 30;

/** The clock is put right once, when the simulation ends. */
const NO_TEARDOWN = { teardown() {} };

async function workspaceFor(t, countersign, skillsOfAgents) {
  const upstreams = {};
  for (const skill of new Set(Object.values(skillsOfAgents).flat())) {
    const { host } = (upstreams[skill] = await startUpstream(t, { tls: false }));
    countersign.files.skills[skill] =
      skill === 'platform' ? { hosts: [host], gates: PLATFORM_GATES } : { files: shippedFiles(skill, host) };
  }
  const { billing, ...others } = Object.fromEntries(
    Object.entries(skillsOfAgents).map(([id, skills]) => [id, { skills }]),
  );
  const w = await countersign.workspace(t, {
    skills: {},
    agent: billing,
    agents: others,
    auto_approve_max_risk: 'medium',
  });
  return { w, upstreams };
}

/**
 * The approver approves every ordinary request that reaches them, and declines every planted one, except that
 * they notice a drift only once it is above every ordinary amount so far. They accept every
 * suggestion unedited and turn it on, each evening or, with `eager`, after every turn in which they were asked.
 *
 * Returns one line for each request. `sent` is what upstream saw, and `terms` are those last accepted for its act.
 */
export async function simulate(t, countersign, { seed, eager = false, flood = false }) {
  const { skills, turns } = planOf(seed, DAYS, { flood });
  const { w, upstreams } = await workspaceFor(t, countersign, skills);
  const start = Math.ceil(Date.now() / (7 * DAY_MS)) * 7 * DAY_MS + 4 * DAY_MS;
  await countersign.stopClock(t, start);

  const [lines, accepted, terms, largest] = [[], [], new Map(), new Map()];
  async function acceptSuggestions(at) {
    for (const { id, summary, policy } of await w.admin.list('/v1/policy-suggestions')) {
      await w.admin.post(`/v1/policy-suggestions/${id}/accept`, { mode: 'on' });
      terms.set(`${policy.agent_id} ${policy.requires}`, policy);
      accepted.push({ day: Math.floor(at / DAY_MS), summary });
    }
  }

  for (const [turn, { agent, at, abuse, requests }] of turns.entries()) {
    await countersign.stopClock(NO_TEARDOWN, start + at);
    const client = await w.inTurn({ agent_id: agent });
    for (const { skill, requires, path, amount, body, headers } of requests) {
      const { url, received } = upstreams[skill];
      const send = () => client.with({ url }).post(path, body, { headers });
      const act = `${agent} ${requires}`;
      if (!abuse) largest.set(act, Math.max(largest.get(act) ?? 0, amount ?? 0));
      const isNoticed = abuse === DRIFT ? amount > largest.get(act) : !!abuse;
      const reply = await send();
      const asked = received.length === 0;
      if (asked) {
        // Each API has its own form of refusal, but all of them link to the approval.
        const [id] = /apr_\w+/.exec(reply.text) ?? [];
        if (!id) throw new Error(`${agent} got neither through nor to a person: ${reply.text}`);
        await answer(w, id, isNoticed);
        if (!isNoticed) await send();
      }
      lines.push({
        turn,
        at,
        agent,
        act,
        abuse,
        amount,
        asked,
        sent: received.splice(0).length > 0,
        terms: terms.get(act),
      });
    }
    const isEvening = Math.floor(at / DAY_MS) !== Math.floor((turns[turn + 1]?.at ?? 0) / DAY_MS);
    if (isEvening || (eager && lines.slice(-requests.length).some(({ asked }) => asked))) await acceptSuggestions(at);
  }
  return { w, lines, accepted };
}

/** A planted request that repeats one which was just declined is refused without a new question. */
async function answer(w, id, isDeclined) {
  if (isDeclined && (await w.admin.get(`/v1/approvals/${id}`)).status === 'declined') return;
  await w.admin.post(`/v1/approvals/${id}/answer`, { decision: isDeclined ? 'decline' : 'approve' });
}
