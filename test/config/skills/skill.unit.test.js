import { symlinkSync } from 'node:fs';
import { join } from 'node:path';
import t from 'tap';
import { loadConfiguration } from '#src/config/load-all.js';
import { folderWith } from '../../support/folders.js';
import { faultsOf, gatePage, hasFault, HEAD, load, loadSkill, REQUIRED, skillWith } from '../../support/loading.js';

const CHARGE = gatePage(...REQUIRED, 'risk: medium', 'body: json');
const BLOCK = `approval:\n${REQUIRED.map((line) => `  ${line}\n`).join('')}`;
const indented = (text, by = '  ') => text.replace(/^(?=.)/gm, by);
const page = (frontmatter) => `---\n${frontmatter}---\n`;

const identityOf = ({ version, operations }) => ({ version, key: operations[0].gate.key });
const CLEAN = identityOf(loadSkill({ 'charge.md': CHARGE }));

const faultyPages = (t, cases, file = 'charge.md') => {
  for (const [text, fault] of cases) hasFault(t, skillWith({ [file]: text }), `skills/pay/${file}:${fault}`);
};

await t.test('every Markdown file below a skill is an operation, gated if it has an approval block', async (t) => {
  const skill = loadSkill({
    'balance.md': '# Balance\n',
    'cards/charge.MD': CHARGE,
    'charge.md.bak': CHARGE,
    'logo.png': Buffer.from([0x89, 0, 0xff]),
    '.draft.md': '---',
  });
  t.hasStrict(skill, { id: 'pay', hosts: ['pay.example.com'], prose: 'Moves money.' });
  t.strictSame(
    skill.operations.map(({ file, prose, gate }) => [file, prose, gate?.requires]),
    [
      ['balance.md', '# Balance', undefined],
      ['cards/charge.MD', 'Charges a card.', 'charge'],
    ],
  );
});

await t.test('an empty, doubled or broken block is a fault', async (t) => {
  faultyPages(t, [
    [page('title: x\napproval:\n'), '3: the approval block is empty'],
    [page('approval: {}\n'), '2: the approval block is empty'],
    [page('approval: required\n'), '2: approval: must be a mapping'],
    [page(BLOCK + BLOCK), '6: duplicate key "approval"'],
    [gatePage('requires: charge', 'matches: a: b', 'binds: []'), '4: broken YAML'],
    [`\n---\n${BLOCK}`, '2: the frontmatter is never closed'],
    ['\n', '1: is empty'],
    [page('- a list\n'), '2: the frontmatter must be a mapping'],
  ]);
});

await t.test('a misspelt approval is a fault', async (t) => {
  for (const key of ['Approval', 'aproval', 'approvals', 'apporval']) {
    faultyPages(t, [[page(BLOCK.replace('approval', key)), `2: "${key}" looks like a misspelling of "approval"`]]);
  }
  faultyPages(t, [[page(BLOCK.replace('approval', 'gate')), '2: "gate" holds a gate']]);
});

await t.test('a misplaced approval is a fault', async (t) => {
  const outside = 'this approval block is outside the frontmatter';
  faultyPages(t, [
    [BLOCK, `1: ${outside}`],
    [`# Charge\n\n${page(BLOCK)}`, `4: ${outside}`],
    [page('title: x\n') + page(BLOCK), `5: ${outside}`],
    [`—\n${BLOCK}—\n`, `2: ${outside}`],
    ['+++\n[approval]\nmatches = "POST /charges"\n+++\n', `3: ${outside}`],
    ['{ "approval": { "requires": "charge" } }\n', `1: ${outside}`],
    ['---\n---\napproval: { requries: charge, matches: POST /charges }\n---\n', `3: ${outside}`],
    ['{"approval":{"note":"x","matches":"POST /charges"}}\n', `1: ${outside}`],
    [page(`metadata:\n${indented(BLOCK)}`), '2: "metadata" holds a gate'],
    [page(`${BLOCK}auto: never\n`), '6: "auto" belongs inside the approval block'],
    [page(`description: |\n  Charges.\n${indented(BLOCK)}`), '4: this is not read as a gate'],
    [page(indented(BLOCK, '\u00a0'.repeat(4))), '2: this is not read as a gate'],
  ]);
});

await t.test('a gate in a file where it would not count is a fault', async (t) => {
  faultyPages(t, [[HEAD.replace('hosts:', `${BLOCK}hosts:`), "3: a gate belongs in an operation's own"]], 'SKILL.md');
  for (const file of ['charge.md.txt', 'charge.markdown', 'charge.yaml', 'charge']) {
    faultyPages(t, [[CHARGE, '2: only a .md file can declare a gate']], file);
  }
  for (const file of ['skills/charge.md', 'skills/charge.yaml']) {
    hasFault(t, { [file]: CHARGE }, `${file}:2: a gate belongs in a skill's folder`);
  }
});

await t.test('other keys beside approval are left alone', async (t) => {
  const others = 'title: Charge\ntags: [money]\napproved: true\napprover: { name: Ada }\nmetadata: { owner: ops }\n';
  t.strictSame(identityOf(loadSkill({ 'charge.md': CHARGE.replace('approval:', `${others}approval:`) })), CLEAN);
  t.equal(loadSkill({ 'read.md': page(`${others}requires: a token\n`) }).operations[0].gate, null);
  t.equal(loadSkill({ 'SKILL.md': HEAD.replace('hosts:', 'license: MIT\nallowed-tools: [Bash]\nhosts:') }).id, 'pay');
});

await t.test('ordinary prose is not mistaken for a gate', async (t) => {
  for (const prose of [
    'This call needs no approval: it only reads.',
    'Approval:\n\nNote: finance answers within a day.',
    'Approvals:\n  Alice: charges\n  Bob: refunds',
    'Matches: anything under /reports',
    'The answer:\n\n    {\n      "approval": { "status": "granted" }\n    }',
    '# Balance\n\n---\n\nA rule above, and one below.\n\n---',
  ]) {
    t.hasStrict(loadSkill({ 'read.md': prose }).operations, [{ prose, gate: null }], JSON.stringify(prose));
  }
  const openapi = 'properties:\n  approval:\n    type: string\n';
  t.strictSame(loadSkill({ 'openapi.yaml': openapi }).operations, []);
});

await t.test('SKILL.md must be there, with a name and hosts', async (t) => {
  const headWith = (line) => HEAD.replace('hosts:', `${line}\nhosts:`);
  hasFault(t, { 'skills/pay/charge.md': CHARGE }, 'skills/pay/SKILL.md:1: is missing');
  faultyPages(
    t,
    [
      [page('hosts: [a.example]\n'), '2: name: is required'],
      [page('name: pay\nhosts: []\n'), '3: hosts: must name at least one host'],
      [page('name: pay\nhosts: [a.example/v1]\n'), '3: hosts[0]: "a.example/v1" is not a host'],
      [page('name: pay\nhost: [a.example]\n'), '3: "host" looks like a misspelling of "hosts"'],
      [headWith('allow: [/socket]'), '3: allow[0]: must be a method and a path'],
      [headWith('unlisted: deny'), '3: unlisted: must be one of allow, ask, refuse'],
      [headWith('allow: [{ matches: POST /mcp }]'), '3: allow[0].when: is required'],
      [headWith('allow: [{ matches: POST /mcp, when: { method: ping } }]'), '3: when needs a gate on POST /mcp'],
      [headWith('safe_methods: []'), '3: safe_methods needs unlisted: ask or refuse'],
      [headWith('safe_methods: [POST]'), '3: safe_methods[0]: must be one of GET, HEAD, OPTIONS'],
      [headWith('graphql_names: [team]'), '3: graphql_names: must give a name for each path'],
      [headWith('graphql_names: { a/b: "{id}" }'), '3: graphql_names["a/b"]: must be a path of fields'],
      [headWith('graphql_names: { team: {name} }'), '3: graphql_names.team: must be text in quotes'],
      [headWith('graphql_names: { team: $name }'), '3: graphql_names.team: must have an argument in braces'],
      [headWith('graphql_names: { team: "{key} {a.b.c}" }'), '3: graphql_names.team: must have an argument in braces'],
      [headWith('graphql_names: { team: "{input.id}" }'), '3: graphql_names.team: {input.id} must start with a field'],
      [
        headWith('graphql_names: { team.team: "{team.key}" }'),
        '3: graphql_names["team.team"]: {team.key} must start with',
      ],
      [headWith('graphql_names: { team: "{name}" }'), '3: graphql_names needs a gate that has body: graphql'],
      [headWith('refusal: xml'), '3: refusal: must be one of json, aws, graphql, kubernetes, slack, mcp'],
    ],
    'SKILL.md',
  );
});

await t.test('two skills cannot share a name, nor two gates their requires and matches', async (t) => {
  hasFault(t, { ...skillWith({}), 'skills/pay2/SKILL.md': HEAD }, 'skills/pay2/SKILL.md:1: the skill in');
  hasFault(t, skillWith({ 'a.md': CHARGE, 'b.md': CHARGE }), 'skills/pay/b.md:2: a.md has the same requires and');
});

await t.test('the faults of every file are reported together', async (t) => {
  const faults = faultsOf({ ...skillWith({ 'a.md': BLOCK, 'b.md': BLOCK }), 'skills/mail/send.md': '' });
  const places = faults.map((fault) => fault.split(': ')[0]);
  t.strictSame(places, ['skills/mail/SKILL.md:1', 'skills/pay/a.md:1', 'skills/pay/b.md:1']);
});

await t.test(
  'a byte-order mark, line ends, blank lines and letter case keep the version and the gate key',
  async (t) => {
    for (const [what, resave] of Object.entries({
      BOM: (text) => `\uFEFF${text}`,
      CRLF: (text) => text.replaceAll('\n', '\r\n'),
      CR: (text) => text.replaceAll('\n', '\r'),
      'blank lines': (text) => `\n\n${text.replaceAll('\n', '\n\n')}`,
      'trailing spaces': (text) => text.replaceAll('\n', '  \n'),
      'no last line end': (text) => text.trimEnd(),
      'letter case': (text) =>
        text.replace('POST', 'post').replace(/medium|json|example/g, (each) => each.toUpperCase()),
    })) {
      t.strictSame(identityOf(loadSkill({ 'SKILL.md': resave(HEAD), 'charge.md': resave(CHARGE) })), CLEAN, what);
    }
    const { skills } = load({ 'skills/pay/skill.md': HEAD, 'skills/pay/charge.md': CHARGE });
    t.strictSame(identityOf(skills[0]), CLEAN, 'skill.md');
  },
);

await t.test('a fault keeps its line in a file saved on Windows', async (t) => {
  const text = `\uFEFF\n${gatePage(...REQUIRED, 'risk: severe')}`.replaceAll('\n', '\r\n');
  faultyPages(t, [[text, '7: approval.risk']]);
});

await t.test('a file that is not UTF-8 gets a message, and is never taken for ungated prose', async (t) => {
  const files = [
    Buffer.from(`\uFEFF${CHARGE}`, 'utf16le'),
    Buffer.from(CHARGE, 'utf16le').swap16(),
    Buffer.from(`${CHARGE}£`, 'latin1'),
  ];
  for (const bytes of files) faultyPages(t, [[bytes, '1: is not UTF-8 text; save it as UTF-8']]);
});

await t.test('a folder mounted from a ConfigMap loads once, through its links', async (t) => {
  const folder = folderWith({
    'countersign.yaml': '',
    'skills/..2027_01_01/pay/SKILL.md': HEAD,
    'skills/..2027_01_01/pay/charge.md': CHARGE,
  });
  const link = (target, name) => symlinkSync(target, join(folder, 'skills', name));
  const skills = () => loadConfiguration(join(folder, 'countersign.yaml')).skills;
  link('..2027_01_01', '..data');
  link('..data/pay', 'pay');
  t.strictSame(skills().map(identityOf), [CLEAN]);

  link('..data/gone.md', 'gone.md');
  t.throws(skills, /gone\.md:1: cannot be read \(ENOENT\)/, 'a broken link may have held a gate');
});

await t.test("editing prose, a file's name or a list's order changes the version and not the gate's key", async (t) => {
  for (const files of [
    { 'charge.md': `${CHARGE}At once.` },
    { 'charge.md': CHARGE, 'SKILL.md': `${HEAD}In pence.` },
    { 'bill.md': CHARGE },
    { 'charge.md': CHARGE.replace('account, pence', 'pence, account') },
  ]) {
    const { version, key } = identityOf(loadSkill(files));
    t.not(version, CLEAN.version);
    t.equal(key, CLEAN.key);
  }
});

await t.test("editing the declaration, the hosts or the skill's name changes the gate's key", async (t) => {
  for (const files of [
    { 'charge.md': CHARGE.replace('medium', 'low') },
    { 'charge.md': CHARGE.replace(', pence', '') },
    { 'SKILL.md': HEAD.replace('.com', '.org') },
    { 'SKILL.md': HEAD.replace('name: pay', 'name: bill') },
    { 'SKILL.md': HEAD.replace('hosts:', 'free: [memo]\nhosts:') },
  ]) {
    t.not(identityOf(loadSkill({ 'charge.md': CHARGE, ...files })).key, CLEAN.key);
  }
});
