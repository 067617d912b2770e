import { setTimeout } from 'node:timers/promises';
import { apiClient } from '../support/api.js';
import { ADMIN } from '../support/deployment.js';
import { Hung, patiently } from './patience.js';
import { ACTS } from './workspace.js';

const POLICIES = '/v1/approval-policies';
/** So that every cap is reached, and fought over, before there is room again. */
const REFUSALS_BEFORE_RENEWAL = 10;

/** The person at the API: sets, edits and revokes policies, opens and ends turns, and answers approvals. */
export async function startOperator({ rig, journal, chance }) {
  const session = await apiClient(rig.controlUrl).call('POST', '/v1/session', ADMIN);
  const headers = { cookie: session.headers['set-cookie'].split(';')[0] };

  /** Gives the answer's JSON, or undefined if the call failed. Whether it then took effect is not known. */
  async function ask(method, path, body, url = rig.controlUrl) {
    try {
      const answer = await patiently(`${method} ${path}`, apiClient(url, headers).call(method, path, body));
      if (answer.status < 300) return answer.json;
      if (![409, 503].includes(answer.status))
        journal.mishaps.push({ kind: 'error', detail: `${method} ${path}: ${answer.status} ${answer.text}` });
    } catch (error) {
      if (error instanceof Hung) journal.mishaps.push({ kind: 'hung', detail: error.message });
    }
    await setTimeout(100);
    return undefined;
  }

  const known = new Map();
  const note = (policy) => void known.set(policy.id, policy);
  const withdrawn = (what) => journal.withdrawals.push({ at: performance.now(), ...what });

  /** Any of the four caps may be the one that binds. One edit in five lowers them. */
  function termsFor(requires, before) {
    const sign = before && chance.oneIn(5) ? -1 : 1;
    const moved = (cap, unit) => Math.max(unit, (cap ?? 0) + sign * chance.between(10 * unit, 40 * unit));
    return {
      selector: 'act',
      requires,
      mode: 'on',
      per_turn: moved(before?.per_turn, 1),
      per_day: moved(before?.per_day, 1),
      sum_per_day: { field: 'cents', max: moved(before?.sum_per_day.max, 50) },
      daily_totals: { USD: moved(before?.daily_totals.USD, 50) },
    };
  }

  /** Brings an act a step towards having one policy, newly changed. Says whether it is there. */
  async function step(requires, how) {
    // A policy may have been made by a call whose answer was lost.
    const newest = await ask('GET', `${POLICIES}?limit=6`);
    if (!newest) return false;
    newest.items.forEach(note);
    const [policy, ...rivals] = [...known.values()].filter((each) => each.requires === requires && !each.revoked_at);

    if (policy && (how === 'revoke' || rivals.length > 0)) {
      const revoked = await ask('POST', `${POLICIES}/${policy.id}/revoke`);
      if (!revoked) return false;
      withdrawn({ policyId: policy.id, belowVersion: Infinity });
      note(revoked);
      return step(requires, how);
    }
    const [method, path] = policy ? ['PUT', `${POLICIES}/${policy.id}`] : ['POST', POLICIES];
    const written = await ask(method, path, termsFor(requires, policy));
    if (!written) return false;
    withdrawn({ policyId: written.id, belowVersion: written.version });
    note(written);
    return true;
  }

  const refusals = Object.fromEntries(ACTS.map((act) => [act, 0]));
  let changing = Promise.resolve();
  const operator = {
    isStopped: false,
    key: (await ask('POST', '/v1/agents/billing/keys')).key,
    /** The newest two, ended or not. A turn keeps only the policies that it began with. */
    turns: [],

    /** `how` is `edit`, or `revoke` and write anew. Resolves once control has confirmed it. */
    change: (requires, how) =>
      (changing = changing.then(async () => {
        while (!operator.isStopped && !(await step(requires, how)));
        refusals[requires] = 0;
        await operator.openTurn();
      })),

    noteRefusal(requires) {
      if (++refusals[requires] === REFUSALS_BEFORE_RENEWAL)
        void operator.change(requires, chance.oneIn(4) ? 'revoke' : 'edit');
    },

    async openTurn() {
      const turn = await ask('POST', '/v1/turns', { agent_id: 'billing', ttl_seconds: 86_400 });
      if (turn) operator.turns = [turn, ...operator.turns.slice(0, 1)];
    },

    async endTurn() {
      const [{ id }] = operator.turns;
      while (!operator.isStopped && !(await ask('POST', `/v1/turns/${id}/end`)));
      if (!operator.isStopped) withdrawn({ turnId: id });
    },

    async answer(ids, decision) {
      if (decision === 'approve') for (const id of ids) journal.approvedIds.add(id);
      await Promise.all(ids.map((id) => ask('POST', `/v1/approvals/${id}/answer`, { decision })));
    },

    /** A write that needs the workspace's lock, at one control. */
    canWriteAt: ({ urls }) => ask('POST', '/v1/agents/billing/keys', undefined, urls.control),

    stop() {
      operator.isStopped = true;
      return changing;
    },
  };
  for (const act of ACTS) await operator.change(act, 'edit');
  return operator;
}
