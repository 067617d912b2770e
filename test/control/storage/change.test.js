import fc from 'fast-check';
import t from 'tap';
import { loadCatalog } from '#src/control/storage/catalog.js';
import { committedGates, seal } from '#src/engine/manifest/manifest.js';
import { resolveManifest } from '#src/engine/manifest/resolve.js';
import { onEachStore } from '../../support/countersign.js';
import { SAMPLE } from '../../support/rules.js';
import { SEED } from '../../support/seeded.js';
import { CHARGE, GATES } from '../../support/skills.js';

const STEPS = 70;
const POLICIES = '/v1/approval-policies';
const AGENTS = ['billing', 'support', 'sales', 'own'];

/** What is stored for each agent, and what the ledger would honour for it. */
function stored(sql, workspace) {
  return sql.query(
    `select agent_id, root, manifest_text(root) as text, revision,
       array(select hash from commitments c where c.workspace = m.workspace and hash = any (t.commitments)
             order by hash collate "C") as hashes
     from current_manifests m join manifest_tails t on t.id = m.tail where workspace = $1 order by agent_id collate "C"`,
    [workspace],
  );
}

async function resolvedInFull(sql, workspace) {
  const catalog = await loadCatalog(sql, workspace);
  return catalog.agents.map((agent) => {
    const manifest = resolveManifest(agent, catalog);
    const hashes = committedGates(manifest).flatMap(({ coverage }) => coverage.live.map(({ hash }) => hash));
    return { agent_id: agent.id, ...seal(manifest), hashes: hashes.toSorted((a, b) => (a < b ? -1 : 1)) };
  });
}

/** Each kind of write that can alter a manifest. The API may refuse one, which must leave things in order too. */
function writesTo(countersign, w, colleague, pick) {
  const skill = w.skillIds.payments;
  const policies = [];
  const reloadAfter = (edit) => () => (edit(), countersign.reload());
  const terms = () => ({
    ...pick([
      { selector: 'risk', requires: null, skill_id: null, matches: null, max_risk: pick(['low', 'high']) },
      { selector: 'act', requires: pick(['charge', 'payout']), skill_id: null, matches: null },
      { selector: 'operation', requires: 'charge', skill_id: skill, matches: CHARGE.matches },
    ]),
    agent_id: pick([null, ...AGENTS]),
  });
  const inclusion = () => ({ ...terms(), per_turn: 5, per_day: pick([10, 20]), mode: pick(['on', 'on', 'trial']) });
  const create = async (author, body) => {
    const { status, json } = await author.call('POST', POLICIES, body);
    if (status === 201) policies.push(json.id);
  };
  const onePolicy = () => `${POLICIES}/${pick(policies) ?? 'none'}`;
  const ownAgent = () => ({ skills: pick([[skill], []]), hosts: [pick(['a.example.com', 'b.example.com'])] });

  return {
    policy: () => create(w.admin, inclusion()),
    "a colleague's policy": () => create(colleague, inclusion()),
    exclusion: () => create(w.admin, { ...terms(), agent_id: pick(AGENTS), effect: 'exclude' }),
    edit: () => w.admin.call('PUT', onePolicy(), inclusion()),
    revoke: () => w.admin.call('POST', `${onePolicy()}/revoke`),
    'expire or accept': () => w.admin.call('POST', `${onePolicy()}/${pick(['expire', 'accept'])}`, {}),
    role: () => w.admin.put(`/v1/people/${colleague.id}`, { role_ids: [pick(['admin', 'auditor'])] }),
    ceiling: () => w.admin.put('/v1/settings', { auto_approve_max_risk: pick([null, 'low', 'medium']) }),
    bands: () => w.admin.put('/v1/approval-bands', { currency: 'GBP', bands: pick([{ low: 100 }, { medium: 900 }]) }),
    rules: () => w.admin.call('POST', '/v1/rule-bundles', { ...SAMPLE, version: pick(['1', '2', '3']) }),
    "the workspace's own agent": () =>
      pick([
        () => w.admin.call('POST', '/v1/agents', { id: 'own', ...ownAgent() }),
        () => w.admin.call('PUT', '/v1/agents/own', ownAgent()),
        () => w.admin.call('DELETE', '/v1/agents/own'),
      ])(),
    "the file's gates": reloadAfter(() => {
      countersign.files.skills[skill].gates = { ...GATES, charge: { ...CHARGE, free: [pick(['note', 'memo'])] } };
    }),
    "the file's agents": reloadAfter(() => {
      if (pick([true, false])) delete w.settings.agents.sales;
      else w.settings.agents.sales = ownAgent();
    }),
    "the file's defaults": reloadAfter(() => (countersign.files.settings.approve_new_hosts = pick([true, false]))),
    'nothing in the file': reloadAfter(() => {}),
  };
}

await onEachStore(t, async (t, countersign) => {
  const { sql } = countersign;

  await t.test(`after each of a run of writes, what is stored equals a full resolve (SEED=${SEED})`, async (t) => {
    const w = await countersign.workspace(t, { agents: { support: {}, sales: {} } });
    const numbers = fc.sample(fc.noBias(fc.nat()), { seed: SEED, numRuns: STEPS * 10 });
    const pick = (choices) => choices[numbers.pop() % choices.length];
    const writes = Object.entries(writesTo(countersign, w, await w.person('admin'), pick));

    let before = await stored(sql, w.name);
    const seen = new Set();
    for (let step = 0; step < STEPS; step++) {
      const [name, write] = writes[step] ?? pick(writes);
      await write();
      const after = await stored(sql, w.name);
      const expected = (await resolvedInFull(sql, w.name)).map((each) => {
        const earlier = before.find(({ agent_id }) => agent_id === each.agent_id);
        return { ...each, isRevised: earlier?.root !== each.root };
      });
      const found = after.map(({ revision, ...rest }) => ({
        ...rest,
        isRevised: !before.some((each) => each.revision === revision),
      }));
      if (!t.strictSame(found, expected, `step ${step}: ${name}`)) break;
      const standing = new Set(after.flatMap(({ hashes }) => hashes));
      t.equal((await sql.query('select from commitments where workspace = $1', [w.name])).length, standing.size);
      for (const hash of standing) seen.add(hash);
      before = after;
    }
    t.ok(seen.size > 1, 'the run made commitments');
  });

  await t.test("a write touches no other agent's row, and a reload no other workspace", async (t) => {
    const [w, other] = [await countersign.workspace(t, { agents: { support: {} } }), await countersign.workspace(t)];
    const versionOf = async (table, where, ...values) =>
      sql.query(`select xmin::text, xmax::text from ${table} where ${where}`, values);
    const untouched = async () => [
      await versionOf('current_manifests', `workspace = $1 and agent_id = 'support'`, w.name),
      await versionOf('workspaces', 'name = $1', other.name),
    ];
    const before = await untouched();
    await w.policy({ agent_id: 'billing' });
    w.settings.agents.billing.hosts = ['new.example.com'];
    await countersign.reload();
    t.strictSame(await untouched(), before);
  });

  await t.test('the ledger honours a commitment only for the agents that still have it', async (t) => {
    const w = await countersign.workspace(t, { agents: { support: {} } });
    await w.policy();
    await Promise.all(['billing', 'support'].map((agent_id) => w.inTurn({ agent_id })));
    const honoured = async () =>
      (
        await sql.query(
          `select t.agent_id from turns t join commitments c using (workspace),
             commitment_for(t, to_jsonb(c) || jsonb_build_object('commitment', c.hash), clock())
           where t.workspace = $1 order by 1`,
          [w.name],
        )
      ).map(({ agent_id }) => agent_id);
    t.strictSame(await honoured(), ['billing', 'support']);
    await w.policy({ agent_id: 'support', effect: 'exclude' });
    t.strictSame(await honoured(), ['billing']);
  });
});
