import { readFileSync } from 'node:fs';
import t from 'tap';
import { folderWith } from '../../support/folders.js';
import { runCommand } from '../../support/processes.js';
import { cardEvent, SAMPLE_FILE } from '../../support/rules.js';

const GOLDEN_FILE = SAMPLE_FILE.replace(/yaml$/, 'cases.jsonl');
const GOLDEN = readFileSync(GOLDEN_FILE, 'utf8').trim().split('\n');
const ALL_PASS = {
  code: 0,
  stderr: '',
  stdout: `${GOLDEN.length} of ${GOLDEN.length} cases pass with version 2026.05.`,
};

const line = (more) => JSON.stringify({ name: 'a case', event: cardEvent(), verdict: 'allow', ...more });
const run = (t, cases, bundle = readFileSync(SAMPLE_FILE)) =>
  runCommand(t, ['rules', 'test', 'rules.yaml', 'cases.jsonl'], {
    cwd: folderWith({ 'rules.yaml': bundle, 'cases.jsonl': cases }),
  });

await t.test('the sample bundle passes its golden cases', async (t) => {
  t.hasStrict(await runCommand(t, ['rules', 'test', SAMPLE_FILE, GOLDEN_FILE]), ALL_PASS);
});

await t.test('a BOM, CRLF and blank lines change nothing', async (t) => {
  t.hasStrict(await run(t, `\ufeff${GOLDEN.join('\r\n \r\n')}\r\n\r\n`), ALL_PASS);
});

await t.test('a wrong verdict or a wrong set of rules shows expected against actual, and exits 1', async (t) => {
  const event = cardEvent({ mcc: 7995, country: 'cu' });
  const cases = [
    line({ name: 'wrong verdict', verdict: 'Flag' }),
    '',
    line({ event, verdict: 'deny', fired: ['geo-sanctions', 'block-gambling'] }),
    line({ name: 'wrong rules', event, verdict: 'deny', fired: ['geo-sanctions'] }),
    line({ event, verdict: 'deny' }),
  ];
  const { code, stdout, stderr } = await run(t, cases.join('\n'));
  t.strictSame([code, stdout], [1, '2 of 4 cases pass with version 2026.05.']);
  t.strictSame(stderr.trimEnd().split('\n'), [
    'cases.jsonl:1: wrong verdict',
    '  expected: flag',
    '  actual:   allow (no rule fires)',
    'cases.jsonl:4: wrong rules',
    '  expected: deny (geo-sanctions)',
    '  actual:   deny (block-gambling, geo-sanctions)',
    '    block-gambling: No betting: merchant category 7995 is blocked.',
    '    geo-sanctions: Sanctioned countries: the country CU is blocked.',
  ]);
});

await t.test('every bad case is named by file and line, and none is run', async (t) => {
  const cases = [
    line(),
    '{"name":',
    line({ fires: [] }),
    line({ payments: [{ amount: 1.5 }] }),
    line({ verdict: 'ok' }),
  ];
  const { code, stdout, stderr } = await run(t, cases.join('\r\n'));
  t.strictSame([code, stdout], [1, '']);
  t.match(stderr.split('\n'), [
    /^cases.jsonl:2: broken JSON/,
    'cases.jsonl:3: unknown key "fires"; the nearest known one is "fired"',
    'cases.jsonl:4: payments[0].amount: must be a whole number',
    'cases.jsonl:5: verdict: must be one of allow, flag, deny',
  ]);
});

await t.test('a file with no cases, and a bad bundle, are faults', async (t) => {
  t.hasStrict(await run(t, '\n\n'), { code: 1, stderr: 'cases.jsonl:1: holds no cases\n' });
  const bundle = 'version: a\nrules:\n  - { id: cash, kind: mcc_block, severity: deny }\n';
  const stderr = 'rules.yaml:3: rules[0].mccs: is required (in the rule "cash")\n';
  t.hasStrict(await run(t, line(), bundle), { code: 1, stderr });
});
