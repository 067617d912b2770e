import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import fc from 'fast-check';
import t from 'tap';
import { readPolicyFile } from '#src/cli/policy-file/read.js';
import { toYaml } from '#src/cli/policy-file/write.js';
import { logIn, onTerminal } from '../../support/command-line.js';
import { QUICK_STORE, startCountersign } from '../../support/countersign.js';
import { folderWith } from '../../support/folders.js';
import { holdsForAll } from '../../support/seeded.js';

const countersign = await startCountersign(t, { store: QUICK_STORE });
const { home, run } = await logIn(t, countersign.control, countersign.admin);
const saved = (text) => join(folderWith({ 'policies.yaml': text }), 'policies.yaml');
const policies = (w, args, env) => run(['policies', ...args, '--workspace', w.name], env);
const policiesOf = (w) => w.admin.list('/v1/approval-policies');

const SMALL = `policies:
  - name: small
    selector: act
    requires: charge
    limit:
      under: 20 GBP
    per_turn: 2
    per_day: 5
bands: []
routes: {}
version: 1
`;

await t.test('whatever terms a workspace has, its export plans as no change', async (t) => {
  const w = await countersign.workspace(t);
  const awkward = [
    'no',
    '007',
    '1e3',
    '\0',
    'a\nb: c',
    '\r',
    ' x ',
    '#',
    '~',
    '',
    '2027-01-01',
    '\u0085\u2028\ufeff',
    '\ud800',
    'a: b',
    '1_0',
    '\x7f',
    '👩‍👧',
  ];
  const text = fc.oneof(
    fc.constantFrom(...awkward),
    fc.string({ unit: 'binary' }),
    fc.string({ maxLength: 200, size: 'max' }),
  );
  const figure = fc.integer({ min: 1, max: 400_000 });
  const condition = fc.oneof(
    fc.record({
      field: fc.constant('account'),
      op: fc.constant('='),
      value: fc.oneof(text, fc.boolean()),
      if_present: fc.boolean(),
    }),
    fc.record({ field: fc.constant('account'), op: fc.constant('in'), value: fc.array(text, { minLength: 1 }) }),
    fc.record({ field: fc.constant('pence'), op: fc.constantFrom('<', '>='), value: fc.maxSafeInteger() }),
  );
  const optional = {
    agent_id: fc.constant('billing'),
    limit: fc.record({ currency: fc.constant('GBP'), under: figure }),
    except: fc.constant([{ requires: 'payout' }]),
    conditions: fc.array(condition, { maxLength: 4 }),
    sum_per_day: fc.record({ field: fc.constant('pence'), max: figure }),
    daily_totals: fc.record({ GBP: fc.maxSafeNat().map((each) => each || 1), JPY: figure, KWD: figure }),
    mode: fc.constantFrom('on', 'trial'),
  };
  const terms = fc.oneof(
    { weight: 9, arbitrary: fc.record(optional, { requiredKeys: ['conditions'] }) },
    { weight: 1, arbitrary: fc.constant({ effect: 'exclude', selector: 'risk', max_risk: 'low' }) },
  );
  await holdsForAll(
    t,
    fc.asyncProperty(terms, figure, async (each, low) => {
      const policy = await w.policy(each);
      await w.admin.put('/v1/approval-bands', { currency: 'GBP', bands: { low } });
      const yaml = toYaml(await w.admin.get('/v1/policy-file'));
      const { changes } = await w.admin.post('/v1/policy-file/plan', { file: readPolicyFile(saved(yaml)).data });
      await w.revoke(policy);
      return changes.length === 0;
    }),
    50,
  );
});

await t.test('an export is readable and stable, and reads the same as people save it', async (t) => {
  const w = await countersign.workspace(t);
  const conditions = [
    { field: 'account', op: '=', value: 'x\nversion: 2\u202e' },
    { field: 'pence', op: '>', value: 150 },
  ];
  await w.policy({ limit: { currency: 'GBP', under: 2000 }, conditions });
  await w.admin.put('/v1/approval-routes/high', { role_ids: ['admin'] });
  const { stdout } = await policies(w, ['export']);
  for (const part of ['# Charges under £20 by any agent', 'under: 20.00 GBP', '150 is £1.50', '# The role admin.'])
    t.match(stdout, part);
  t.notMatch(stdout, /null|include|\u202e/);
  const file = saved('');
  await policies(w, ['export', '--output', file]);
  t.equal(readFileSync(file, 'utf8'), `${stdout}\n`);
  t.match(await policies(w, ['export', '--output', join(folderWith({}), 'missing', 'policies.yaml')]), {
    code: 1,
    stderr: /Cannot write .*policies.yaml: its folder does not exist/,
  });

  const resaved = saved(
    `\ufeff\r\n${stdout
      .replace(': act', ': Act')
      .replace(/(?<=\d)T/, ' ')
      .replaceAll('\n', '\r\n\r\n')}`,
  );
  t.match(await policies(w, ['plan', resaved, '--exit-code']), { code: 0, stdout: 'No changes' });
  t.match(await policies(w, ['plan', saved(SMALL), '--exit-code']), {
    code: 8,
    stdout: '- REVOKE the policy “charge”',
  });

  const lines = stdout.trimEnd().split('\n');
  for (let count = 0; count < lines.length; count++) {
    const { data } = readPolicyFile(saved(lines.slice(0, count).join('\n')));
    t.equal((await w.admin.call('POST', '/v1/policy-file/apply', { file: data })).status, 400, `cut at ${count}`);
  }
});

await t.test('every fault is reported with its line, and nothing is changed', async (t) => {
  const w = await countersign.workspace(t);
  const caps = 'selector: act, requires: charge, per_turn: 1, per_day: 1';
  const file = saved(`policies:
  - { name: good, ${caps} }
  - { name: GOOD, ${caps} }
  - { name: a, ${caps},
      agent_id: nobody }
  - { name: b, ${caps},
      per_dya: 3 }
  - { name: c, ${caps}, conditions: [
      { field: colour, op: "=", value: red } ] }
  - { name: d, ${caps},
      limit: { under: 5000 } }
  - { name: e, ${caps},
      agent_id: }
bands:
  - currency: GBP
    low_under: 9000 GBP
routes:
  high:
    role_ids: [wizard]
version: 1
`);
  const { code, stderr } = await policies(w, ['apply', file]);
  t.equal(code, 1);
  t.match(stderr.replaceAll(file, 'F').trimEnd().split('\n'), [
    /^F:3: .*already named "good"/,
    /^F:5: .*no agent "nobody"/,
    /^F:7: .*"per_dya".*"per_day"/,
    /^F:9: .*cannot be checked/,
    /^F:11: .*amount with its currency/,
    /^F:13: .*agent_id: must be text/,
    /^F:16: .*can be at most £5,000/,
    /^F:19: .*"wizard" is not a role/,
  ]);
  t.strictSame(await policiesOf(w), []);

  t.throws(() => readPolicyFile(saved(SMALL.replace('per_day: 5', 'per_day: 5.00'))), /:8: .*5.00 is ambiguous/);
  t.throws(() => readPolicyFile(saved('#'.repeat(2 ** 20 + 1))), /:1: .*at most 1 MiB/);
  t.throws(() => readPolicyFile(saved(`a: &a ${'x'.repeat(100_000)}\nb: [${'*a,'.repeat(20)}]`)), /:2: .*aliases/);
  t.throws(() => readPolicyFile(saved('a: &a [*a]')), /:1: /);
});

await t.test('apply asks on a terminal, and applies only what it showed', async (t) => {
  const w = await countersign.workspace(t);
  const answer = async (line, meanwhile) => {
    const terminal = onTerminal(t, home, ['policies', 'apply', saved(SMALL), '--workspace', w.name]);
    t.match(await terminal.asked(), '+ Add the policy “small”');
    await meanwhile?.();
    return (await terminal.reply(line)).code;
  };
  t.equal(await answer('n'), 7);
  t.equal(await answer('y', () => w.policy({ effect: 'exclude' })), 6);
  t.equal((await policiesOf(w)).length, 1);
  t.match(await policies(w, ['apply', saved(SMALL)]), { code: 0, stdout: /REVOKE the exclusion[^]*Applied\.$/ });
});

await t.test('apply with a key makes a proposal, and prints its link', async (t) => {
  const w = await countersign.workspace(t);
  for (const authorities of [['read', 'policies:propose'], ['policies:propose']]) {
    const { key } = await w.admin.post('/v1/keys', { name: 'CI', authorities });
    const env = { COUNTERSIGN_API_KEY: key, COUNTERSIGN_CONTROL_URL: countersign.control };
    const { stdout } = await run(['policies', 'apply', saved(SMALL), '--why', 'Merged', '--json'], env);
    t.match(JSON.parse(stdout), {
      outcome: 'proposed',
      proposal: { url: new RegExp(`/proposals/prp_\\w+\\?workspace=${w.name}$`) },
    });
  }
  t.match(await w.admin.list('/v1/policy-proposals'), { length: 1, 0: { why: 'Merged' } });
  t.strictSame(await policiesOf(w), []);
});
