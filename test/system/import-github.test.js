import { existsSync, readFileSync } from 'node:fs';
import t from 'tap';
import { needs } from '../support/needs.js';
import { folderWith } from '../support/folders.js';
import { GITHUB_API } from '../support/openapi.js';
import { runCommand } from '../support/processes.js';

const options = needs(existsSync(GITHUB_API), 'run .ci/install-github-api');
const unnamed = (matches) => matches.replace(/[^/]*\{[^/]*/g, '{}');

await t.test("GitHub's description imports and passes check, with a gate on every write", options, async (t) => {
  const cwd = folderWith({ 'countersign.yaml': 'workspaces: { main: { agents: { coder: { skills: [github] } } } }' });
  t.match(await runCommand(t, ['skills', 'import', GITHUB_API, '--out', 'skills/github'], { cwd }), { code: 0 });
  const { code, stdout } = await runCommand(t, ['check'], { cwd });
  t.equal(code, 0);
  t.match(stdout, /gate merge_pull: PUT \S+\/merge in github; binds .*\bsha\b.*; risk high/);

  const gated = new Set([...stdout.matchAll(/gate \w+: (\S+ \S+)/g)].map(([, matches]) => unnamed(matches)));
  const writes = Object.entries(JSON.parse(readFileSync(GITHUB_API, 'utf8')).paths).flatMap(([path, item]) =>
    ['POST', 'PUT', 'PATCH', 'DELETE']
      .filter((method) => item[method.toLowerCase()])
      .map((method) => `${method} ${path}`),
  );
  t.ok(writes.length > 500);
  t.strictSame(
    writes.filter((write) => !gated.has(unnamed(write))),
    [],
  );
});
