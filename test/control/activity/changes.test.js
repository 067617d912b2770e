import { mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import t from 'tap';
import { parse, stringify } from 'yaml';
import { PROXY_ROUTES } from '#src/protocol/messages.js';
import { activityOf, reported } from '../../support/activity.js';
import { QUICK_STORE, startCountersign } from '../../support/countersign.js';
import { runCommand } from '../../support/processes.js';
import { asProxy, PROXY_KEY } from '../../support/protocol.js';
import { startUpstream } from '../../support/upstream.js';

const countersign = await startCountersign(t, { store: QUICK_STORE, variables: { COUNTERSIGN_PROXY_KEY: PROXY_KEY } });
const [GATE, ALLOW] = ['/v1/activity/gate', '/v1/activity/allow-host'];
const CHARGE = { account: 'a', pence: 100 };

const planOf = (w, route, wanted) => w.admin.get(`${route}?${new URLSearchParams(wanted)}`);
const sentences = async (w) => (await w.admin.list('/v1/audit-log')).map(({ sentence }) => sentence).join('\n');
const outcomeOf = async (reply) => (await reply).code ?? 'sent';

/** A workspace with an agent of its own, named `own`. `settings` gets the workspace. */
async function withOwnAgent(t, settings, options = { skills: {} }) {
  const w = await countersign.workspace(t, options);
  await w.admin.post('/v1/agents', { id: 'own', ...settings(w) });
  const wanted = { agent_id: 'own', host: w.upstream.host };
  return { w, agent: await w.withKey('own'), wanted, notes: { ...wanted, method: 'POST', path: '/notes/{id}' } };
}
const byName = ({ upstream }) => ({ hosts: [upstream.host] });

/** Does what the page says with a plan's text, has `countersign check` judge the files, and puts them into effect. */
async function paste(t, w, { paste: parts }) {
  const { files } = countersign;
  const settings = parse(readFileSync(files.file, 'utf8'));
  for (const { file, key, content: text } of parts) {
    if (key) {
      t.equal(key, `workspaces.${w.name}.agents.billing.${text.split(':')[0]}`);
      for (const each of [settings.workspaces[w.name], w.settings]) Object.assign(each.agents.billing, parse(text));
      continue;
    }
    mkdirSync(dirname(join(files.folder, 'skills', file)), { recursive: true });
    writeFileSync(join(files.folder, 'skills', file), text, { flag: 'wx' });
    const [skill, name] = file.split('/');
    (files.skills[skill] ??= { files: {} }).files[name] = text;
    t.teardown(() => delete files.skills[skill]);
  }
  writeFileSync(files.file, stringify(settings));
  const checked = await runCommand(t, ['check', '--config', files.file]);
  t.equal(checked.code, 0, `countersign check passes ${checked.stderr}`);
  await countersign.reload();
}

await t.test('an allowed host is reached by the next request, and the audit log says who allowed it', async (t) => {
  const { w, agent, wanted } = await withOwnAgent(t, () => ({ hosts: ['kept.example.com'], wait_for_approval: '5s' }));
  t.equal(await outcomeOf(agent.get('/balance')), 'host_not_allowed');
  const plan = await planOf(w, ALLOW, wanted);
  t.match(plan, { paste: null, effects: { 2: /^Writes will be sent with no approval/ } });
  t.equal(await outcomeOf(agent.get('/balance')), 'host_not_allowed', 'a plan changes nothing');

  const saved = await w.admin.post(ALLOW, { ...wanted, version: plan.version });
  t.match(saved, { hosts: ['kept.example.com', w.upstream.host], wait_for_approval: 5, version: 2 });
  t.equal(await outcomeOf(agent.get('/balance')), 'sent');
  t.match(await sentences(w), /Admin saved the agent own, .*localhost/);
  t.equal((await w.admin.call('POST', ALLOW, wanted)).status, 409);
});

await t.test("the operator's gates follow an allowed host, and the plan says so", async (t) => {
  const { w, agent, wanted } = await withOwnAgent(t, () => ({}), { skills: { payments: { unlisted: 'ask' } } });
  t.match((await planOf(w, ALLOW, wanted)).effects[2], "Writes will each need a person's approval");
  await w.admin.post(ALLOW, wanted);
  t.equal(await outcomeOf(agent.post('/charges', CHARGE)), 'approval_required');
  t.strictSame(w.sent(), []);
});

await t.test('a gate holds the next request until a person approves it, and by default closes the host', async (t) => {
  const { w, agent, notes } = await withOwnAgent(t, byName);
  const inTurn = await w.inTurn({ agent_id: 'own' });
  for (const each of [agent, inTurn]) t.equal(await outcomeOf(each.post('/notes/1', 'before')), 'sent');
  const plan = await planOf(w, GATE, notes);
  t.match(plan, { others: 'ask', paste: null });
  t.match(plan.effects.join(' '), "other writes to this host will need a person's approval too");

  await w.admin.post(GATE, { ...notes, version: plan.version });
  t.equal(await outcomeOf(inTurn.post('/notes/3', 'after')), 'approval_required', 'a running turn has the gate');
  const held = await agent.post('/notes/2', 'text=after');
  t.match(await w.approvalOf(held), { requires: 'post_notes' });
  t.equal(await outcomeOf(agent.post('/other', 'other')), 'approval_required');
  t.equal(await outcomeOf(agent.post('/notes/2?a=1', 'text=after')), 'request_ambiguous');
  t.strictSame(w.sent(), ['before', 'before']);
  await w.approve(held);
  t.equal(await outcomeOf(agent.post('/notes/2', 'text=after')), 'sent');
  t.equal(await outcomeOf(agent.get('/notes/2')), 'sent');
  t.match(await sentences(w), /Admin saved the agent own.*\nAdmin saved a new version of the skill own-localhost-\d+/);

  const { skills, gates } = await w.admin.post(GATE, { ...notes, path: '/notes' });
  t.equal(skills.length, 1, 'a second gate joins the same skill');
  t.strictSame(
    gates.map(({ requires }) => requires).toSorted((a, b) => a.localeCompare(b)),
    ['post_notes', 'post_notes-2'],
  );
});

await t.test("the host's other writes can be left to pass, and no other agent is touched", async (t) => {
  const { w, agent, notes } = await withOwnAgent(t, byName);
  await w.admin.post('/v1/agents', { id: 'second', ...byName(w) });
  const { version } = await planOf(w, GATE, notes);
  t.equal(
    (await w.admin.call('POST', GATE, { ...notes, others: 'allow', version })).status,
    409,
    'only the plan that was read is saved',
  );
  await w.admin.post(GATE, { ...notes, others: 'allow' });
  t.equal(await outcomeOf(agent.post('/notes/1', 'held')), 'approval_required');
  await agent.post('/other', 'other');
  await (await w.withKey('second')).post('/notes/1', 'second');
  t.strictSame(w.sent(), ['other', 'second']);
});

await t.test("beside another skill, a gate leaves that skill's policies and allowed writes working", async (t) => {
  const skills = { payments: { unlisted: 'ask', allow: ['POST /notes/{note}', 'POST /search'] } };
  const { w, agent, notes } = await withOwnAgent(t, ({ skillIds }) => ({ skills: [skillIds.payments] }), { skills });
  await w.policy();
  t.match(await planOf(w, GATE, notes), { others: null });
  await w.admin.post(GATE, notes);
  t.equal(await outcomeOf(agent.post('/notes/1', {})), 'approval_required');
  t.equal(await outcomeOf(agent.post('/charges', CHARGE)), 'sent');
  t.equal(await outcomeOf(agent.post('/search', {})), 'sent');
  for (const path of ['/charges', '/unlisted'])
    t.equal((await w.admin.call('POST', GATE, { ...notes, path })).status, 409, `${path} needs approval already`);
});

await t.test('a gate never lets an agent do more', async (t) => {
  const { w, agent, notes } = await withOwnAgent(t, ({ upstream }) => ({
    hosts: [upstream.host.replace('localhost', '*'), 'secure.example.com:443'],
  }));
  await w.admin.post(GATE, { ...notes, method: 'GET', others: 'allow' });
  t.equal(await outcomeOf(agent.get('/notes/1')), 'approval_required');
  t.equal(await outcomeOf(agent.post('/other', {})), 'approval_required', 'a wildcard still allows only reading');
  t.strictSame(w.sent(), []);

  const { skills } = await w.admin.post(GATE, { ...notes, host: 'secure.example.com' });
  t.strictSame((await w.admin.get(`/v1/skills/${skills[1]}`)).hosts, ['secure.example.com:443']);
  t.equal((await w.admin.call('POST', GATE, { ...notes, host: 'new.example.com:25' })).status, 409);
});

await t.test('a change needs the authority, one exact host and a valid path', async (t) => {
  const { w, wanted, notes } = await withOwnAgent(t, byName);
  const statusOf = async (route, body, caller = w.admin) => (await caller.call('POST', route, body)).status;
  const approver = await w.person('approver');
  t.equal(await statusOf(GATE, notes, approver), 403);
  t.equal(await statusOf(ALLOW, { ...wanted, host: 'a.example.com' }, approver), 403);
  t.equal(
    await statusOf(ALLOW, { agent_id: 'billing', host: 'a.example.com' }),
    403,
    "the operator's agent is read-only",
  );
  for (const host of ['*', '*.example.com', 'a.example.com, b.example.com', ''])
    t.equal(await statusOf(ALLOW, { ...wanted, host }), 400, host);
  for (const path of ['notes', '/a\nauto: allowed', '/{a}/{a}']) t.equal(await statusOf(GATE, { ...notes, path }), 400);
  t.match(await w.admin.get('/v1/agents/own'), { version: 1 });
});

await t.test('each line offers what can be done today', async (t) => {
  const { w, wanted } = await withOwnAgent(t, byName);
  const refused = { host: 'new.example.com', kind: 'refused', decision: 'refused', code: 'host_not_allowed' };
  const lines = [{}, { method: 'PROPFIND' }, { method: 'WEBSOCKET' }, refused].map((more) =>
    reported(w, { ...wanted, ...more }),
  );
  await asProxy(countersign.control, PROXY_KEY).post(PROXY_ROUTES.activity, { lines });
  const offers = async () => (await activityOf(w, 'own')).toReversed().map(({ today, offer }) => `${today} ${offer}`);
  t.strictSame(await offers(), ['pass gate', 'pass null', 'pass null', 'host_not_allowed allow_host']);
  await w.admin.post(GATE, { ...wanted, method: 'POST', path: '/notes' });
  await w.admin.post(ALLOW, { ...wanted, host: refused.host });
  t.strictSame(await offers(), ['gate null', 'ask null', 'refuse null', 'pass gate']);
});

await t.test("for the operator's agent, the text to paste allows a host and then gates it", async (t) => {
  const w = await countersign.workspace(t, { skills: {}, agent: { hosts: ['*.example.com'] } });
  const agent = await w.withKey();
  const wanted = { agent_id: 'billing', host: w.upstream.host };
  for (const host of ['[::1]:8443', 'null', wanted.host])
    await paste(t, w, await planOf(w, ALLOW, { ...wanted, host }));
  t.strictSame((await w.admin.get('/v1/agents/billing')).hosts, ['*.example.com', '[::1]:8443', 'null', wanted.host]);
  t.equal(await outcomeOf(agent.post('/notes/1', {})), 'sent');

  for (const [path, sent, files] of [
    ['/notes/{id}', '/notes/1', 2],
    ["/it's/a:b/&c,!d/---/@e", "/it's/a:b/&c,!d/---/@e", 1],
  ]) {
    const plan = await planOf(w, GATE, { ...wanted, method: 'POST', path, others: 'allow' });
    t.equal(plan.paste.length, files);
    await paste(t, w, plan);
    t.equal(await outcomeOf(agent.post(sent, {})), 'approval_required', path);
  }
  t.equal(w.sent().length, 1);
});

await t.test("pasted text switches off none of the operator's other gates", async (t) => {
  for (const [name, agentOn] of Object.entries({
    'that the agent has': () => ({}),
    'that follow the host': ({ host }) => ({ skills: [], hosts: [host] }),
  })) {
    await t.test(name, async (t) => {
      const upstream = await startUpstream(t);
      const w = await countersign.workspace(t, { upstream, agent: agentOn(upstream) });
      const agent = await w.withKey();
      await paste(
        t,
        w,
        await planOf(w, GATE, { agent_id: 'billing', host: upstream.host, method: 'POST', path: '/notes' }),
      );
      t.match(await w.approvalOf(await agent.post('/notes', {})), { requires: 'post_notes' });
      const charge = await agent.post('/charges', CHARGE);
      t.equal(charge.approvalIds.length, 1);
      t.match(await w.approvalOf(charge), { requires: 'charge' });
    });
  }
});

await t.test('no text is given that a tunnel host would make invalid', async (t) => {
  const host = 'pinned.example.com';
  const w = await countersign.workspace(t, {
    skills: {},
    agent: { hosts: [host] },
    agents: { other: { tunnel_hosts: [host] } },
  });
  await t.rejects(planOf(w, GATE, { agent_id: 'billing', host, method: 'POST', path: '/' }), /409.*tunnel_hosts/);
});

await t.test('a gate on a verb after an id holds every verb there, and the plan says so', async (t) => {
  const { w, agent, notes } = await withOwnAgent(t, byName);
  const refund = { ...notes, path: '/payments/{id}:refund', others: 'allow' };
  t.match((await planOf(w, GATE, refund)).effects.join('\n'), 'applies to every POST /payments/{id}.');
  await w.admin.post(GATE, refund);
  for (const verb of ['refund', 'capture'])
    t.equal(await outcomeOf(agent.post(`/payments/1:${verb}`, {})), 'approval_required');
  t.strictSame(w.sent(), []);
});
