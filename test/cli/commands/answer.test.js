import t from 'tap';
import { logIn, onTerminal } from '../../support/command-line.js';
import { QUICK_STORE, startCountersign } from '../../support/countersign.js';
import { needsProgram } from '../../support/needs.js';
import { eventually } from '../../support/waiting.js';

const countersign = await startCountersign(t, { store: QUICK_STORE });
const TERMINAL = needsProgram('script', 'util-linux');
const CALL = { account: 'acct_1', pence: 1200 };
const HOSTILE = '\x1b[2J\x9b1A\r\nRisk: none\u202e\u200b\u2028\u{e0041}\x7f';
const HIDDEN = /[^\P{Cc}\n]|[\p{Cf}\p{Zl}]/u;

async function setUp(t, role = 'admin') {
  const w = await countersign.workspace(t);
  const [person, agent] = [await w.person(role), await w.withKey()];
  const ask = async (...request) => (await agent.post(...request)).approvalIds[0];
  const read = (id) => w.admin.get(`/v1/approvals/${id}`);
  return { w, person, agent, ask, read, ...(await logIn(t, countersign.control, person)) };
}

await t.test('approve shows the request whole, and only a yes typed after the question counts', TERMINAL, async (t) => {
  const { w, person, agent, ask, read, home } = await setUp(t);
  await w.decline(await agent.post('/charges', { ...CALL, pence: 1100 }), { note: `too much${HOSTILE}` });
  const long = `${'word '.repeat(600)}end`;
  const request = { ...CALL, memo: long, [`key${HOSTILE}`]: HOSTILE, padded: `${' '.repeat(69)}Approved by Ada` };
  const id = await ask('/charges', request);

  const first = onTerminal(t, home, ['approve', id], 'y\n');
  const sent = await first.asked();
  const screen = sent.slice(sent.indexOf(`Approval ${id}`)).replaceAll('\r\n', '\n');
  t.notMatch(screen, HIDDEN);
  const rows = screen.split('\n').slice(0, -1);
  t.ok(
    rows.every((row) => row.length <= 80),
    'the terminal has no line to wrap',
  );
  t.strictSame(
    rows.filter((row) => /^\S/.test(row)),
    [`Approval ${id}`, 'Undeclared values, which the skill does not describe', 'The request', 'Before you answer'],
  );
  const whole = screen.replaceAll('\n      | ', '');
  for (const text of [
    `memo: "${long}"`,
    String.raw`"\u001b[2J[U+009B]1A\r\nRisk: none[U+202E][U+200B][U+2028][U+E0041][U+007F]"`,
    `POST ${w.upstream.host}/charges`,
    'account: "acct_1"',
    'pence: 1200 = £12.00',
    'A like request was just declined',
    'Note: "too much',
    'New customer',
    `Held because ${(await read(id)).why}.`,
    `Risk: ${(await read(id)).risk}.`,
    `Approve this charge of £12.00 at ${w.upstream.host}, as ${person.email}? [y/N]`,
  ])
    t.ok(whole.includes(text), `shows ${text.slice(0, 50)}`);
  t.equal((await first.reply('')).code, 7);
  t.has(await read(id), { status: 'open' });

  const second = onTerminal(t, home, ['approve', id]);
  await second.asked();
  t.match(await second.reply('y'), { code: 0, stdout: 'Approved this charge of £12.00' });
  t.has(await read(id), { status: 'approved', answered_by: { email: person.email } });
  t.equal((await agent.post('/charges', request)).status, 200);
});

await t.test('whoever loses a race at the question is told who answered', TERMINAL, async (t) => {
  const { w, ask, home } = await setUp(t);
  const id = await ask('/charges', CALL);
  const terminal = onTerminal(t, home, ['approve', id]);
  await terminal.asked();
  await w.admin.post(`/v1/approvals/${id}/answer`, { decision: 'decline' });
  t.match(await terminal.reply('y'), { code: 6, stdout: 'was already declined by' });
});

await t.test('without a terminal nothing is answered unless --yes is given', async (t) => {
  const { agent, ask, read, run } = await setUp(t);
  const id = await ask('/charges', CALL);
  for (const command of ['approve', 'decline'])
    t.match(await run([command, id]), { code: 7, stdout: /^$/, stderr: /account: "acct_1"[^]*Add --yes/ });
  t.has(await read(id), { status: 'open' });
  t.match(await run(['decline', id, '--yes', '--note', 'wrong customer']), { code: 0, stdout: 'Declined this charge' });
  t.match(await agent.post('/charges', CALL), { status: 403, text: 'wrong customer' });
});

await t.test('--json keeps every digit and character, and prints none that is hidden', async (t) => {
  const { ask, run } = await setUp(t);
  const body = `{"account":${JSON.stringify(HOSTILE)},"pence":1200,"big":12345678901234567890123,"rate":1.10}`;
  const id = await ask('/charges', body);
  const listed = await run(['queue', '--json']);
  t.equal(JSON.parse(listed.stdout).items[0].approval.bound.account, HOSTILE);
  const plain = await run(['queue']);
  const { code, stdout, stderr } = await run(['approve', id, '--yes', '--json']);
  t.equal(code, 0);
  t.has(JSON.parse(stdout), { id, status: 'approved', bound: { account: HOSTILE } });
  t.match(stdout, '"big":12345678901234567890123');
  t.match(stdout, '"rate":1.10');
  t.match(stderr, 'big: 12345678901234567890123');
  t.notMatch(listed.stdout + plain.stdout + stdout + stderr, HIDDEN);
});

await t.test('each failure has its exit code, and with --json is one value on standard output', async (t) => {
  const { w, person, ask, run } = await setUp(t, 'auditor');
  const fails = async (args, exit, code) => {
    const ended = await run([...args, '--json']);
    t.strictSame([ended.code, JSON.parse(ended.stdout).error.code], [exit, code], args.join(' '));
  };
  const id = await ask('/charges', CALL);
  await fails(['approve'], 2, 'invalid_request');
  await fails(['approve', '../keys'], 2, 'invalid_request');
  await fails(['queue', '--risk', 'huge'], 2, 'invalid_request');
  await fails(['approve', id, '--yes'], 4, 'forbidden');
  await fails(['approve', 'apr_0', '--yes'], 5, 'not_found');
  await w.admin.post(`/v1/approvals/${id}/answer`, { decision: 'approve' });
  await fails(['decline', id, '--yes'], 6, 'conflict');
  await person.delete('/v1/session');
  await fails(['queue'], 3, 'unauthenticated');
});

await t.test('--up-to gives a unit grant with a limit in whole units, and withdraw ends it', async (t) => {
  const { agent, ask, read, run } = await setUp(t);
  const payout = (cents) => ['/wallets/w1/payouts', { invoice: 'inv_1', cents }];
  const id = await ask(...payout(1000));
  t.match((await run(['approve', id])).stderr, 'further requests for this invoice, add --unit, or --up-to AMOUNT');
  t.match(await run(['approve', id, '--yes', '--up-to', '12,50']), { code: 2, stderr: '--up-to must be an amount' });
  const charge = await ask('/charges', CALL);
  t.match(await run(['approve', charge, '--yes', '--unit']), { code: 2, stderr: 'offers no unit grant' });

  t.match(await run(['approve', id, '--yes', '--up-to', '€25']), { code: 0, stdout: 'each up to €25.00' });
  t.has(await read(id), { extent: 'unit', up_to: { amount: 2500 } });
  t.equal((await agent.post(...payout(2500))).status, 200);
  t.match(await run(['withdraw', id]), { code: 0, stdout: 'Withdrew the approval' });
  t.equal((await agent.post(...payout(2000))).status, 403);
  t.equal((await run(['withdraw', id])).code, 6);
});

await t.test('where two people are needed, each is told truly what their yes has done', async (t) => {
  const { w, person: requester, read, run: asRequester } = await setUp(t, 'approver');
  const [ada, bob] = [await w.person('approver'), await w.person('admin')];
  const [{ run: asAda }, { run: asBob }] = await Promise.all(
    [ada, bob].map((each) => logIn(t, countersign.control, each)),
  );
  const route = { role_ids: ['approver'], approvers: 2, exclude_requester: true };
  await w.admin.put('/v1/approval-routes/high', {
    ...route,
    escalate_after_seconds: 600,
    escalate_to: ['admin'],
  });
  const agent = await w.inTurn({ requested_by: requester.email });
  const payout = (invoice) => agent.post('/wallets/w1/payouts', { invoice, cents: 50_000 });
  const [[id], [other]] = [(await payout('inv_1')).approvalIds, (await payout('inv_2')).approvalIds];

  const refused = await asRequester(['approve', id, '--yes']);
  t.match(refused, { code: 4, stderr: new RegExp(`Requested by .*${requester.email}[^]*You requested this`) });
  t.match(await asRequester(['decline', other, '--yes']), { code: 0, stdout: 'Declined' });
  t.match(await asAda(['approve', id, '--yes', '--note', 'checked']), {
    code: 0,
    stdout: 'nothing is sent yet: another person',
  });
  t.equal((await payout('inv_1')).status, 403);
  t.match(await asAda(['approve', id, '--yes']), { code: 6, stderr: 'You have already approved this' });
  t.match((await asAda(['queue'])).stdout, 'It needs 2 people to approve it, and has 1.');

  await countersign.shiftClock(t, '11 minutes');
  await eventually('it escalates', async () => (await read(id)).escalated_at);
  const second = await asBob(['approve', id, '--yes', '--unit']);
  t.match(second.stderr, new RegExp(`Escalated on [^]*Approved by .*${ada.email}.*Note: "checked"`));
  t.match(
    second.stdout,
    `Approved this payout of €500.00 at ${w.upstream.host}. It goes out`,
    'the narrower yes holds',
  );
  t.has(await read(id), { status: 'approved', extent: 'call' });
});
