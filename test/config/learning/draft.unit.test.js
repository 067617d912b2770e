import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import t from 'tap';
import { linesOf } from '#src/cli/learn/show.js';
import { draftFrom, isEmpty, writeDraft } from '#src/config/learning/draft.js';
import { loadConfiguration } from '#src/config/load-all.js';
import { SAMPLE_CONFIGURATION } from '#src/config/samples.js';
import { folderWith, writeFiles } from '../../support/folders.js';
import { HOST, reach, write } from '../../support/learning.js';

const ANSWERS = [reach('api.openai.com'), reach(), write('POST /charges', { amount_pence: 1 })];
const AGENTS = 'workspaces:\n  main:\n    agents:\n';

function project(text, agent_id = 'bot', answers = ANSWERS) {
  const folder = folderWith({ 'countersign.yaml': text });
  const file = join(folder, 'countersign.yaml');
  const draft = () => draftFrom({ file, workspace: 'main', agent_id, answers, workspaceSkills: [] }, {});
  return { folder, file, draft, text: () => readFileSync(file, 'utf8') };
}

await t.test('the sample keeps every line, with any line ending and a byte-order mark', async (t) => {
  const sample = readFileSync(SAMPLE_CONFIGURATION, 'utf8').replace('[payments]', '[]').replace('skills_dir', '# dir');
  const added = '      bot:\n        skills: [api-example-com]\n        hosts: [api.openai.com]\n';
  for (const saved of [(text) => text, (text) => `\uFEFF${text.replaceAll('\n', '\r\n')}`]) {
    const { draft, text } = project(saved(sample));
    const made = draft();
    t.match(linesOf(made).slice(1, 5), [/\+ +bot:/, /\+ +skills/, /\+ +hosts/, /^$/]);
    writeDraft(made);
    t.equal(text(), saved(sample + added));
    t.ok(isEmpty(draft()), 'the same answers then add nothing');
  }
});

await t.test('it adds to a file however that is written', async (t) => {
  for (const [source, kept] of [
    ['', ''],
    ['# only a comment\n', '# only a comment'],
    ['{"workspaces": {"main": {"agents": {}}}}', ''],
    ['workspaces:\n  main: # the team\n', '# the team'],
    [`${AGENTS}      bot:\n        hosts: # none yet\n`, '# none yet'],
    [`${AGENTS}      bot:\n        hosts:\n        - a.example # docs\n`, '\n        - a.example # docs\n'],
    ['workspaces:\n    main:\n        agents:\n            bot: {}\n', '\n        agents:\n'],
    [`${AGENTS}      other: &same\n        hosts: [a.example]\n      bot: *same\n`, 'hosts: [a.example]\n'],
  ]) {
    const { draft, file, text } = project(source);
    writeDraft(draft());
    const { bot } = loadConfiguration(file).settings.workspaces.main.agents;
    t.strictSame(
      [bot.skills, bot.hosts.at(-1), text().includes(kept)],
      [['api-example-com'], 'api.openai.com', true],
      source,
    );
  }
});

await t.test('an agent whose name YAML would read as something else keeps that name', async (t) => {
  for (const name of ['007', 'true', 'constructor']) {
    const { draft, file } = project(AGENTS, name);
    writeDraft(draft());
    t.strictSame(Object.keys(loadConfiguration(file).settings.workspaces.main.agents), [name]);
  }
});

await t.test('it never widens another agent through an anchor', async (t) => {
  const { draft } = project(
    `${AGENTS}      bot:\n        hosts: &both [a.example]\n      other:\n        hosts: *both\n`,
  );
  t.throws(draft, /YAML anchor/);
});

await t.test('a draft that check would reject is not offered, and one that affects others says so', async (t) => {
  t.throws(project(`${AGENTS}      other:\n        tunnel_hosts: [${HOST}]\n`).draft, /cannot be a tunnel host/);
  t.match(
    project(`${AGENTS}      other:\n        hosts: [${HOST}]\n`).draft().notes.join('\n'),
    /also applies to: other/,
  );
});

await t.test('a draft says what it newly lets another agent send', async (t) => {
  const answers = [...ANSWERS, write('POST /v1/embeddings', { model: 'm', input: 'a' })];
  const notesWith = (hosts) =>
    project(`${AGENTS}      other:\n        hosts: [${hosts}]\n`, 'bot', answers).draft().notes.join('\n');
  t.match(
    notesWith('"*"'),
    /another agent, other, .*POST \/v1\/embeddings.*needs a person\. .*passes with no approval/,
  );
  t.match(notesWith('"*"'), /another agent, other, .*POST \/charges.*a person or a policy/);
  t.notMatch(notesWith(HOST), 'another agent', 'one whose writes all passed is only held more');
});

await t.test('if a file changes or appears after the draft was shown, nothing is written', async (t) => {
  for (const path of ['countersign.yaml', 'skills/api-example-com/charge.md']) {
    const { draft, folder } = project(AGENTS);
    const made = draft();
    writeFiles(folder, { [path]: '# mine' });
    const before = readdirSync(folder, { recursive: true });
    t.throws(() => writeDraft(made), /Nothing was written/);
    t.strictSame(readdirSync(folder, { recursive: true }), before);
    t.equal(readFileSync(join(folder, path), 'utf8'), '# mine');
  }
});
