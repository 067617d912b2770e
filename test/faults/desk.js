/** The operator's work in one workspace: its policies, turns, keys, approvals and checkpoints. */
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { ADMIN } from '../support/deployment.js';
import { callOf } from './check.js';
import { ACTS, PEOPLE_NEEDED } from './workspace.js';

const POLICIES = '/v1/approval-policies';
/** So that every cap is reached, and fought over, before there is room again. */
const REFUSALS_BEFORE_RENEWAL = 4;

/** Any of the four caps may be the one that binds. One edit in five lowers them. */
function termsFor(requires, before, chance) {
  const sign = before && chance.oneIn(5) ? -1 : 1;
  const moved = (cap, unit) => Math.max(10 * unit, (cap ?? 0) + sign * chance.between(20 * unit, 70 * unit));
  return {
    selector: 'act',
    requires,
    mode: 'on',
    conditions: [
      { field: 'cents', op: '<=', value: chance.between(97, 100) },
      { field: 'payee', op: 'starts_with', value: 'payee ' },
    ],
    per_turn: moved(before?.per_turn, 1),
    per_day: moved(before?.per_day, 1),
    sum_per_day: { field: 'cents', max: moved(before?.sum_per_day.max, 50) },
    daily_totals: { USD: moved(before?.daily_totals.USD, 50) },
  };
}

export async function openDesk(name, { operator, journal, chance, folder }) {
  /** Gives the answer's JSON, or undefined if the call failed. */
  const ask = async (request, options) => (await operator.call(name, request, options)).json;
  /** Asks until control confirms it. */
  async function insist(request) {
    while (!operator.isStopped) {
      const json = await ask(request);
      if (json) return json;
    }
    throw new Stopped();
  }
  const withdrawn = (subject, more) => void journal.withdrawals.push({ at: performance.now(), subject, ...more });

  const known = new Map();
  const note = (policy) => (policy.revoked_at ? known.delete(policy.id) : known.set(policy.id, policy));
  let isInDoubt = false;

  /** Brings an act a step towards having one policy, newly changed. Says whether it is there. */
  async function step(requires, how) {
    // A policy may have been made or revoked by a call whose answer was lost.
    if (isInDoubt) (await insist(['GET', `${POLICIES}?limit=6`])).items.forEach(note);
    const [policy, ...rivals] = [...known.values()].filter((each) => each.requires === requires);
    const revokes = policy && (how === 'revoke' || rivals.length > 0);
    const [method, path] = policy ? ['PUT', `${POLICIES}/${policy.id}`] : ['POST', POLICIES];
    const written = await (revokes
      ? insist(['POST', `${path}/revoke`])
      : ask([method, path, termsFor(requires, policy, chance)]));
    isInDoubt = !written;
    if (!written) return false;
    withdrawn(written.id, { belowVersion: revokes ? Infinity : written.version });
    note(written);
    return !revokes;
  }

  const refusals = Object.fromEntries(ACTS.map((act) => [act, 0]));
  let changing = Promise.resolve();
  const desk = {
    name,
    ask,
    insist,
    withdrawn,
    /** The newest two, ended or not. A turn keeps only the policies that it began with. */
    turns: [],

    /** `how` is `edit`, or `revoke` and write anew. Resolves once control has confirmed it. */
    change: (requires, how) =>
      (changing = changing.then(async () => {
        while (!(await step(requires, how)));
        refusals[requires] = 0;
        await desk.nextTurn();
      })),

    /** Renews each policy that has refused enough of a key's requests. */
    noteReply({ reason, approvals = [] }) {
      if (!/^(over_|no_policy)/.test(reason)) return;
      for (const { requires } of approvals) {
        if (requires in refusals && ++refusals[requires] === REFUSALS_BEFORE_RENEWAL)
          desk.change(requires, chance.oneIn(4) ? 'revoke' : 'edit').catch(unlessStopped);
      }
    },

    async newTurn() {
      const { id, token } = await insist(['POST', '/v1/turns', { agent_id: 'billing', ttl_seconds: 86_400 }]);
      return { id, token, agent: `${name}/billing`, ending: ['POST', `/v1/turns/${id}/end`] };
    },

    async nextTurn() {
      desk.turns = [await desk.newTurn(), ...desk.turns.slice(0, 1)];
    },

    async newKey(agent = 'billing') {
      const keys = `/v1/agents/${agent}/keys`;
      const { id, key } = await insist(['POST', keys]);
      return { id, token: key, agent: `${name}/${agent}`, ending: ['DELETE', `${keys}/${id}`] };
    },

    /** Ends a turn, or revokes a key. */
    end: ({ id, ending }) => insist(ending).then(() => withdrawn(id)),

    read: (id) => ask(['GET', `/v1/approvals/${id}`]),

    /** Reads an approval, unless it is `seen` already, and answers it once. Gives the journal's entry, if it got so far. */
    async answer(id, decision, { seen, at, person = ADMIN } = {}) {
      const approval = seen ?? (await desk.read(id));
      if (!approval) return undefined;
      const [saw, { era }] = [callOf({ path: approval.path, ...approval.bound }), journal];
      const entry = {
        approvalId: id,
        person: person.email,
        decision,
        saw,
        needed: PEOPLE_NEEDED[approval.requires] ?? 1,
      };
      journal.answers.push(entry);
      const { status, json } = await operator.call(name, ['POST', `/v1/approvals/${id}/answer`, { decision }], {
        at,
        person,
      });
      if (json && decision === 'decline') withdrawn(saw, { era });
      return Object.assign(entry, { status, left: json?.status });
    },

    /** Has control seal what waits, and keeps the seal for `verify`. */
    async checkpoint(at) {
      const checkpoint = await ask(['GET', '/v1/seals/latest'], { at });
      if (!checkpoint) return undefined;
      const file = join(folder, `checkpoint-${journal.checkpoints.length}.json`);
      writeFileSync(file, JSON.stringify(checkpoint));
      journal.checkpoints.push(file);
      return checkpoint;
    },

    /** A write that needs the workspace's lock, at one control. */
    canWriteAt: (at) => ask(['POST', '/v1/agents/billing/keys'], { at }),

    settled: () => changing.catch(unlessStopped),
  };
  await insist(['PUT', '/v1/approval-routes/high', { role_ids: [], approvers: 2 }]);
  desk.key = await desk.newKey();
  for (const act of ACTS) await desk.change(act, 'edit');
  return desk;
}

/** The run is over, so the operator has given up on a call. */
class Stopped extends Error {}

function unlessStopped(error) {
  if (!(error instanceof Stopped)) throw error;
}
