import { existsSync, readdirSync } from 'node:fs';
import t from 'tap';
import { signIn } from '#src/demo/participants.js';
import { folderWith } from '../support/folders.js';
import { needsProgram } from '../support/needs.js';
import { BIN, freePort, runCommand, spawnProgram } from '../support/processes.js';
import { eventually } from '../support/waiting.js';

await t.test("demo --exit tells its story, ignores the caller's database and leaves nothing behind", async (t) => {
  const folder = folderWith();
  const env = { TMPDIR: folder, COUNTERSIGN_DATABASE_URL: `postgres://127.0.0.1:${await freePort()}/none` };
  const { code, stdout, stderr } = await runCommand(t, ['demo', '--exit'], { env, cwd: folder });
  t.strictSame({ code, stderr }, { code: 0, stderr: '' });
  t.strictSame(
    [...stdout.matchAll(/→ (\d+(?: \w+: \w+)?)/g)].map(([, outcome]) => outcome),
    [
      '200',
      '403 approval_required: no_policy',
      '201',
      '201',
      '201',
      '403 approval_required: over_daily_total',
      '400 request_ambiguous: duplicate_key',
      '400 request_ambiguous: query_string',
      '400 request_ambiguous: path_form',
    ],
  );
  t.strictSame(
    [...stdout.matchAll(/(£\S+) +yes from a (\w+) +POST \/charges .*:(\d+)\}/g)].map((row) => row.slice(1)),
    [
      ['£120.00', 'person', '12000'],
      ['£20.00', 'policy', '2000'],
      ['£25.00', 'policy', '2500'],
    ],
  );
  t.strictSame(readdirSync(folder), []);
});

await t.test(
  'stock curl, with the lines that the demo prints, gets the same behaviour',
  needsProgram('curl'),
  async (t) => {
    const demo = spawnProgram(t, process.execPath, [BIN, 'demo'], { env: { TMPDIR: folderWith() } });
    const isWaiting = () => demo.lines.some((line) => line.includes('Ctrl-C'));
    await eventually('the demo has told its story', () => demo.isOver || isWaiting(), 150_000);
    t.equal(demo.stderr, '');
    const [link, charge] = demo.lines.join('\n').match(/http:\S+sign-in\S+|HTTPS_PROXY=.*\\\n *curl .*/g);

    const run = async (line) => JSON.parse((await spawnProgram(t, 'sh', ['-c', line]).exited).stdout);
    const balance = async () => (await run(charge.replace(/\/charges .*/, '/balance'))).balance_pence;
    const chargeOf = (pence) => run(charge.replace('9900', pence));
    const STORY = 12_000 + 2000 + 2500;
    t.equal(await balance(), STORY, 'a read passes');

    const { error } = await run(charge);
    t.equal(error.code, 'approval_required', 'a charge is held');
    t.equal(await balance(), STORY);

    const person = await signIn(link);
    const [{ id }] = error.approvals;
    t.has(
      (await person('GET', '/v1/approvals?status=open')).items[0],
      { id, status: 'open', money: { display: '£99.00' } },
      'the person sees it',
    );
    t.equal((await person('POST', `/v1/approvals/${id}/answer`, { decision: 'approve' })).status, 'approved');
    t.equal((await run(charge)).amount_pence, 9900, 'the retry is sent');
    t.equal((await run(charge)).error.code, 'approval_required', 'once');

    t.equal((await chargeOf('500')).amount_pence, 500, 'the policy lets out the last £5 of its day');
    t.equal((await chargeOf('1')).error.reason, 'over_daily_total', 'and not a penny more');
    t.has((await chargeOf('1,"amount_pence":999900')).error, { code: 'request_ambiguous', reason: 'duplicate_key' });
    t.equal(await balance(), STORY + 9900 + 500, 'the API received those two charges and no other');

    const kinds = new Set((await person('GET', '/v1/queue')).items.map(({ kind }) => kind));
    t.strictSame(
      kinds,
      new Set(['approval', 'event', 'proposal', 'suggestion', 'waiting_gates']),
      'the history leaves each kind of item waiting',
    );
    const days = (await person('GET', '/v1/records/daily?days=14')).items.filter(({ policy }) => policy > 0);
    t.ok(days.length >= 13, 'and two weeks for the chart');

    demo.child.kill('SIGINT');
    t.equal((await demo.exited).code, 0);
    t.notOk(existsSync(/--cacert '(.*?)'/.exec(charge)[1]), 'its files are removed');
  },
);
