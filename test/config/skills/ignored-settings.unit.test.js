import t from 'tap';
import { parseSkill } from '#src/config/skills/skill.js';
import { faultsOf, gatePage, hasFault, HEAD, loadSkill, REQUIRED, skillWith } from '../../support/loading.js';

const CHARGE = gatePage(...REQUIRED);
const headWith = (lines) => HEAD.replace('hosts:', `${lines}\nhosts:`);
const chargeWith = (lines) => CHARGE.replace('\n---\n', `\n${lines}\n---\n`);
const faulty = (t, file, text, fault) =>
  hasFault(t, skillWith({ 'charge.md': CHARGE, [file]: text }), `skills/pay/${file}:${fault}`);

await t.test('every swap, and every one or two letters lost, in a key of SKILL.md is a fault', async (t) => {
  const without = (word) => word.split('').map((_, at) => word.slice(0, at) + word.slice(at + 1));
  const swapped = (word) => word.split('').map((_, at) => word.slice(0, at) + word.slice(at).replace(/(.)(.)/, '$2$1'));
  for (const [key, value] of Object.entries({ unlisted: 'refuse', safe_methods: '[]', hosts: '[b.example]' })) {
    const slips = [...swapped(key), ...without(key), ...(key === 'hosts' ? [] : without(key).flatMap(without))];
    const passing = slips.filter((slip) => {
      try {
        return slip !== key && parseSkill('', { 'SKILL.md': headWith(`${slip}: ${value}`) });
      } catch (error) {
        return !error.message.includes(`"${slip}" looks like a misspelling of "${key}"`);
      }
    });
    t.strictSame(passing, [], key);
  }
});

await t.test('a setting that SKILL.md would ignore is a fault', async (t) => {
  for (const [lines, fault] of [
    ['unlsited: refuse', '3: "unlsited" looks like a misspelling of "unlisted"'],
    ['unlisted_writes: refuse', '3: "unlisted_writes" looks like'],
    ['closed: true', '3: "closed" looks like'],
    ['safeMethods: []', '3: "safeMethods" looks like a misspelling of "safe_methods"'],
    ['extra_hosts: [b.example]', '3: "extra_hosts" looks like'],
    ['default: refuse', '3: "default" is not read, and its value looks like one for "unlisted"'],
    ['methods: [GET]', '3: "methods" is not read'],
    ['deny: [DELETE /accounts/*]', '3: "deny" is not read'],
    ['gates:\n  - matches: POST /charges', '3: "gates" is not read'],
    ['auto: never', '3: "auto" is not read here'],
    ['metadata:\n  unlisted: refuse', '3: "unlisted" is not read under "metadata"'],
    ['<<: { unlisted: refuse }', '3: "unlisted" is not read under "<<"'],
    ['description: |\n  Pays.\n  unlisted: refuse', '3: "unlisted" is only text here'],
    ['description: >\n  Pays.\n  unlisted: refuse', '3: "unlisted" is only text here'],
    ['description: Pays.\n  unlisted:refuse', '3: "unlisted" is only text here'],
  ]) {
    faulty(t, 'SKILL.md', headWith(lines), fault);
  }
  faulty(t, 'SKILL.md', `${HEAD}\nunlisted: refuse\n`, '8: "unlisted" is only text here');
  faulty(t, 'SKILL.md', HEAD.replace('---\n\n', '---\nsafe_methods: []\n---\n'), '5: "safe_methods" is only text');
});

await t.test("a setting that an operation's file would ignore is a fault", async (t) => {
  for (const [lines, fault] of [
    ['atuo: never', '6: "atuo" is not read here'],
    ['Must-Test: [pence]', '6: "Must-Test" is not read here'],
    ['approval.auto: never', '6: "approval.auto" is not read here'],
    ['  risk: low\nrisk: high', '7: "risk" is not read here'],
    ['limits:\n  floor: { high: 100 }', '6: "floor" is not read here'],
    ['currency_field: currency', '6: "currency_field" belongs inside the approval block'],
    ['unlisted: refuse', '6: "unlisted" is not read here; "unlisted" belongs in the SKILL.md'],
    ['hosts: [b.example]', '6: "hosts" is not read here'],
    ['---\n  auto: never', '7: "auto" is only text here'],
    ['---\nunlisted: refuse', '7: "unlisted" is only text here'],
    ['note: |\n  approval:\n    matches: POST /refunds', '6: "note" holds a second gate'],
    ['  when: { code: 007 }', '6: approval.when.code: YAML reads 007 as 7'],
    ['  when: { version: 1.0 }', '6: approval.when.version: YAML reads 1.0 as 1'],
  ]) {
    faulty(t, 'charge.md', chargeWith(lines), fault);
  }
  faulty(t, 'charge.md', CHARGE.replace('POST /', 'POST /pay.example.com/'), '4: approval.matches: leave the host out');
  faulty(t, 'charge.md', CHARGE.replace('{account}', '%7Baccount%7D'), '4: approval.matches: write a parameter');
  faulty(t, 'refund.md', '---\nauto: never\n---\n', '2: "auto" is not read, since this file has no approval block');
  faulty(t, 'inner/SKILL.md', HEAD, '3: "hosts" is not read here');
});

await t.test('a gate in any file that is not loaded is a fault, unless it is the backup of one that is', async (t) => {
  const refund = CHARGE.replace('charges', 'refunds');
  for (const file of ['refund.dm', 'refund.mdd', 'refund.md ', 'refund.md.', 'refund.json', 'refund.md.bak']) {
    faulty(t, file, refund, '2: only a .md file can declare a gate');
  }
  faulty(t, 'refund.md.txt', Buffer.from(`\uFEFF${refund}`, 'utf16le'), '2: only a .md file');
  faulty(t, '.refund.md', refund, '2: a file whose name starts with a dot is skipped');
  const backups = ['charge.md.bak', 'charge.md~', '#charge.md#', 'charge.md.orig', '.charge.md.swp', '._charge.md'];
  t.strictSame(
    faultsOf(skillWith({ 'charge.md': CHARGE, ...Object.fromEntries(backups.map((file) => [file, refund])) })),
    [],
  );
});

await t.test('UTF-16 that a program passes on as text is a fault', async (t) => {
  const text = Buffer.from(CHARGE, 'utf16le').toString();
  t.throws(() => parseSkill('', { 'SKILL.md': HEAD, 'charge.md': text }), /charge.md:1: is not UTF-8/);
});

await t.test("other tools' keys, and prose that repeats a setting, load", async (t) => {
  const others = `license: MIT\nversion: 1.2.0\nhooks: {}\nmodel: large\ntags: [a]\nrisk: unknown\nallowed-tools: [Bash]
metadata: { author: Ada, requires: { bins: [curl] } }\ndisable-model-invocation: true\nunlisted: refuse`;
  const skill = loadSkill({
    'SKILL.md': `${headWith(others)}\nunlisted: refuse\n\nDo not set \`unlisted: ask\`.`,
    'charge.md': `${chargeWith('title: Charge\nauthor: Ada')}\nrisk: high\n\nRisk: medium for most.\n\namount: 500\n`,
  });
  t.equal(skill.unlisted, 'refuse');
});

await t.test('a fault does not repeat the secret in a URL that was pasted as a host', async (t) => {
  for (const url of [
    'https://me:unseen@a.example',
    'a.example?key=unseen',
    'https://a.example/services/T1/B1/unseen',
  ]) {
    const faults = faultsOf(skillWith({ 'SKILL.md': HEAD.replace('pay.example.com', `"${url}"`) }));
    t.match(faults, [/a\.example.* is not a host/]);
    t.notMatch(faults[0], 'unseen');
  }
});

await t.test('a YAML error does not repeat the value that the parser stopped at', async (t) => {
  for (const value of ['!unseen', '|unseen', '> unseen']) {
    const faults = faultsOf(skillWith({ 'SKILL.md': headWith(`token: ${value}`) }));
    t.match(faults, [/SKILL.md:3: broken YAML: \w/]);
    t.notMatch(faults[0], 'unseen');
  }
});

await t.test('an operation that asks for approval without a gate is a fault', async (t) => {
  for (const key of ['requires_approval', 'needsApproval', 'gated']) {
    faulty(
      t,
      'refund.md',
      `---\n${key}: true\n---\n`,
      `2: "${key}" is not read, since this file has no approval block`,
    );
  }
});
