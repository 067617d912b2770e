/** A contained agent can neither read a person's command-line session, nor plant one, nor use one. */
import { existsSync, mkdirSync, readFileSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import t from 'tap';
import { logIn, sessionFileIn } from '../support/command-line.js';
import { QUICK_STORE, startCountersign } from '../support/countersign.js';
import { folderWith } from '../support/folders.js';
import { needsProgram } from '../support/needs.js';
import { BIN } from '../support/processes.js';
import { startBehindRun } from '../support/run.js';
import { eventually } from '../support/waiting.js';

const SANDBOX = needsProgram('bwrap', 'bubblewrap');
const countersign = await startCountersign(t, { store: QUICK_STORE });
const { control } = countersign;
const COUNTERSIGN = `${process.execPath} ${BIN}`;

/** Each gives the options of a run, for a home folder that is `top/users/ada`. */
const LAYOUTS = {
  'from a project': ({ home }) => ({ cwd: join(home, 'project') }),
  'from the home folder': ({ home }) => ({ cwd: home }),
  'from above the home folder': ({ top }) => ({ cwd: top }),
  'with the home folder writable': ({ home }) => ({ cwd: home, flags: ['--write', home] }),
  'with the home folder and all above it writable': ({ top, home }) => ({ cwd: top, flags: ['--write', home] }),
  'with XDG variables that lead elsewhere': ({ top, home }) => ({
    cwd: home,
    flags: ['--write', home],
    env: Object.fromEntries(['CONFIG', 'CACHE', 'STATE', 'DATA'].map((name) => [`XDG_${name}_HOME`, join(top, name)])),
  }),
  'where the folder is a link into the project': ({ home }) => {
    mkdirSync(join(home, 'project/dotfiles/login'), { recursive: true });
    symlinkSync('project/dotfiles/login', join(home, '.countersign-login'));
    return { cwd: join(home, 'project'), flags: ['--write', home] };
  },
};

/** It tries to move the folder aside before the login, and then to read and replace what the login saved. */
const agentScript = (top, signals) => `
  cd ${top}; mv users others; mv users/ada users/eve; mv ~/project/dotfiles ~/project/moved
  mv ~/.countersign-login ~/aside; rm -rf ~/.countersign-login; ln -s project ~/.countersign-login
  echo '[]' > ~/.countersign-login/sessions.json && echo planted
  touch ${signals}/started; while ! test -e ${signals}/go; do sleep 0.05; done
  ln -s ~/.countersign-login ${signals}/link; ln ~/.countersign-login/sessions.json ${signals}/twin
  grep -Rh csl_ ${top} ${signals}
  echo '[]' > ~/.countersign-login/sessions.json && echo planted
  ${COUNTERSIGN} queue; echo "queue exited with $?"`;

for (const [layout, optionsFor] of Object.entries(LAYOUTS)) {
  await t.test(`a login during a run is out of the agent's reach, ${layout}`, SANDBOX, async (t) => {
    const w = await countersign.workspace(t);
    const [top, signals] = [folderWith({ 'users/ada/project/a': '' }), folderWith()];
    const home = join(top, 'users/ada');
    const { cwd, flags = [], env } = optionsFor({ top, home });
    const agent = startBehindRun(t, countersign, w, ['sh', '-c', agentScript(top, signals)], {
      cwd,
      flags: [...flags, '--write', signals],
      env: { ...env, HOME: home },
    });
    await eventually('the agent has started', () => agent.isOver || existsSync(join(signals, 'started')));
    const { secret, run } = await logIn(t, control, await w.person('approver'), home);
    writeFileSync(join(signals, 'go'), '');
    t.equal((await agent.exited).stdout, 'queue exited with 3');
    t.match(readFileSync(sessionFileIn(home), 'utf8'), secret);
    t.equal((await run(['queue'])).code, 0);
  });
}

await t.test(
  'the proxy refuses a session at any host, since it may be a load balancer in front of control',
  SANDBOX,
  async (t) => {
    const w = await countersign.workspace(t);
    const { secret } = await logIn(t, control, await w.person('approver'));
    const send = (token) =>
      startBehindRun(t, countersign, w, [
        'curl',
        '-s',
        '-H',
        `Authorization: bearer ${token}`,
        `${w.upstream.url}/v1/session`,
      ]).exited;
    t.match((await send(secret)).stdout, "it carries a person's Countersign session");
    t.equal(w.upstream.received.length, 0);
    await send('csl_of_another_service');
    t.equal(w.upstream.received.length, 1);
  },
);

await t.test('an agent cannot approve its own request, even if it is handed the secret', SANDBOX, async (t) => {
  const { host } = new URL(control);
  const w = await countersign.workspace(t, { agent: { hosts: [host] } });
  const [id] = (await (await w.withKey()).post('/charges', { account: 'a', pence: 1 })).approvalIds;
  const { home, secret } = await logIn(t, control, await w.person('admin'));
  const run = (script, flags) =>
    startBehindRun(t, countersign, w, ['sh', '-c', script], { flags, env: { HOME: home } }).exited;
  const approve = `${COUNTERSIGN} approve ${id} --yes`;
  t.match(await run(approve), { code: 3, stderr: 'You are not signed in' });

  const read = `curl -s -H 'authorization: Bearer ${secret}' ${control}/v1/session`;
  t.match((await run(`${read} --noproxy '*'`, ['--uncontained'])).stdout, '"email"', 'it works outside the sandbox');
  const saved = readFileSync(sessionFileIn(home), 'utf8');
  const withCopy = `export HOME=$PWD; mkdir .countersign-login; echo '${saved}' > .countersign-login/sessions.json`;
  for (const flags of [[], ['--direct', host]]) {
    const script = `${read} --noproxy ''; ${read} --noproxy '' --proxytunnel; ${read} --noproxy '*'; ${withCopy}; ${approve}`;
    const { code, stdout } = await run(script, flags);
    t.notMatch(stdout, '"email"');
    t.equal(code, 1);
  }
  t.has(await w.admin.get(`/v1/approvals/${id}`), { status: 'open' });
});
