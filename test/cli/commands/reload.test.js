import { appendFileSync } from 'node:fs';
import t from 'tap';
import { startCountersign } from '../../support/countersign.js';
import { operatorFiles } from '../../support/deployment.js';
import { writeFiles } from '../../support/folders.js';
import { runCommand } from '../../support/processes.js';
import { startUpstream } from '../../support/upstream.js';

const countersign = await startCountersign(t);
const { files } = countersign;
const reload = (t, file = files.file) => runCommand(t, ['reload', '--config', file]);

await t.test('it applies an edit, and names what changed', async (t) => {
  const w = await countersign.workspace(t);
  const [agent, other] = [await w.withKey(), await startUpstream(t)];
  t.match(await reload(t), { code: 0, stdout: /Nothing had changed/ });
  t.equal((await agent.with({ url: other.url }).get('/')).code, 'host_not_allowed');

  w.settings.agents.billing.hosts = [other.host];
  files.write();
  t.match(await reload(t), { code: 0, stdout: `Reloaded ${files.file}.\n  changed agent billing in ${w.name}` });
  t.equal((await agent.with({ url: other.url }).get('/')).status, 200);
});

await t.test('a fault in a skill or in the file is printed, and the old configuration stays', async (t) => {
  const w = await countersign.workspace(t);
  t.teardown(() => files.write());
  delete w.settings.agents.billing;
  writeFiles(files.write().folder, { 'skills/broken/SKILL.md': '---\nname: broken\n---\n' });
  t.match(await reload(t), { code: 1, stdout: /^$/, stderr: /broken\/SKILL\.md:\d+: hosts.*\nNot reloaded/ });

  appendFileSync(files.write().file, 'nonsense: true\n');
  t.match(await reload(t), { code: 1, stderr: /countersign\.yaml:\d+: .*nonsense.*\nNot reloaded/ });
  t.equal((await (await w.withKey()).get('/')).status, 200);
});

await t.test('it names a change that needs a restart, each time', async (t) => {
  files.settings.metrics = { listen: '127.0.0.2:0' };
  files.write();
  for (const time of ['first', 'second'])
    t.match(await reload(t), { code: 0, stdout: /Restart the server to apply metrics\.listen\./ }, time);
});

await t.test('with no server, it says so', async (t) => {
  t.match(await reload(t, operatorFiles().file), {
    code: 1,
    stderr: /No server is running on .*\n {2}countersign serve/,
  });
});
