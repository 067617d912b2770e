import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import t from 'tap';
import { stringify } from 'yaml';
import { folderWith, writeFiles } from '../../support/folders.js';
import { shop } from '../../support/openapi.js';
import { runCommand } from '../../support/processes.js';

const cwd = folderWith({
  'countersign.yaml': 'workspaces: { main: { agents: { clerk: { skills: [shop] } } } }',
  'shop.yaml': stringify(shop({ servers: [] })),
  'package.json': '{ "name": "shop" }',
  'own/SKILL.md': 'Mine.',
});
const out = join(cwd, 'skills/shop');
const run = (t, spec, ...flags) => runCommand(t, ['skills', 'import', spec, '--out', 'skills/shop', ...flags], { cwd });
const contents = () =>
  Object.fromEntries(readdirSync(out).map((file) => [file, readFileSync(join(out, file), 'utf8')]));

await t.test('a document becomes a skill that passes check', async (t) => {
  t.match(await run(t, 'shop.yaml'), { code: 1, stderr: /^--server: .*which host.* Nothing was written/ });
  t.notOk(existsSync(out));
  t.match(await run(t, 'shop.yaml', '--server', 'https://api.shop.example/v1'), {
    code: 0,
    stdout: /gates: 4 \(2 high, 2 medium, 0 low\).*add "shop" to an agent's skills/s,
  });
  t.match(await runCommand(t, ['check'], { cwd }), { code: 0, stdout: /gate refund: POST \/v1\/refunds in shop/ });
});

await t.test('nothing is overwritten by what is not OpenAPI, nor in a folder that no import made', async (t) => {
  const before = contents();
  t.match(await run(t, 'package.json'), {
    code: 1,
    stderr: /^package.json: This is not an OpenAPI.*Nothing was written/,
  });
  t.strictSame(contents(), before);
  t.match(await run(t, 'shop.yaml', '--out', 'own'), { code: 1, stderr: /own has files/ });
  t.strictSame(readdirSync(join(cwd, 'own')), ['SKILL.md']);
});

await t.test('a newer document keeps an edit, remembers the server, and lists what changed', async (t) => {
  writeFiles(out, { 'create-refund.md': contents()['create-refund.md'].replace('low: 5000', 'low: 100') });
  const [before, newer] = [contents(), shop({ servers: [] })];
  newer.paths['/payouts'] = { post: {} };
  writeFiles(cwd, { 'newer.json': JSON.stringify(newer) });

  const stdout = /added POST \/v1\/payouts \(post-v1-payouts.md\)/;
  t.match(await run(t, 'newer.json', '--dry-run'), { code: 0, stdout });
  t.strictSame(contents(), before);
  t.match(await run(t, 'newer.json'), { code: 0, stdout });
  t.match(contents(), { 'create-refund.md': 'low: 100,', 'post-v1-payouts.md': 'risk: high' });
});
