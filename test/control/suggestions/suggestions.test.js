import t from 'tap';
import { withKey } from '../../support/api.js';
import { onEachStore } from '../../support/countersign.js';
import { CHARGE } from '../../support/skills.js';

const SUGGESTIONS = '/v1/policy-suggestions';
const USUAL = [1000, 1500, 2000, 2500, 3000, 3800];
let accounts = 0;

const charge = (agent, pence) => agent.post('/charges', { account: 'main', pence, note: String(++accounts) });
const suggestionsOf = (w) => w.admin.list(SUGGESTIONS);
const accept = (w, { id }, mode = 'on') => w.admin.post(`${SUGGESTIONS}/${id}/accept`, { mode });

/** Each in a turn of its own. */
async function answer(w, decision, amounts) {
  for (const pence of amounts) await w.answer(await charge(await w.inTurn(), pence), decision);
}

async function outcomes(w, ...amounts) {
  const [agent, found] = [await w.inTurn(), []];
  for (const pence of amounts) found.push((await charge(agent, pence)).reason ?? 'sent');
  return found;
}

await onEachStore(t, async (t, countersign) => {
  async function taught(t, options) {
    const w = await countersign.workspace(t, options);
    await answer(w, 'approve', USUAL);
    return w;
  }

  await t.test('approvals lead to a suggestion, which does nothing until a person accepts it', async (t) => {
    const w = await taught(t, { agents: { support: {} } });
    const [suggestion, ...others] = await suggestionsOf(w);
    t.strictSame(others, []);
    t.match(suggestion.summary, /^Charges under £40 by billing .* when Account is "main", up to 2 charges in one run/);
    t.equal(suggestion.most, 'At most 12 charges a day, of up to £39.99 each and £300.00 in all.');
    t.hasStrict(suggestion.evidence, {
      basis: { approved: 6, covered: 6, declined: 0, busiest_turn: 1, busiest_day: 6 },
      replay: { would_approve: 6, declined_but_would_approve: 0 },
    });
    t.hasStrict((await w.admin.get('/v1/queue?kind=suggestion')).items, [
      { id: suggestion.id, suggestion: { summary: suggestion.summary, most: suggestion.most } },
    ]);
    t.strictSame(await outcomes(w, 1), ['no_policy']);

    const person = await w.person('admin');
    const policy = await person.post(`${SUGGESTIONS}/${suggestion.id}/accept`, { mode: 'on' });
    t.hasStrict(policy, { ...suggestion.policy, mode: 'on', expires_at: policy.expires_at, author: { id: person.id } });
    t.strictSame(await outcomes(w, 4000, 3999, 2, 3), ['over_max_risk', 'sent', 'sent', 'over_per_turn']);
    t.equal((await charge(await w.inTurn({ agent_id: 'support' }), 5)).reason, 'no_policy');
    t.strictSame(await suggestionsOf(w), []);
    const log = await w.admin.list('/v1/audit-log');
    t.match(
      log.find(({ action }) => action === 'suggestion.accepted').sentence,
      /accepted a suggestion\. Charges under £40/,
    );
  });

  await t.test('one that is accepted in trial, as by default, approves nothing and is not made again', async (t) => {
    const w = await taught(t);
    const [{ id }] = await suggestionsOf(w);
    t.equal((await w.admin.post(`${SUGGESTIONS}/${id}/accept`, {})).status, 'trial');
    t.strictSame([await outcomes(w, 1), await suggestionsOf(w)], [['in_trial'], []]);
  });

  await t.test('only a person who may write policies accepts or dismisses one', async (t) => {
    const w = await taught(t);
    const [{ id }] = await suggestionsOf(w);
    const { key } = await w.admin.post('/v1/keys', { name: 'assistant', authorities: ['read', 'policies:propose'] });
    for (const caller of [withKey(countersign.control, key), await w.person('approver')]) {
      t.equal((await caller.list(SUGGESTIONS)).length, 1);
      for (const verb of ['accept', 'dismiss'])
        t.equal((await caller.call('POST', `${SUGGESTIONS}/${id}/${verb}`, {})).status, 403);
    }
    const other = await taught(t, { skills: { other: {} } });
    t.equal((await other.admin.call('POST', `${SUGGESTIONS}/${id}/accept`, {})).status, 404, 'nor another workspace');
  });

  await t.test('nobody accepts terms that they have not seen, or one suggestion twice', async (t) => {
    const w = await taught(t);
    const [seen] = await suggestionsOf(w);
    await answer(w, 'approve', [5500]);
    const stale = await w.admin.call('POST', `${SUGGESTIONS}/${seen.id}/accept`, { mode: 'on' });
    t.equal(stale.status, 409);
    const latest = await w.admin.get(`${SUGGESTIONS}/${seen.id}`);
    t.equal(latest.policy.limit.under, 6000);

    const both = await Promise.all([1, 2].map(() => w.admin.call('POST', `${SUGGESTIONS}/${latest.id}/accept`, {})));
    t.strictSame(
      both.map(({ status }) => status).toSorted((a, b) => a - b),
      [201, 404],
    );
    t.equal((await w.admin.list('/v1/approval-policies')).length, 1);
  });

  await t.test('a decline rules one out, however old it is and though its gate has been edited since', async (t) => {
    const w = await countersign.workspace(t);
    await answer(w, 'decline', [1200]);
    countersign.files.skills[w.skillIds.payments].gates = { charge: { ...CHARGE, free: ['note', 'memo'] } };
    await countersign.reload();
    await countersign.shiftClock(t, '200 days');
    await answer(w, 'approve', USUAL);
    t.strictSame(await suggestionsOf(w), []);
  });

  await t.test('a change edits the policy, so that its caps keep their count and it keeps its expiry', async (t) => {
    const w = await taught(t);
    const policy = await accept(w, (await suggestionsOf(w))[0]);
    await outcomes(w, 100, 200);
    await answer(w, 'approve', [4100, 4200, 4300]);
    const [change] = await suggestionsOf(w);
    t.hasStrict(change.replaces, { policy_id: policy.id, how: 'edit' });
    t.equal((await w.admin.call('POST', `${SUGGESTIONS}/${change.id}/accept`, {})).status, 400, 'it needs a mode');
    const edited = await accept(w, change);
    t.hasStrict(edited, { id: policy.id, version: 2, limit: { under: 5000 }, expires_at: policy.expires_at });
    t.equal(edited.usage[0].used, 2);
  });

  await t.test('a broader policy is overridden for that one operation, and not edited', async (t) => {
    const w = await countersign.workspace(t);
    const broad = await w.policy({ limit: { currency: 'GBP', under: 500 } });
    await answer(w, 'approve', USUAL);
    const [suggestion] = await suggestionsOf(w);
    t.hasStrict(suggestion.replaces, { policy_id: broad.id, how: 'override' });
    t.not((await accept(w, suggestion)).id, broad.id);
    t.strictSame(await outcomes(w, 100, 3000), ['sent', 'sent']);
  });

  await t.test(
    'after a flood is declined, a change keeps the cap that stopped it, and its evidence agrees',
    async (t) => {
      const w = await taught(t);
      await accept(w, (await suggestionsOf(w))[0]);
      const agent = await w.inTurn();
      for (const pence of [2001, 2002]) await charge(agent, pence);
      await w.decline(await charge(agent, 2003));
      await answer(w, 'approve', [4100, 4200, 4300]);
      const [{ policy, evidence }] = await suggestionsOf(w);
      t.hasStrict(policy, { per_turn: 2, limit: { under: 5000 } });
      t.hasStrict(evidence.replay, { declined_but_would_approve: 0, declined_and_capped: 1 });
    },
  );

  await t.test('a dispute counts as a decline, and brings a narrower suggestion', async (t) => {
    const w = await taught(t);
    await accept(w, (await suggestionsOf(w))[0]);
    await outcomes(w, 3900);
    await w.admin.post(`/v1/records/${(await w.records())[0].id}/dispute`, { reason: 'Too much' });
    const [{ policy, evidence }] = await suggestionsOf(w);
    t.equal(policy.limit.under, 3900);
    t.match(evidence.basis.summary, "Today's policy allows 1 charge that a person declined or disputed");
  });

  await t.test('a dismissal lasts thirty days', async (t) => {
    const w = await taught(t);
    await w.admin.post(`${SUGGESTIONS}/${(await suggestionsOf(w))[0].id}/dismiss`);
    await countersign.shiftClock(t, '29 days');
    await answer(w, 'approve', USUAL);
    t.strictSame([await suggestionsOf(w), (await w.admin.get('/v1/queue')).total], [[], 0]);
    await countersign.shiftClock(t, '31 days');
    t.equal((await suggestionsOf(w)).length, 1);
  });

  await t.test('there are none while auto-approval is switched off', async (t) => {
    t.strictSame(await suggestionsOf(await taught(t, { auto_approve_max_risk: 'none' })), []);
  });

  await t.test('a field that approved requests never had must be left out', async (t) => {
    const gates = { mail: { requires: 'mail', matches: 'POST /mail', binds: ['to', 'cc[]', 'ticket'], risk: 'low' } };
    const w = await countersign.workspace(t, { skills: { mail: { gates } } });
    const send = async (values) => (await w.inTurn()).post('/mail', { ticket: `t${++accounts}`, ...values });
    for (const name of 'abcdefgh') await w.approve(await send({ to: `${name}@acme.example` }));
    const [suggestion] = await suggestionsOf(w);
    t.match(suggestion.summary, 'To is an address at acme.example and there is no Cc');
    t.match(suggestion.summary, 'It does not test Ticket');
    await accept(w, suggestion);
    const to = 'new@acme.example';
    const replies = [
      await send({ to }),
      await send({ to, cc: [] }),
      await send({ to, cc: ['x@outside.example'] }),
      await send({ to, cc: [null] }),
    ];
    t.strictSame(
      replies.map(({ reason }) => reason),
      [undefined, undefined, 'conditions_not_met', 'conditions_not_met'],
    );
    t.match((await w.approvalOf(replies[2])).why, 'its policy requires that there is no Cc');
  });

  await t.test('approvals at one gate of an operation never unlock another', async (t) => {
    const tool = (name, more) => ({
      requires: 'tool',
      matches: 'POST /rpc',
      when: { name },
      binds: ['x'],
      risk: 'low',
      ...more,
    });
    const suggestedAfter = async (gates, ...names) => {
      const w = await countersign.workspace(t, { skills: { tools: { gates } } });
      for (const name of names.flatMap((each) => Array(6).fill(each))) {
        const body = { name, x: `x${++accounts}`, ...(gates[name].binds.length > 1 && { channel: 'ops' }) };
        await w.approve(await (await w.inTurn()).post('/rpc', body));
      }
      return (await suggestionsOf(w)).map(({ summary }) => /only (.*?) in /.exec(summary)[1].split(' and '));
    };
    t.strictSame(await suggestedAfter({ a: tool('a', { auto: 'never' }), b: tool('b') }, 'a'), []);
    t.strictSame(await suggestedAfter({ a: tool('a'), b: tool('b') }, 'a'), []);
    t.strictSame(await suggestedAfter({ a: tool('a'), b: tool('b') }, 'a', 'b'), [['A', 'B']]);
    t.strictSame(await suggestedAfter({ a: tool('a'), b: tool('b', { binds: ['x', 'channel'] }) }, 'a', 'b'), [['B']]);
  });

  await t.test('a decline that a spend rule flagged counts once that rule has gone', async (t) => {
    const w = await taught(t);
    const cap = (id, pence) => ({
      version: id,
      usd_per_unit: { GBP: '1.25' },
      rules: [{ id, name: id, kind: 'amount_cap', severity: 'flag', amount: pence, currency: 'GBP' }],
    });
    await w.admin.post('/v1/rule-bundles', cap('low', 1100));
    await answer(w, 'decline', [1200]);
    t.equal((await suggestionsOf(w)).length, 1);
    await w.admin.post('/v1/rule-bundles', cap('high', 900_000));
    t.strictSame(await suggestionsOf(w), []);
  });

  await t.test('a long history is worked out in a thread, and the queue catches up with it', async (t) => {
    // A process remembers suggestions by workspace, agent and act, and this one runs a server on each store.
    const gates = {
      post: { requires: `post-${accounts}`, matches: 'POST /posts', binds: ['channel', 'text[]'], risk: 'low' },
    };
    const w = await countersign.workspace(t, { skills: { chat: { gates } } });
    for (const letter of 'abcde')
      await w.approve(
        await (await w.inTurn()).post('/posts', { channel: 'ops', text: Array(500).fill(`${letter} `.repeat(30)) }),
      );
    const queued = async () => (await w.admin.list('/v1/queue')).map(({ id }) => id);
    t.strictSame(await queued(), []);
    const [suggestion] = await suggestionsOf(w);
    t.strictSame(await queued(), [suggestion.id]);
    t.hasStrict(await accept(w, suggestion), { conditions: [{ field: 'channel', value: 'ops' }] });
  });

  await t.test('the share that people answered is counted week by week', async (t) => {
    const w = await countersign.workspace(t, { agents: { support: {} } });
    const monday = Math.ceil(Date.now() / 604_800_000) * 604_800_000 + 4 * 86_400_000;
    await countersign.stopClock(t, monday - 1);
    await answer(w, 'approve', USUAL);
    await accept(w, (await suggestionsOf(w))[0]);
    await countersign.stopClock(t, monday);
    await outcomes(w, 1, 2);
    await outcomes(w, 3);
    await answer(w, 'decline', [90_000]);
    const { items } = await w.admin.get('/v1/records/weekly?weeks=3');
    t.strictSame(
      items.map(({ answered, automatic, share }) => [answered, automatic, share]),
      [
        [1, 3, 0.25],
        [6, 0, 1],
        [0, 0, null],
      ],
    );
    t.equal(items[0].from, new Date(monday).toISOString().slice(0, 10));
    t.equal((await w.admin.get('/v1/records/weekly?agent_id=support')).items[0].share, null);
  });
});
