/** One generated workspace, kept twice: in Countersign, through its API, and in the model's world. */
import { isDeepStrictEqual } from 'node:util';
import { startUpstream } from '../support/upstream.js';
import { AGENTS, RISKS } from './cases.js';
import { covers, ISO_UNITS, selects } from './model.js';

const isSame = ({ terms }, other) =>
  isDeepStrictEqual({ ...terms, mode: null, expires_at: null }, { ...other, mode: null, expires_at: null });

const POLICIES = '/v1/approval-policies';

/** `fixed` replaces those terms in every policy that is written. */
export async function startStory(t, countersign, cases, fixed = {}) {
  const { chance, pick } = cases;
  const skills = {
    payments: { gates: { first: cases.gate('/first'), second: cases.gate('/second') } },
    // Where this shares a path with the other skill, a request needs a yes at both gates.
    wallet: { gates: { third: cases.gate(pick(['/first', '/third'])) } },
  };
  if (chance(0.4)) skills.wallet.gates.fourth = { ...cases.gate('/fourth'), auto: 'never' };
  const upstream = await startUpstream(t, { tls: false });
  const w = await countersign.workspace(t, { skills, upstream, agents: { [AGENTS[1]]: {} } });

  const gatesNow = () =>
    Object.entries(skills).flatMap(([skill, { gates }]) =>
      Object.entries(gates).map(([name, gate]) => ({
        ...gate,
        name,
        skill_id: w.skillIds[skill],
        key: name + JSON.stringify(gate),
      })),
    );
  const world = { now: Date.now(), ceiling: 'high', gates: gatesNow(), bands: {}, policies: [], past: [] };
  await countersign.stopClock(t, world.now);
  const colleague = chance(0.5) ? await w.person('admin') : undefined;
  let colleagueRole = colleague && 'admin';

  const standing = () => world.policies.filter(({ revoked }) => !revoked);
  const anInclusion = () => pick(standing().filter(({ effect }) => effect !== 'exclude'));
  const covered = (policy) => world.gates.filter((gate) => covers(world, policy, gate)).map(({ key }) => key);

  /** A generated policy may test a field that its gates lack, and a band may pass a floor. Neither changes anything. */
  async function attempt(method, path, json, author = w.admin) {
    const answer = await author.call(method, path, json);
    if (answer.status < 300) return answer.json;
    if (!/A policy can (check|compare)|can be at most|limit/.test(answer.text)) throw new Error(answer.text);
    return undefined;
  }

  async function write(wanted, policy) {
    const terms = wanted.effect === 'exclude' ? wanted : { ...wanted, ...fixed };
    const author = colleagueRole === 'admin' && !colleague.isSignedOut && chance(0.5) ? colleague : w.admin;
    const saved = await attempt(policy ? 'PUT' : 'POST', policy ? `${POLICIES}/${policy.id}` : POLICIES, terms, author);
    if (!saved) return undefined;
    if (!policy) {
      policy = { id: saved.id, version: 0, conditions: [], accepted: [], versions: [], placed: [], held: [] };
      world.policies.push(policy);
    }
    const known = policy.versions.flatMap(covered);
    const isStop =
      policy.terms && terms.mode === 'trial' && (policy.mode === 'on' || !policy.lapsed) && isSame(policy, terms);
    Object.assign(policy, terms, { terms, expires: Date.parse(terms.expires_at) });
    if (!isStop) Object.assign(policy, { author: author.id, lapsed: false });
    policy.version += 1;
    policy.versions.push({ conditions: [], ...terms });
    if (terms.mode !== 'trial' || policy.placed.length > 0) policy.placed.push(terms);
    policy.accepted.push(...covered(policy).filter((key) => !known.includes(key)));
    return policy;
  }

  async function setRole(role) {
    if (!colleague || role === colleagueRole) return;
    const { id, email } = colleague;
    if (!role) await w.admin.delete(`/v1/people/${id}`);
    else if (colleagueRole) await w.admin.put(`/v1/people/${id}`, { role_ids: [role] });
    else await w.admin.post('/v1/people', { email, name: 'Back again', role_ids: [role] });
    // Once removed, they have no session to write with, whatever role they come back to.
    if (!role) colleague.isSignedOut = true;
    colleagueRole = role;
    for (const policy of world.policies) policy.lapsed ||= policy.author === id && role !== 'admin';
  }

  /** Each makes at most one change, on both sides. One that writes a policy gives it. */
  const changes = {
    add: () => write(cases.policy(pick(world.gates), world.now)),
    exclude: () => write({ ...cases.selector(world.past.at(-1)?.gate ?? pick(world.gates)), effect: 'exclude' }),
    /** As specific as one that stands, so that the two tie unless their accounts keep them apart. */
    async rival(policy = anInclusion()) {
      const conditions = [{ field: 'account', op: '=', value: pick(['a', 'b', 'c']) }];
      return policy && write({ ...policy.terms, conditions, ...cases.limits(pick(world.gates), world.now) });
    },
    /** The same as one that stands but for its agent, so that only the agent can choose between them. */
    async twin(policy = anInclusion()) {
      return policy?.expires > world.now && write({ ...policy.terms, agent_id: policy.agent_id ? null : pick(AGENTS) });
    },
    async edit(policy = anInclusion()) {
      if (!policy) return undefined;
      const near = pick(world.gates.filter((gate) => covers(world, policy, gate))) ?? pick(world.gates);
      const conditions = chance(0.3) ? cases.conditions(near) : policy.conditions;
      return write({ ...policy.terms, conditions, ...cases.limits(near, world.now) }, policy);
    },
    trial: () => write({ ...cases.policy(pick(world.gates), world.now), mode: 'trial' }),
    move: (policy = anInclusion()) =>
      policy?.expires > world.now && write({ ...policy.terms, agent_id: pick([null, ...AGENTS]) }, policy),
    stop: (policy = anInclusion()) => policy?.expires > world.now && write({ ...policy.terms, mode: 'trial' }, policy),
    start: (policy = standing().find(({ mode }) => mode === 'trial')) =>
      policy?.expires > world.now && write({ ...policy.terms, mode: 'on' }, policy),
    /** The one line, in trial, at a figure above every band. */
    async line({ requires, amount } = pick(world.gates)) {
      const limit = { currency: amount?.currency, under: 65 };
      const line = { requires, currency: limit.currency, low: limit.under, daily_total: 1000 };
      const { status, json } = await w.admin.call('POST', `${POLICIES}/one-line`, line);
      if (status === 201 && chance(0.5)) await w.revoke(json);
    },
    async route() {
      await w.admin.put('/v1/approval-routes/high', { role_ids: pick([[], ['admin'], ['approver']]) });
    },
    people: () =>
      setRole(pick(colleagueRole === 'admin' ? ['auditor', 'approver', null] : ['admin', 'admin', 'auditor'])),
    async revoke(policy = standing().find(({ effect }) => effect === 'exclude') ?? pick(standing())) {
      if (policy) policy.revoked = Boolean(await w.revoke(policy));
      return policy;
    },
    async accept(policy = anInclusion()) {
      if (!policy) return undefined;
      await w.admin.post(`${POLICIES}/${policy.id}/accept`, {});
      policy.accepted.push(...covered(policy));
      return policy;
    },
    async ceiling() {
      world.ceiling = world.ceiling === 'high' ? pick(['none', ...RISKS, ...RISKS]) : 'high';
      await w.admin.put('/v1/settings', { auto_approve_max_risk: world.ceiling });
    },
    async bands({ name, skill_id, requires, matches, risk, amount } = pick(world.gates)) {
      const currency = amount?.currency ?? pick(Object.keys(ISO_UNITS));
      const isOwn = amount && chance(0.4);
      const bands = cases.bands(isOwn ? risk : 'high');
      const of = isOwn ? { skill_id, requires, matches } : { currency };
      if (await attempt('PUT', '/v1/approval-bands', { ...of, bands })) world.bands[isOwn ? name : currency] = bands;
    },
    /** A gate's new floor may lie below a band that the workspace has already set. */
    async publish(name = pick(['first', 'second'])) {
      const { bands: _, ...gate } = skills.payments.gates[name];
      const lowered = gate.amount && { bands: undefined, floor: pick([{ high: 20 }, { medium: 12 }]) };
      skills.payments.gates[name] = { ...gate, ...lowered, free: [...gate.free, `memo${gate.free.length}`] };
      await countersign.reload();
      world.gates = gatesNow();
    },
  };

  async function change(name) {
    const policy = await changes[name]();
    for (const { placed, held } of world.policies) {
      const byRisk = placed.filter(({ selector }) => selector === 'risk');
      held.push(
        ...world.gates.filter((gate) => byRisk.some((each) => selects(world, each, gate))).map(({ key }) => key),
      );
    }
    return policy || undefined;
  }
  return { w, world, change };
}
