import t from 'tap';
import { withKey } from '../../support/api.js';
import { onEachStore } from '../../support/countersign.js';
import { penceSent } from '../../support/outcomes.js';
import { CHARGE } from '../../support/skills.js';
import { withTeam, yes } from '../../support/two-people.js';

const HIGH = 400_000;
const WIDE = { currency: 'GBP', bands: { low: 450_000 } };
const POLICIES = '/v1/approval-policies';

const confirm = (person, { id, version }, more) =>
  person.call('POST', `${POLICIES}/${id}/confirm`, { version, ...more });
const agree = (person, { json }) => person.call('POST', `/v1/policy-proposals/${json.proposal_id}/confirm`, {});

await onEachStore(t, async (t, countersign) => {
  const team = (t, routes, options) => withTeam(t, countersign, routes, options);
  /** In a new turn, since a turn's manifest only ever narrows. */
  const sendAnew = async ({ actingFor }, pence) => (await actingFor('customer@example.org')).tryCharge(pence);

  await t.test('a policy that reaches a two-person risk approves nothing until another confirms it', async (t) => {
    const people = await team(t);
    const { w, ann } = people;
    const policy = await w.policy();
    t.match(policy, { standing: { state: 'blocked' }, confirmation: { needed: 2, by: { length: 1 } } });
    t.strictSame([await sendAnew(people, HIGH), await sendAnew(people, 100)], ['in_trial', 'in_trial']);
    t.match(await ann.list('/v1/queue?kind=confirmation'), [{ id: policy.id, asked_role_ids: ['admin', 'approver'] }]);

    t.match(await confirm(w.admin, policy), { status: 409, text: /needs a different person/ });
    t.equal((await confirm(await w.person('auditor'), policy)).status, 403);
    t.equal((await confirm(ann, { ...policy, version: 7 })).status, 409);
    t.match(await confirm(ann, policy), { status: 200, json: { standing: { state: 'approving' } } });
    t.equal(await sendAnew(people, HIGH), 'sent');
    t.match((await w.records())[0], { via: 'policy', approved_by: [{ name: 'Admin' }, { id: ann.id }] });
    t.strictSame(await ann.list('/v1/queue?kind=confirmation'), []);
    t.match((await w.admin.list('/v1/audit-log'))[0].sentence, /confirmed version 1 of the policy/);
  });

  await t.test('a policy that stays below that risk needs nobody else', async (t) => {
    const people = await team(t);
    const policy = await people.w.policy({ max_risk: 'medium' });
    t.strictSame([await sendAnew(people, 19_999), await sendAnew(people, 20_000)], ['sent', 'over_max_risk']);
    t.match(await confirm(people.ann, policy), { status: 409, text: /not waiting/ });
  });

  const line = (low) => ({ requires: 'charge', currency: 'GBP', low, daily_total: 9e6, per_turn: 9, mode: 'on' });
  const ALONE = {
    "a policy's own limit": ({ w }) => w.admin.post(`${POLICIES}/one-line`, line(450_000)),
    'a policy for a risk': ({ w }) => w.policy({ selector: 'risk', max_risk: 'high' }),
    'an edit of a policy that needed nobody': async ({ w }) =>
      w.edit(await w.policy({ max_risk: 'low' }), { max_risk: 'high' }),
    'an edit of a confirmed policy': async ({ w, ann }) => {
      const policy = await w.policy({ per_day: 1 });
      await confirm(ann, policy);
      await w.edit(policy, { per_day: 1000 });
    },
    'switching a confirmed policy back on': async ({ w, ann }) => {
      const policy = await w.policy();
      await confirm(ann, policy);
      for (const mode of ['trial', 'on']) await w.edit(policy, { mode });
    },
    "confirming their own API key's proposal": async ({ w }) => {
      const { key } = await w.admin.post('/v1/keys', { name: 'CI', authorities: ['policies:propose'] });
      const policy = { selector: 'act', requires: 'charge', per_turn: 9, per_day: 9, mode: 'on' };
      const { id } = await withKey(countersign.control, key).post('/v1/policy-proposals', { policy, why: 'x' });
      await w.admin.post(`/v1/policy-proposals/${id}/confirm`);
    },
    'raising the ceiling over a policy': async ({ w }) => {
      await w.admin.put('/v1/settings', { auto_approve_max_risk: 'low' });
      await w.policy();
      await w.admin.put('/v1/settings', { auto_approve_max_risk: null });
    },
    'revoking an exclusion that a confirmed policy relied on': async ({ w, ann }) => {
      const exclusion = await w.policy({ effect: 'exclude' });
      await confirm(ann, await w.policy({ selector: 'risk', max_risk: 'high' }));
      await w.revoke(exclusion);
    },
    'revoking a narrower policy': async ({ w, ann }) => {
      const narrow = await w.policy({ max_risk: 'low' });
      await confirm(ann, await w.policy({ selector: 'risk', max_risk: 'high' }));
      await w.revoke(narrow);
    },
    'a confirmer who has left and come back': async ({ w, ann }) => {
      await confirm(ann, await w.policy());
      for (const role of ['auditor', 'approver']) await w.admin.put(`/v1/people/${ann.id}`, { role_ids: [role] });
    },
    "a currency's band": async ({ w }) => {
      await w.policy({ max_risk: 'low' });
      await w.admin.put('/v1/approval-bands', WIDE);
    },
    "an operation's band": async ({ w }) => {
      await w.policy({ max_risk: 'medium' });
      const operation = { skill_id: w.skillIds.payments, requires: 'charge', matches: CHARGE.matches };
      await w.admin.put('/v1/approval-bands', { ...operation, bands: { medium: 450_000 } });
    },
    'a route with one approver': ({ setRoute }) => setRoute('high', { approvers: 1 }),
    'proposing that twice, and confirming it': async ({ w, setRoute }) => {
      await setRoute('high', {});
      await agree(w.admin, await setRoute('high', {}));
    },
  };
  const ROUTES = [
    ['two people', { approvers: 2 }, Object.keys(ALONE)],
    [
      'not the requester',
      { exclude_requester: true },
      ['a policy for a risk', "a currency's band", 'a route with one approver'],
    ],
  ];
  for (const [name, route, ways] of ROUTES) {
    await t.test(`one admin cannot get round a route (${name}) with`, async (t) => {
      for (const way of ways) {
        await t.test(way, async (t) => {
          const people = await team(t, { high: route });
          await ALONE[way](people);
          const agent = await people.w.inTurn();
          const charge = () => agent.post('/charges', { account: 'a', pence: HIGH });
          const held = await charge();
          t.equal(held.code, 'approval_required');
          await yes(people.w.admin, held);
          await charge();
          t.strictSame(penceSent(people.w), []);
        });
      }
    });
  }

  await t.test('a policy stops at once, in a running turn too, when it comes to reach such a risk', async (t) => {
    const ways = {
      'the route': [{}, ({ setRoute }) => setRoute('medium', { approvers: 2 })],
      'a band': [undefined, ({ w }) => w.admin.put('/v1/approval-bands', { currency: 'GBP', bands: { low: 50 } })],
    };
    for (const [way, [routes, tighten]] of Object.entries(ways)) {
      const people = await team(t, routes);
      const policy = await people.w.admin.post(`${POLICIES}/one-line`, line(15_000));
      const agent = await people.actingFor('customer@example.org');
      t.equal(await agent.tryCharge(10_000), 'sent');
      await tighten(people);
      t.not(await agent.tryCharge(10_001), 'sent', way);
      await confirm(people.ann, policy);
      t.equal(await sendAnew(people, 10_002), 'sent');
    }
  });

  await t.test('a policy that was confirmed under a ceiling waits again when one person raises it', async (t) => {
    const people = await team(t, { medium: { approvers: 2 }, high: { approvers: 2 } });
    const { w, ann } = people;
    await w.admin.put('/v1/settings', { auto_approve_max_risk: 'medium' });
    const policy = await w.policy();
    await confirm(ann, policy);
    t.equal(await sendAnew(people, 10_000), 'sent');
    await w.admin.put('/v1/settings', { auto_approve_max_risk: 'high' });
    t.equal(await sendAnew(people, HIGH), 'in_trial');
    await confirm(ann, policy);
    t.equal(await sendAnew(people, HIGH + 1), 'sent');
  });

  await t.test('two people, "not the requester" and other roles do not stand in for each other', async (t) => {
    for (const [medium, high] of [
      [{ approvers: 2 }, { exclude_requester: true }],
      [{ exclude_requester: true }, { approvers: 2 }],
      [
        { approvers: 2, role_ids: ['approver'] },
        { approvers: 2, role_ids: ['admin'] },
      ],
    ]) {
      const { w } = await team(t, { medium, high });
      const raised = { currency: 'GBP', bands: { low: 5000, medium: 6000 } };
      t.equal((await w.admin.call('PUT', '/v1/approval-bands', raised)).status, 202);
    }
  });

  await t.test('an exclusion cannot be revoked unnoticed while its agent lacks the skill', async (t) => {
    const { w, ann } = await team(t);
    const skills = [w.skillIds.payments];
    await w.admin.post('/v1/agents', { id: 'bot', skills });
    const exclusion = await w.policy({ effect: 'exclude' });
    await confirm(ann, await w.policy({ agent_id: 'bot' }));
    await w.admin.put('/v1/agents/bot', { skills: [] });
    await w.revoke(exclusion);
    await w.admin.put('/v1/agents/bot', { skills });
    t.equal((await (await w.withKey('bot')).post('/charges', { account: 'a', pence: HIGH })).reason, 'in_trial');
  });

  await t.test('a file', async (t) => {
    const BIG = { name: 'big', selector: 'act', requires: 'charge', per_turn: 9, per_day: 9, mode: 'on' };
    const NEVER = { name: 'never', effect: 'exclude', selector: 'act', requires: 'charge' };
    const send = (person, action, policies, routes) =>
      person.post(`/v1/policy-file/${action}`, { file: { policies, bands: [], routes, version: 1 } });
    const agreeTo = (person, { proposal }) => agree(person, { json: { proposal_id: proposal.id } });
    const TWO = { high: { approvers: 2 } };

    await t.test("gets nobody's yes for more than they saw", async (t) => {
      const people = await team(t);
      const { w, second } = people;
      await send(w.admin, 'apply', [NEVER], TWO);
      const held = await send(w.admin, 'apply', [NEVER, BIG], { high: { approvers: 2, exclude_requester: true } });
      await w.revoke((await w.admin.list(POLICIES))[0]);
      t.match(await agreeTo(second, held), { json: { status: 'open', confirmed_by: { length: 1 } } });
      t.equal(await sendAnew(people, HIGH), 'no_policy');
      await agreeTo(w.admin, held);
      t.equal(await sendAnew(people, HIGH + 1), 'sent');
    });

    await t.test('lets nobody confirm a policy who could not do so by itself', async (t) => {
      const high = { approvers: 2, role_ids: ['admin'] };
      const first = await team(t, { medium: { approvers: 2 }, high });
      t.equal((await agreeTo(first.ann, await send(first.w.admin, 'apply', [BIG], { high }))).status, 403);
      const other = await team(t, { medium: { approvers: 2 } });
      t.equal((await agreeTo(other.ann, await send(other.w.admin, 'apply', [BIG], { high }))).status, 201);
      t.equal(await sendAnew(other, HIGH), 'in_trial');
    });

    await t.test('plans the same wait that applying it brings', async (t) => {
      const { w, ann } = await team(t);
      const both = async (policies) => [
        (await send(w.admin, 'plan', policies, TWO)).left_waiting,
        (await send(w.admin, 'apply', policies, TWO)).waiting.map(({ name }) => name),
      ];
      const other = { ...BIG, name: 'other', requires: 'archive' };
      t.strictSame(await both([NEVER, BIG]), [['big'], ['big']]);
      t.strictSame(await both([NEVER, BIG, other]), [[], []]);
      await confirm(
        ann,
        (await w.admin.list(POLICIES)).find(({ confirmation }) => confirmation.gates.length > 0),
      );
      t.strictSame(await both([BIG, other]), [['big'], ['big']]);
    });
  });

  await t.test('a role cannot be deleted out of such a route', async (t) => {
    const { w, setRoute } = await team(t, {});
    await w.admin.post('/v1/roles', { id: 'finance', authorities: ['approvals:answer'] });
    await setRoute('high', { role_ids: ['finance'], approvers: 2 });
    t.match(await w.admin.call('DELETE', '/v1/roles/finance'), { status: 409, text: /route for high risk names/ });
  });

  await t.test('a gate that one person accepts for a confirmed policy waits for another', async (t) => {
    const people = await team(t);
    const { w, ann } = people;
    const policy = await w.policy();
    await confirm(ann, policy);
    const skill = countersign.files.skills[w.skillIds.payments];
    skill.gates = { charge: CHARGE, bulk: { ...CHARGE, matches: 'POST /bulk' } };
    await countersign.reload();
    const bulk = async () => (await (await w.inTurn()).post('/bulk', { account: 'a', pence: HIGH })).status;
    const read = policy.gates.map(({ gate_key }) => gate_key);
    await w.admin.post(`${POLICIES}/${policy.id}/accept`);
    t.strictSame([await sendAnew(people, HIGH), await bulk()], ['sent', 403]);
    t.equal((await confirm(ann, policy, { gate_keys: read })).status, 409, 'only the gates that were read');
    await confirm(ann, policy);
    t.equal(await bulk(), 200);
  });

  await t.test('a change to the route waits, shows what it is, and takes effect with the second person', async (t) => {
    const { w, ann, setRoute } = await team(t, { high: { approvers: 2, role_ids: ['approver'] } });
    const outsider = await w.admin
      .post('/v1/roles', { id: 'support', authorities: ['approvals:answer'] })
      .then(() => w.person('support'));
    const held = await setRoute('high', { approvers: 1 });
    t.match(held, { status: 202, json: { message: /Nothing has changed yet/ } });
    t.equal((await setRoute('high', { approvers: 1 })).json.proposal_id, held.json.proposal_id);
    t.match(await ann.get(`/v1/policy-proposals/${held.json.proposal_id}`), {
      people_needed: 2,
      confirmed_by: [{ name: 'Admin' }],
      changes: [{ kind: 'route', before: '2 people with the role approver', after: 'any approver' }],
    });
    t.match(await ann.list('/v1/queue'), [{ kind: 'proposal', title: 'Admin proposes a change' }]);
    t.equal((await agree(outsider, held)).status, 403);
    t.equal((await w.admin.get('/v1/approval-routes')).high.approvers, 2);

    t.match(await agree(ann, held), { json: { status: 'confirmed', confirmed_by: { length: 2 } } });
    t.equal((await w.admin.get('/v1/approval-routes')).high.approvers, 1);
    t.match(await w.admin.list('/v1/audit-log'), [
      { sentence: /^Admin changed who answers high-risk requests, from 2 people with the role approver to any/ },
      { sentence: /^Person \d+ confirmed the proposal to change who answers high-risk requests/ },
      { sentence: /^Admin proposed to change who answers high-risk requests/ },
    ]);
  });

  await t.test('two admins who make the same change have both agreed to it', async (t) => {
    const people = await team(t);
    const { w, second } = people;
    await w.policy({ max_risk: 'low' });
    t.equal((await w.admin.call('PUT', '/v1/approval-bands', WIDE)).status, 202);
    t.equal((await second.call('PUT', '/v1/approval-bands', WIDE)).status, 200);
    t.equal(await sendAnew(people, HIGH), 'sent');
  });

  await t.test('a band waits if it lowers that risk, by being deleted or for a gate that may come', async (t) => {
    const { w } = await team(t);
    const put = (currency, bands) => w.admin.call('PUT', '/v1/approval-bands', { currency, bands });
    t.equal((await put('GBP', { low: 19_000, medium: 20_000 })).status, 200, 'between two risks that need one');
    const stricter = await put('GBP', { low: 50 });
    t.equal(stricter.status, 200);
    t.equal((await w.admin.call('DELETE', `/v1/approval-bands/${stricter.json.id}`)).status, 202);
    t.equal((await put('JPY', { low: 9_000_000 })).status, 202);
    t.equal((await put('GBP', { low: 600_000 })).status, 400, 'a bad one is refused, and not proposed');
  });

  await t.test(
    'a proposal cannot be confirmed once it is declined or outdated, nor stand in for a leaver',
    async (t) => {
      const { w, ann, bob, second, setRoute } = await team(t);
      const [declined, outdated] = [await setRoute('high', {}), await setRoute('high', { approvers: 3 })];
      await ann.post(`/v1/policy-proposals/${declined.json.proposal_id}/decline`);
      t.equal((await agree(bob, declined)).status, 409);

      const leavers = await setRoute('high', { exclude_requester: true }, second);
      await w.admin.delete(`/v1/people/${second.id}`);
      t.equal((await agree(ann, leavers)).status, 403);
      t.match(await agree(w.admin, leavers), { json: { status: 'open' } });
      t.match(await agree(ann, leavers), { json: { status: 'confirmed' } });
      t.match(await agree(bob, outdated), { status: 409, text: /has changed who answers high-risk requests since/ });
    },
  );

  await t.test('a route that needs more people than there are can be changed by all of them', async (t) => {
    const { ann, bob, second, setRoute } = await team(t, { high: { approvers: 9 } });
    const held = await setRoute('high', { approvers: 2 });
    const statuses = [];
    for (const person of [ann, bob, second]) statuses.push((await agree(person, held)).json.status);
    t.strictSame(statuses, ['open', 'open', 'confirmed']);
  });

  await t.test('confirmations that race apply a change once', async (t) => {
    const { w, ann, bob, second, setRoute } = await team(t);
    const held = await setRoute('high', { approvers: 2, exclude_requester: true });
    const replies = await Promise.all([ann, bob, second].map((person) => agree(person, held)));
    t.equal(replies.filter(({ status }) => status === 201).length, 1);
    t.equal((await w.admin.list('/v1/audit-log')).filter(({ action }) => action === 'route.changed').length, 2);
  });
});
