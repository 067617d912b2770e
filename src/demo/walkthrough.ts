/** The scripted walkthrough that `countersign demo` prints. */
import assert from 'node:assert/strict';
import { join } from 'node:path';
import type { DemoContext } from './context.js';
import { charge, type Reply, signIn } from './participants.js';

interface RecordItem {
  via: string;
  money: { display: string };
  bound: { amount_pence: number };
}

const POLICY = {
  selector: 'act',
  requires: 'charge',
  agent_id: 'billing',
  max_risk: 'low',
  per_turn: 10,
  per_day: 10,
  daily_totals: { GBP: 5000 },
  mode: 'on',
};

const heading = (text: string): void => console.log(`\n${text}`);

/** Prints the real response at each step, and throws if it is not the expected one. */
export async function runWalkthrough(demo: DemoContext): Promise<{ proxyUrl: string }> {
  const person = await signIn(await demo.signInLink());
  const { proxyUrl, call: agent } = await demo.connect(person, 'billing');

  const callAndPrint = async (
    label: string,
    expected: number,
    ...call: Parameters<typeof agent>
  ): Promise<Reply['json']> => {
    const { status, json } = await agent(...call);
    const outcome = json.error ? `${json.error.code}: ${json.error.reason}` : JSON.stringify(json);
    console.log(`   ${label.padEnd(30)} → ${status} ${outcome}`);
    assert.equal(status, expected, `"${label}" should have been answered with ${expected}`);
    return json;
  };

  heading("1. The agent's read passes.");
  await callAndPrint('GET /balance', 200, 'GET', '/balance');

  heading('2. Its charge is held.');
  const held = await callAndPrint('POST /charges £120.00', 403, 'POST', '/charges', charge(12_000));
  console.log(`   "${held.message?.replace('. ', '.\n    ')}"`);

  heading('3. A person approves it, and the retry is sent.');
  await person('POST', `/v1/approvals/${held.error?.approvals?.[0]?.id}/answer`, { decision: 'approve' });
  await callAndPrint('POST /charges £120.00', 201, 'POST', '/charges', charge(12_000));

  heading('4. A person sets a policy. Small charges go out until its cap.');
  const { summary } = await person<{ summary: string }>('POST', '/v1/approval-policies', POLICY);
  console.log(`   "${summary.replace(', up to', ',\n    up to')}"`);
  await callAndPrint('POST /charges £20.00', 201, 'POST', '/charges', charge(2000));
  await callAndPrint('POST /charges £25.00', 201, 'POST', '/charges', charge(2500));
  await callAndPrint('POST /charges £15.00', 403, 'POST', '/charges', charge(1500));

  heading('5. Three tricks are rejected.');
  const twice = '{"customer":"cus_42","amount_pence":100,"amount_pence":999900}';
  await callAndPrint('the amount twice in the body', 400, 'POST', '/charges', twice);
  await callAndPrint('a second amount in the query', 400, 'POST', '/charges?amount_pence=999900', charge(100));
  await callAndPrint('POST /balance/../charges', 400, 'POST', '/balance/../charges', charge(999_900));

  heading(`6. ${'The record'.padEnd(30)}   What the API received`);
  const records = (await person<{ items: RecordItem[] }>('GET', '/v1/records?agent_id=billing')).items;
  for (const { method, url, body } of demo.api.received) {
    const record = method === 'GET' ? undefined : records.pop();
    if (method !== 'GET') assert.equal(record && charge(record.bound.amount_pence), body, 'each charge has its record');
    const entry = record ? `${record.money.display.padStart(7)}  yes from a ${record.via}` : '(not gated)';
    console.log(`   ${entry.padEnd(30)}   ${`${method} ${url} ${body}`.trim()}`);
  }
  assert.deepEqual(records, [], 'each record has its charge');
  return { proxyUrl };
}

/**
 * Returns instructions for trying the demo by hand. The link has `next`, because otherwise it takes a person with no
 * password to the page for setting one.
 */
export async function invitationToTry(demo: DemoContext, { proxyUrl }: { proxyUrl: string }): Promise<string> {
  const { api, folder } = demo;
  return `
It is still running, with two weeks of history. Be the person, in the console (the link works once):

  ${await demo.signInLink()}&next=/

In another terminal, be the agent:

  HTTPS_PROXY=${proxyUrl} \\
    curl --cacert '${join(folder, 'ca.pem')}' https://${api.host}/charges -d '${charge(9900)}'

Approve the charge in the queue, send it again, and it goes out. If your shell sets NO_PROXY or https_proxy, unset them.
The log is ${join(folder, 'countersign.log')}. Ctrl-C stops the demo and removes its files.`;
}
