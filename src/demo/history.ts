/** Creates two weeks of history for three more agents, so that every page of the console has something to show. */
import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { parse } from 'yaml';
import { SAMPLE_RULES } from '../config/samples.js';
import type { DemoContext } from './context.js';
import { charge, type Person, type SampleAgent, signIn } from './participants.js';

const DAYS = 13;
const POLICY = { selector: 'act', requires: 'charge', max_risk: 'low', per_turn: 20, per_day: 40 };
const RENEWALS = [999, 1499, 2499, 3900];

const CARD_PAYMENTS = [
  { vendor: 'Paper & Ink', amount: 4250, currency: 'GBP', mcc: '5943', country: 'GB' },
  { vendor: 'Example Airways', amount: 402_950, currency: 'SGD', mcc: '4511', country: 'SG' },
  { vendor: 'Lucky Example Casino', amount: 15_000, currency: 'EUR', mcc: '7995', country: 'MT' },
];

const INVOICES_SKILL = {
  'SKILL.md': `---
name: invoices
description: A sample invoicing API, which the demo never calls.
hosts: [invoices.example.com]
---
`,
  'collect.md': `---
approval:
  requires: charge
  matches: POST /invoices/{invoice}/collect
  binds: [invoice, amount_pence]
  free: []
  numbers: [amount_pence]
  risk: high
  auto: allowed
  amount: { field: amount_pence, currency: GBP, minor_units: 2 }
  bands: { low: 5000, medium: 20000 }
---

Takes what is owed on an invoice from the customer's saved card.
`,
};

/** Every request really goes through the proxy and the API. Only the database's clock is faked. */
export async function seedTwoWeeks(demo: DemoContext): Promise<void> {
  for (let daysAgo = DAYS; daysAgo >= 0; daysAgo--) {
    await demo.store.script(`create or replace function clock() returns timestamptz language sql
      as $$ select clock_timestamp() - interval '${daysAgo} days' $$`);
    const person = await signIn(await demo.signInLink());
    if (daysAgo === DAYS) await setUp(person);
    const [subscriptions, support] = await Promise.all([
      demo.connect(person, 'subscriptions'),
      demo.connect(person, 'support'),
    ]);

    for (let count = 0; count < 2 + ((daysAgo * 5) % 4); count++) {
      const body = charge(RENEWALS[(daysAgo + count) % RENEWALS.length]!, `cus_${daysAgo}${count}`);
      assert.equal((await subscriptions.call('POST', '/charges', body)).status, 201);
    }
    if (daysAgo % 2 === 1)
      await chargeAndAnswer(person, support.call, 1500 + daysAgo * 450, daysAgo === 5 ? 'decline' : 'approve');
    // No policy covers this agent, so its approvals lead to a suggestion.
    if (daysAgo % 2 === 0)
      await chargeAndAnswer(person, (await demo.connect(person, 'shop')).call, 800 + daysAgo * 95, 'approve');
    if (daysAgo === 0) await leaveSomeWaiting(person, support.call);
  }
}

async function setUp(person: Person): Promise<void> {
  for (const id of ['subscriptions', 'shop']) await person('POST', '/v1/agents', { id, skills: ['payments'] });
  const subscriptions = { agent_id: 'subscriptions', daily_totals: { GBP: 25_000 }, mode: 'on' };
  await person('POST', '/v1/approval-policies', { ...POLICY, ...subscriptions });
  await person('POST', '/v1/approval-policies', { ...POLICY, agent_id: 'support', daily_totals: { GBP: 10_000 } });
  await person('POST', '/v1/rule-bundles', parse(readFileSync(SAMPLE_RULES, 'utf8')));
  await person('POST', '/v1/keys', { name: 'Card feed', authorities: ['events:write'] });
}

async function chargeAndAnswer(person: Person, agent: SampleAgent, pence: number, decision: string): Promise<void> {
  const body = charge(pence, `cus_${pence % 97}`);
  const { json } = await agent('POST', '/charges', body);
  const id = json.error?.approvals?.[0]?.id;
  assert(id, json.message);
  const note = decision === 'decline' ? 'This customer has cancelled.' : undefined;
  await person('POST', `/v1/approvals/${id}/answer`, { decision, note });
  assert.equal((await agent('POST', '/charges', body)).status, decision === 'approve' ? 201 : 403);
}

async function leaveSomeWaiting(person: Person, support: SampleAgent): Promise<void> {
  await person('POST', '/v1/people', {
    email: 'approver@example.com',
    name: 'Sample approver',
    role_ids: ['approver'],
  });
  // Adds a second gate for charges, which nobody has yet accepted for the agent's policy.
  await person('POST', '/v1/skills', { files: INVOICES_SKILL });
  await person('PUT', '/v1/agents/subscriptions', { skills: ['payments', 'invoices'] });
  await person('POST', '/v1/policy-proposals', {
    policy: { ...POLICY, agent_id: 'support', conditions: [{ field: 'amount_pence', op: '<=', value: 3000 }] },
    why: 'Every charge of up to £30 by support was approved in the last two weeks.',
  });
  for (const [index, payment] of CARD_PAYMENTS.entries()) {
    const event = { id: `card-${index}`, kind: 'card_auth', employee: `Card ${4021 + index}`, ...payment };
    await person('POST', '/v1/events', { ...event, at: new Date().toISOString() });
  }
  await support('POST', '/charges/ch_7/refunds', '{"amount_pence":2499}');
  await support('POST', '/charges', charge(3500, 'cus_58'));
  await support('POST', '/charges', '{"customer":"cus_17","amount_pence":48000,"send_receipt_to":"me@example.net"}');
}
