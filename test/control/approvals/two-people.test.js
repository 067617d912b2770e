import t from 'tap';
import { withKey } from '../../support/api.js';
import { onEachStore } from '../../support/countersign.js';
import { ADMIN } from '../../support/deployment.js';
import { outcomeOf, penceSent } from '../../support/outcomes.js';
import { CHARGE, PAY } from '../../support/skills.js';
import { no, withTeam, yes } from '../../support/two-people.js';
import { startUpstream } from '../../support/upstream.js';

const HIGH = 25_000_000;
const idsOf = (people) => people.map(({ id }) => id);

await onEachStore(t, async (t, countersign) => {
  const team = (t, routes, options) => withTeam(t, countersign, routes, options);

  await t.test('nothing is sent until two different people have said yes, and all are named', async (t) => {
    const { w, ann, bob, agent } = await team(t);
    const held = await agent.charge(HIGH);
    t.match(await yes(ann, held, { note: 'Invoice seen' }), {
      status: 200,
      json: { status: 'open', approvers_needed: 2, approvers_so_far: 1, can_answer: false, answered_by: null },
    });
    t.match(await yes(ann, held), { status: 409, text: /needs a different person/ });
    t.strictSame((await agent.charge(HIGH)).approvalIds, held.approvalIds);
    t.hasStrict((await ann.list('/v1/queue'))[0].progress, { approvers_so_far: 1, can_answer: false });
    t.notOk((await w.approvalOf(held)).answerers.includes(`${(await w.approvalOf(held)).answers[0].by.name}`));
    t.strictSame(penceSent(w), []);

    t.match(await yes(bob, held), { json: { status: 'approved', approvers_so_far: 2, answered_by: { id: bob.id } } });
    t.strictSame([await agent.tryCharge(HIGH), await agent.tryCharge(HIGH)], ['sent', 'no_policy']);
    const [record] = await w.records();
    t.strictSame(idsOf(record.approved_by), [ann.id, bob.id]);
    t.strictSame(record.requested_by, [{ email: 'customer@example.org', name: null }]);
    t.match(record.approval.answers, [{ by: { id: ann.id }, note: 'Invoice seen' }, { by: { id: bob.id } }]);
    const { text } = await w.admin.call('GET', '/v1/records/export?format=csv');
    t.match(text, `"customer@example.org","${ann.email}\n${bob.email}","${ann.email}: Invoice seen"`);
    t.match(await yes(ann, await agent.charge(100)), { json: { status: 'approved' } }, 'low risk still needs one');
  });

  await t.test('any decline ends it, even from the person who said yes', async (t) => {
    const { w, ann, bob, agent } = await team(t);
    for (const [pence, decliner] of [
      [HIGH, bob],
      [HIGH + 1, ann],
    ]) {
      const held = await agent.charge(pence);
      await yes(ann, held);
      t.match(await no(decliner, held), { json: { status: 'declined', answers: [{}, { decision: 'decline' }] } });
      t.equal((await yes(w.admin, held)).status, 409);
      t.equal(await agent.tryCharge(pence), 'approval_declined');
    }
    t.strictSame(penceSent(w), []);
  });

  await t.test('answering several together gives each only one yes', async (t) => {
    const { w, ann, agent } = await team(t, { low: { approvers: 2 } });
    const ids = [...(await agent.charge(100)).approvalIds, ...(await agent.charge(200)).approvalIds];
    const { items } = await ann.post('/v1/approvals/answer', { ids, decision: 'approve' });
    t.match(items, [{ status: 'open' }, { status: 'open' }]);
    t.equal((await ann.call('POST', '/v1/approvals/answer', { ids, decision: 'approve' })).status, 409);
    await agent.charge(100);
    t.strictSame(penceSent(w), []);
  });

  await t.test('the count is that of the risk at the last answer', async (t) => {
    const { w, ann, bob, second, agent } = await team(t);
    const [granted, waiting] = [await agent.charge(100), await agent.charge(101)];
    await yes(ann, granted);
    const band = await w.admin.put('/v1/approval-bands', { currency: 'GBP', bands: { low: 50 } });
    t.match(await yes(ann, waiting), { json: { status: 'open', risk: 'high' } });
    t.equal(await agent.tryCharge(100), 'sent');

    for (const person of [w.admin, second]) await person.delete(`/v1/approval-bands/${band.id}`);
    t.equal(await agent.tryCharge(101), 'no_policy', 'a lower risk grants nothing by itself');
    t.match(await yes(ann, waiting), { json: { status: 'approved', approved_by: { length: 1 } } });
    t.equal((await yes(bob, waiting)).status, 409);
  });

  await t.test('a yes stops counting when its giver leaves, before the grant or after it', async (t) => {
    const { w, ann, bob, second, agent } = await team(t);
    const [open, granted] = [await agent.charge(HIGH), await agent.charge(HIGH + 1)];
    await yes(ann, open);
    for (const person of [ann, bob]) await yes(person, granted);
    await w.admin.delete(`/v1/people/${ann.id}`);
    t.equal(await agent.tryCharge(HIGH + 1), 'no_policy');
    t.match(await yes(bob, open), { json: { status: 'open', approvers_so_far: 1 } });
    t.match(await yes(second, open), { json: { status: 'approved' } });
  });

  await t.test('the requester is whoever opened the turn, made the key, or was named', async (t) => {
    const { w, ann, second, actingFor } = await team(t, { high: { exclude_requester: true } });
    const { key } = await second.post('/v1/keys', { name: 'CI', authorities: ['turns:open'] });
    const ci = withKey(countersign.control, key);
    const byToken = async (opener, more) => (await opener.post('/v1/turns', { agent_id: 'billing', ...more })).token;
    const byKey = async (maker, path, body) => (await maker.post(`/v1/agents/billing/${path}`, body)).key;
    const ways = {
      'their own turn': [second, await byToken(second)],
      'their own turn, in the name of someone else': [second, await byToken(second, { requested_by: 'x@example.org' })],
      'their agent key': [second, await byKey(second, 'keys')],
      'their run': [second, await byKey(second, 'runs')],
      'a turn of their API key': [second, await byToken(ci)],
      'an agent key of their API key': [second, await byKey(ci, 'keys')],
      'a turn in their name': [ann, await byToken(ci, { requested_by: ` ${ann.email.toUpperCase()}` })],
      'a run in their name': [ann, await byKey(ci, 'runs', { requested_by: ann.email })],
    };
    let pence = HIGH;
    for (const [way, [requester, credential]] of Object.entries(ways)) {
      const held = await w.client(credential).post('/charges', { account: 'a', pence: ++pence });
      t.match(await yes(requester, held), { status: 403, text: /requested by you/ }, way);
      t.match(await yes(w.admin, held), { json: { status: 'approved' } }, way);
    }
    const own = await actingFor(ann.email);
    t.equal((await no(ann, await own.charge(HIGH))).status, 200, 'they may decline');
    t.equal((await yes(ann, await own.charge(100))).status, 200, 'and approve at a risk that does not exclude them');
    t.match(await ci.call('POST', '/v1/turns', { agent_id: 'billing', requested_by: 'Ann' }), {
      status: 400,
      text: /requested_by: must be an e-mail address/,
    });
  });

  await t.test("asking under someone else's approval, before or after it is given, gains nothing", async (t) => {
    const { w, ann, bob, agent, actingFor } = await team(t, { high: { exclude_requester: true } });
    const own = await actingFor(ann.email);
    const shared = await agent.charge(HIGH);
    t.strictSame((await own.charge(HIGH)).approvalIds, shared.approvalIds);
    t.equal((await yes(ann, shared)).status, 403);

    await yes(ann, await agent.charge(HIGH + 1));
    const again = await own.charge(HIGH + 1);
    t.equal((await yes(ann, again)).status, 403, 'her own turn cannot use her yes, and asks anew');
    t.strictSame(penceSent(w), []);
    await yes(bob, again);
    t.equal(await own.tryCharge(HIGH + 1), 'sent');
  });

  await t.test('where the requester is excluded and is not known, two people are needed', async (t) => {
    const { w, ann } = await team(t, { high: { exclude_requester: true } });
    const agent = await w.withKey();
    await countersign.sql.query(`update agent_keys set requested_by = '{}' where id = $1`, [agent.keyId]);
    const held = await agent.post('/charges', { account: 'a', pence: HIGH });
    t.match(await yes(w.admin, held), { json: { status: 'open', approvers_needed: 2, requested_by: { length: 0 } } });
    t.match(await yes(ann, held), { json: { status: 'approved' } });
  });

  await t.test('an amount that cannot be read does not get under a floor that needs two', async (t) => {
    const charge = { ...CHARGE, risk: 'medium', bands: { low: 5000 } };
    const { w, ann, agent } = await team(t, undefined, { skills: { payments: { gates: { charge } } } });
    for (const pence of ['"25000000"', '25000000.0', '-25000000']) {
      const send = () => agent.post('/charges', `{"account":"a","pence":${pence}}`);
      const held = await send();
      t.hasStrict(await w.approvalOf(await send()), { risk: 'high', approvers_needed: 2 }, pence);
      await yes(ann, held);
      t.equal((await send()).code, 'approval_required');
    }
  });

  await t.test('a request whose risk is unclear needs as many people as any lower risk', async (t) => {
    const { w, ann, agent } = await team(
      t,
      { medium: { approvers: 2 } },
      { skills: { payments: { unlisted: 'ask' } } },
    );
    for (const held of [await agent.charge('10000'), await agent.post('/other', {})])
      t.match(await yes(ann, held), { json: { status: 'open', risk: 'high', approvers_needed: 2 } });
    t.match(await yes(w.admin, await agent.charge(HIGH)), { json: { status: 'approved' } });
  });

  await t.test("one person's lasting grant for a host ends when its risk comes to need two", async (t) => {
    const upstream = await startUpstream(t);
    const hosts = [upstream.host.replace(/^[^:]+/, '*')];
    const { w, agent, setRoute } = await team(t, {}, { upstream, skills: {}, agent: { hosts } });
    await yes(w.admin, await agent.charge(1));
    t.equal(await agent.tryCharge(1), 'sent');
    await setRoute('high', { approvers: 2 });
    t.equal((await agent.charge(1)).code, 'approval_required');
  });

  await t.test('the record does not count a yes that the approval did not', async (t) => {
    const { w, ann, bob, second, agent, actingFor } = await team(t, {
      high: { approvers: 2, exclude_requester: true },
    });
    const [held, own] = [await agent.charge(HIGH), await actingFor(ann.email)];
    await yes(ann, held);
    await own.charge(HIGH);
    for (const person of [bob, second]) await yes(person, held);
    t.equal(await own.tryCharge(HIGH), 'sent');
    const [{ approved_by, approval }] = await w.records();
    t.strictSame([idsOf(approved_by), approval.answers.length], [[bob.id, second.id], 3]);
  });

  await t.test('unit grants', async (t) => {
    const gates = { pay: { ...PAY, risk: 'high', bands: { low: 5000, medium: 20_000 } } };
    async function paying(t, routes) {
      const people = await team(t, routes, { skills: { payments: { gates } } });
      const pay = (cents, invoice = 'i1', agent = people.agent) =>
        agent.post('/payments', { payee: 'Acme', country: 'US', invoice, cents });
      return { ...people, pay, send: async (...args) => outcomeOf(await pay(...args)) };
    }
    const unit = (up_to) => ({ extent: 'unit', up_to });

    await t.test('one person cannot stretch one over a risk that needs two', async (t) => {
      const { w, ann, pay, send } = await paying(t);
      const held = await pay(100);
      t.match(await yes(ann, held, unit(20_000)), { status: 403, text: /\$200.00 is high risk, which needs 2 people/ });
      t.strictSame((await w.approvalOf(held)).answers, []);
      await yes(ann, held, unit(19_999));
      t.strictSame([await send(19_999), await send(20_000)], ['sent', 'no_policy']);
    });

    await t.test('nor over a lower risk that needs two, nor the requester over one that excludes them', async (t) => {
      const lower = await paying(t, { low: { approvers: 2 } });
      t.match(await yes(lower.ann, await lower.pay(10_000), unit()), { status: 403, text: /low risk, which needs 2/ });
      const { ann, pay, actingFor } = await paying(t, { high: { exclude_requester: true } });
      const held = await pay(100, 'i1', await actingFor(ann.email));
      t.match(await yes(ann, held, unit(HIGH)), { status: 403, text: /the requester may not approve/ });
    });

    await t.test('one that is given while its gate is gone covers only the request that was seen', async (t) => {
      const { w, ann, pay } = await paying(t, { low: { approvers: 2 } });
      const held = await pay(10_000);
      countersign.files.skills[w.skillIds.payments].gates = { pay: { ...gates.pay, matches: 'POST /other' } };
      await countersign.reload();
      t.match(await yes(ann, held, unit()), { json: { status: 'approved', extent: 'call' } });
    });

    await t.test('two people give the narrower of their two answers', async (t) => {
      const { ann, bob, pay, send } = await paying(t);
      const cases = [
        [unit(90_000), unit(50_000), ['sent', 'sent', 'no_policy']],
        [unit(50_000), unit(90_000), ['sent', 'sent', 'no_policy']],
        [unit(), unit(90_000), ['sent', 'no_policy', 'no_policy']],
        [{}, unit(90_000), ['no_policy', 'no_policy', 'no_policy']],
        [unit(90_000), {}, ['no_policy', 'no_policy', 'no_policy']],
      ];
      for (const [index, [first, last, expected]] of cases.entries()) {
        const invoice = `i${index}`;
        const held = await pay(30_000, invoice);
        await yes(ann, held, first);
        await yes(bob, held, last);
        const sent = [await send(29_999, invoice), await send(50_000, invoice), await send(50_001, invoice)];
        t.strictSame(sent, expected, JSON.stringify([first, last]));
      }
    });

    await t.test('its giver cannot use it at a risk that excludes the requester, named or not', async (t) => {
      const { w, ann, pay, send, actingFor } = await paying(t, { high: { exclude_requester: true } });
      await yes(ann, await pay(100), unit(HIGH));
      const unnamed = await w.withKey();
      await countersign.sql.query(`update agent_keys set requested_by = '{}' where id = $1`, [unnamed.keyId]);
      t.strictSame(
        [await send(HIGH, 'i1', await actingFor(ann.email)), await send(HIGH - 1, 'i1', unnamed)],
        ['no_policy', 'no_policy'],
      );
      t.equal(await send(HIGH - 2), 'sent');
    });

    await t.test('it ends when a route that excluded the requester comes to need two as well', async (t) => {
      const { w, second, pay, send, setRoute } = await paying(t, { high: { exclude_requester: true } });
      await yes(w.admin, await pay(HIGH), unit());
      for (const person of [w.admin, second]) await setRoute('high', { approvers: 2, exclude_requester: true }, person);
      t.equal(await send(HIGH - 1), 'no_policy');
    });

    await t.test("one person's ends when its risk comes to need two", async (t) => {
      const { w, pay, send, setRoute } = await paying(t, {});
      await yes(w.admin, await pay(HIGH), unit());
      await yes(w.admin, await pay(100, 'small'), unit());
      t.equal(await send(HIGH), 'sent');
      await setRoute('high', { approvers: 2 });
      t.strictSame([await send(HIGH - 1), await send(99, 'small')], ['no_policy', 'sent']);
      t.match((await w.admin.list('/v1/audit-log'))[0].sentence, /the route for high risk became stricter/);
    });
  });

  await t.test('answers that race', async (t) => {
    const { w, ann, bob, second, agent } = await team(t);
    const ROUNDS = 15;
    const statusesOf = (replies) => replies.map(({ status }) => status).toSorted((a, b) => a - b);
    for (let round = 0; round < ROUNDS; round++) {
      const [alone, crowd, split] = await Promise.all([0, 1, 2].map((each) => agent.charge(HIGH + round * 3 + each)));
      const [repeated, many, mixed] = await Promise.all([
        Promise.all([ann, ann, ann].map((person) => yes(person, alone))),
        Promise.all([ann, bob, second, w.admin].map((person) => yes(person, crowd))),
        Promise.all([yes(ann, split), yes(bob, split), no(second, split)]),
      ]);
      t.strictSame(statusesOf(repeated), [200, 409, 409], 'one person counts once');
      t.strictSame(statusesOf(many), [200, 200, 409, 409], 'exactly two are taken');
      t.match(await w.approvalOf(alone), { status: 'open', answers: { length: 1 } });
      t.match(await w.approvalOf(crowd), { status: 'approved', answers: { length: 2 } });
      const isDeclined = mixed[2].status === 200;
      t.equal((await w.approvalOf(split)).status, isDeclined ? 'declined' : 'approved');
      const outcomes = [];
      for (const each of [0, 1, 2]) outcomes.push(await agent.tryCharge(HIGH + round * 3 + each));
      t.strictSame(outcomes, ['no_policy', 'sent', isDeclined ? 'approval_declined' : 'sent']);
      await no(w.admin, alone);
    }
  });

  await t.test('a lone developer approves their own agent by default', async (t) => {
    const w = await countersign.workspace(t);
    const agent = await w.withKey();
    const [approval] = await w.approve(await agent.post('/charges', { account: 'a', pence: HIGH }));
    t.match(approval, { status: 'approved', approvers_needed: 1, requested_by: [{ email: ADMIN.email }] });
  });
});
