/** Where no sandbox can be made, `run` starts nothing, and says why and how to mend it. */
import '../support/cluster/own-namespaces.js';
import { existsSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import t from 'tap';
import { needsProgram } from '../support/needs.js';
import { BIN, startProject, USERS } from '../support/project.js';

/** Each is what makes such a machine around a command, and what `run` must then say. */
const MACHINES = {
  'no bubblewrap': [['env', 'PATH=/nowhere'], /there is no bwrap on PATH\.\n.*\n {2}sudo apt-get install bubblewrap\n/],
  // The limit belongs to the new user namespace alone.
  'user namespaces switched off': [
    ['unshare', '--map-root-user', 'sh', '-c', 'echo 0 > /proc/sys/user/max_user_namespaces && exec "$@"', 'sh'],
    /user namespaces are switched off .*\n.*\n {2}sudo sysctl user\.max_user_namespaces=15000\n/,
  ],
  'a container, which covers parts of /proc': [
    ['unshare', '--mount', 'sh', '-c', 'mount --bind /dev/null /proc/uptime && exec "$@"', 'sh'],
    /mount proc[^]*A container must allow .*\n.*--security-opt systempaths=unconfined\n/,
  ],
};

await t.test('with no sandbox', needsProgram('bwrap', 'bubblewrap'), async (t) => {
  const project = await startProject(t, USERS.root);
  await project.ready();
  const mark = join(project.cwd, 'started');

  for (const [name, [machine, cause]] of Object.entries(MACHINES)) {
    await t.test(name, async (t) => {
      const run = (flags) => project.start(t, [...machine, ...project.runLine(flags), '/bin/touch', mark]).exited;
      const { code, stderr } = await run([]);
      t.equal(code, 1);
      t.match(stderr, cause);
      t.match(stderr, /add --uncontained\.\n$/);
      t.notOk(existsSync(mark), 'the agent was not started');

      t.match(await project.start(t, [...machine, process.execPath, BIN, 'doctor']).exited, {
        code: 1,
        stdout: /^the sandbox +failed\. No sandbox can be made/,
      });
      t.has(await run(['--uncontained']), { code: 0 });
      rmSync(mark);
    });
  }

  await t.test('a bwrap that an agent left on PATH is never run', async (t) => {
    await project.run(t, `mkdir bin; printf '#!/bin/sh\\ntouch ${mark}' > bin/bwrap; chmod +x bin/bwrap`);
    const env = { PATH: `${project.cwd}/bin:${process.env.PATH}` };
    t.has(await project.run(t, 'echo contained', { env }), { code: 0, stdout: 'contained' });
    t.notOk(existsSync(mark));
  });
});
