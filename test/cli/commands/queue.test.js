import t from 'tap';
import { logIn } from '../../support/command-line.js';
import { QUICK_STORE, startCountersign } from '../../support/countersign.js';
import { folderWith } from '../../support/folders.js';
import { runCommand } from '../../support/processes.js';

const countersign = await startCountersign(t, { store: QUICK_STORE });
const { control } = countersign;
const idsIn = ({ stdout }) => stdout.match(/^apr_\w+/gm);

await t.test('queue shows the deciding facts and the true total, pages and filters', async (t) => {
  const w = await countersign.workspace(t);
  const { run } = await logIn(t, control, await w.person('approver'));
  t.has(await run(['queue']), { code: 0, stdout: 'Nothing is waiting.' });
  const agent = await w.withKey();
  const ids = [];
  for (const pence of [100, 30_000, 200])
    ids.push(...(await agent.post('/charges', { account: `acct_${pence}`, pence })).approvalIds);

  const first = await run(['queue', '--sort', 'largest', '--limit', '2']);
  t.strictSame(idsIn(first), [ids[1], ids[2]]);
  for (const text of ['high risk', '£300.00', 'account: "acct_30000"', w.upstream.host, 'Showing 2 of 3 waiting.'])
    t.match(first.stdout, text);
  const [cursor] = /--cursor=\S+/.exec(first.stdout);
  t.strictSame(idsIn(await run(['queue', '--sort', 'largest', cursor])), [ids[0]]);

  const filtered = await run(['queue', '--agent', 'billing', '--requires', 'charge', '--search', 'acct_200']);
  t.strictSame(idsIn(filtered), [ids[2]]);
  t.match(filtered.stdout, 'Showing 1 of 1 that match, of 3 waiting.');
});

await t.test('a person in several workspaces must name one', async (t) => {
  const [one, two] = [await countersign.workspace(t), await countersign.workspace(t)];
  const { approvalIds } = await (await two.withKey()).post('/charges', { account: 'a', pence: 1 });
  const { run } = await logIn(t, control, countersign.admin);
  t.match(await run(['queue']), { code: 2, stderr: new RegExp(`--workspace: .*${one.name}, ${two.name}`) });
  t.equal(idsIn(await run(['queue', '--workspace', one.name])), null);
  t.strictSame(idsIn(await run(['queue', '--workspace', two.name])), approvalIds);
});

await t.test('an API key can list the queue and suspend, but neither answer nor resume', async (t) => {
  const w = await countersign.workspace(t);
  const { approvalIds } = await (await w.withKey()).post('/charges', { account: 'a', pence: 1 });
  const { key } = await w.admin.post('/v1/keys', { name: 'watchdog', authorities: ['read', 'turns:open'] });
  const env = { HOME: folderWith(), COUNTERSIGN_API_KEY: key, COUNTERSIGN_CONTROL_URL: control };
  const run = (...args) => runCommand(t, args, { cwd: folderWith(), env });
  t.strictSame(idsIn(await run('queue')), approvalIds);
  t.equal((await run('approve', approvalIds[0], '--yes')).code, 3);
  t.match(await run('suspend', 'billing'), { code: 0, stdout: 'The agent billing is suspended, by watchdog' });
  t.equal((await run('resume', 'billing')).code, 3);
});

await t.test('suspend stops an agent or the workspace without a question, and resume says what is left', async (t) => {
  const w = await countersign.workspace(t);
  const { run } = await logIn(t, control, await w.person('admin'));
  const agent = await w.withKey();
  const reaches = async () => (await agent.send('GET', '/balance')).status === 200;
  for (const args of [[], ['billing', '--all']]) t.equal((await run(['suspend', ...args])).code, 2);
  t.equal((await run(['suspend', 'nobody'])).code, 5);
  t.ok(await reaches());

  const { stdout } = await run(['suspend', 'billing', '--reason', 'a loop\x1b[2J', '--json']);
  t.has(JSON.parse(stdout), { agent_id: 'billing', reason: 'a loop\x1b[2J' });
  t.notOk(await reaches());
  t.match((await run(['queue'])).stdout, /The agent billing is suspended.*Reason: "a loop\\u001b\[2J"/);

  t.match(await run(['suspend', '--all']), { code: 0, stdout: 'The whole workspace is suspended' });
  t.match(await run(['resume', 'billing']), { code: 0, stdout: 'still stopped' });
  t.notOk(await reaches());
  t.has(await run(['resume', '--all']), { code: 0, stdout: 'The workspace is resumed.' });
  t.ok(await reaches());
});
