/** One generated workspace, kept twice: in Countersign, through its API, and in the model's world. */
import { startUpstream } from '../support/upstream.js';
import { AGENTS, RISKS } from './cases.js';
import { covers, ISO_UNITS } from './model.js';

const POLICIES = '/v1/approval-policies';

export async function startStory(t, countersign, cases) {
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
  let colleague = chance(0.25) ? await w.person('admin') : undefined;

  const standing = () => world.policies.filter(({ revoked }) => !revoked);
  const anInclusion = () => pick(standing().filter(({ effect }) => effect !== 'exclude'));
  const covered = (policy) => world.gates.filter((gate) => covers(world, policy, gate)).map(({ key }) => key);

  /** A generated policy may test a field that its gates lack, and a band may pass a floor. Neither changes anything. */
  async function attempt(method, path, json, author = w.admin) {
    const answer = await author.call(method, path, json);
    if (answer.status < 300) return answer.json;
    if (!/no gate that this policy covers|past the floor/.test(answer.text)) throw new Error(answer.text);
    return undefined;
  }

  async function write(terms, policy) {
    const author = colleague && chance(0.5) ? colleague : w.admin;
    const saved = await attempt(policy ? 'PUT' : 'POST', policy ? `${POLICIES}/${policy.id}` : POLICIES, terms, author);
    if (!saved) return;
    const waiting = policy ? covered(policy).filter((key) => !policy.accepted.includes(key)) : [];
    if (!policy) world.policies.push((policy = { id: saved.id, version: 0, accepted: [], conditions: [] }));
    Object.assign(policy, terms, { terms, expires: Date.parse(terms.expires_at), author: author.id, lapsed: false });
    policy.version += 1;
    policy.wasOn ||= terms.mode === 'on';
    policy.accepted.push(...covered(policy).filter((key) => !waiting.includes(key)));
  }

  /** Each makes at most one change, on both sides. */
  const changes = {
    add: () => write(cases.policy(pick(world.gates), world.now)),
    exclude: () => write({ ...cases.selector(world.past.at(-1)?.gate ?? pick(world.gates)), effect: 'exclude' }),
    /** As specific as one that stands, so that the two tie unless their accounts keep them apart. */
    async rival(policy = anInclusion()) {
      const conditions = [{ field: 'account', op: '=', value: pick(['a', 'b', 'c']) }];
      if (policy) await write({ ...policy.terms, conditions, ...cases.limits(pick(world.gates), world.now) });
    },
    /** The same as one that stands but for its agent, so that only the agent can choose between them. */
    async twin(policy = anInclusion()) {
      if (policy?.expires > world.now)
        await write({ ...policy.terms, agent_id: policy.agent_id ? null : pick(AGENTS) });
    },
    async edit(policy = anInclusion()) {
      if (!policy) return;
      const near = pick(world.gates.filter((gate) => covers(world, policy, gate))) ?? pick(world.gates);
      const conditions = chance(0.3) ? cases.conditions(near) : policy.conditions;
      await write({ ...policy.terms, conditions, ...cases.limits(near, world.now) }, policy);
    },
    async revoke(policy = standing().find(({ effect }) => effect === 'exclude') ?? pick(standing())) {
      if (policy) policy.revoked = Boolean(await w.revoke(policy));
    },
    async accept(policy = anInclusion()) {
      if (!policy) return;
      await w.admin.post(`${POLICIES}/${policy.id}/accept`, {});
      policy.accepted.push(...covered(policy));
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
    async leave() {
      if (!colleague) return;
      await w.admin.delete(`/v1/people/${colleague.id}`);
      for (const policy of world.policies) policy.lapsed ||= policy.author === colleague.id;
      colleague = undefined;
    },
  };
  return { w, world, changes };
}
