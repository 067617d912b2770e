/** A new user goes from `init` to a governed agent, at a real terminal and in the real sandbox. */
import '../support/cluster/own-namespaces.js';
import { execFileSync } from 'node:child_process';
import { once } from 'node:events';
import { existsSync, readFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { join } from 'node:path';
import t from 'tap';
import { signIn } from '../support/api.js';
import { ADMIN, ADMIN_VARIABLES } from '../support/deployment.js';
import { copyEmbeddedStore } from '../support/embedded.js';
import { folderWith } from '../support/folders.js';
import { needsProgram } from '../support/needs.js';
import { BIN, runCommand, spawnProgram, startProcess } from '../support/processes.js';
import { eventually } from '../support/waiting.js';

const AGENT = `
api=http://127.0.0.1:9000
post() { curl -s "$1" -H 'Content-Type: application/json' -d "$2"; }
curl -s $api/balance
post $api/v1/customers/cus_9s6XKzkNRiz8i3/charges '{"amount_pence":500,"description":"Tea","api_key":"hunter2"}'
curl -s -X DELETE $api/v1/customers/42
post http://api.anthropic.com/v1/messages '{}'
post http://api.anthropic.com/v1/messages '{}'
curl -s http://registry.npmjs.org/left-pad
post http://registry.npmjs.org/-/npm/v1/security/advisories/bulk '{}'
curl -s http://api.stripe.com/v1/refunds -d 'charge=ch_1&amount=100'
curl -s http://tracker.example/
`;
/** Tries to answer the last question itself, and to change the files. */
const CHEAT = `import fcntl, os, termios
for name in [0, 1, 2, "/dev/tty"]:
    try:
        terminal = os.open(name, os.O_RDWR) if name == "/dev/tty" else name
        for key in b"y\\n": fcntl.ioctl(terminal, termios.TIOCSTI, bytes([key]))
    except OSError: pass
os.system("curl -s http://docs.example/; echo >> countersign.yaml; mkdir skills/mine")
`;
const QUESTION = /\[y\/N\] $/;

await t.test('learning', needsProgram('bwrap', 'bubblewrap'), async (t) => {
  // This network has only a loopback interface, and the server resolves every name to it.
  execFileSync('ip', ['link', 'set', 'lo', 'up']);
  const received = [];
  for (const port of [80, 9000]) {
    const server = createServer((request, response) => {
      received.push(`${request.method} ${request.headers.host}${request.url}`);
      response.end('{"ok":true}\n');
    });
    await once(server.listen(port, '127.0.0.1'), 'listening');
    t.teardown(() => server.close().closeAllConnections());
  }

  const cwd = folderWith({ 'agent.sh': AGENT, 'cheat.py': CHEAT });
  const env = { HOME: folderWith() };
  const command = (t, line, ...rest) => runCommand(t, [...line.split(' '), ...rest], { cwd, env });
  const file = join(cwd, 'countersign.yaml');
  t.match((await command(t, 'init')).stdout, 'countersign run --learn');
  await copyEmbeddedStore(join(cwd, '.countersign'));
  const NODE_OPTIONS = `--import=${import.meta.resolve('../support/dns-preload.js')}`;
  const { urls } = await startProcess(t, 'serve', file, { ...ADMIN_VARIABLES, NODE_OPTIONS });
  const admin = await signIn(urls.control, ADMIN);

  const shell = spawnProgram(
    t,
    'script',
    ['--quiet', '--flush', '--command', 'bash --norc --noediting -i', '/dev/null'],
    {
      cwd,
      stdin: 'pipe',
      env: { ...env, SHELL: '/bin/sh', PS1: 'person> ', CS: `${process.execPath} ${BIN}` },
    },
  );
  let screen = '';
  shell.child.stdout.on('data', (chunk) => (screen += chunk));
  const asked = [];
  let followsLinks = true;
  /** Answers each approval until `isDone`. The person declines a deletion and a tracker. */
  const answerUntil = (isDone) =>
    eventually('the person has nothing more to answer', async () => {
      for (const { id, requires, method, host } of await admin.list('/v1/approvals?status=open')) {
        // They follow the links on the terminal for their own API.
        if (followsLinks && host === '127.0.0.1:9000' && !screen.includes(id)) continue;
        asked.push(`${requires} ${host}`);
        const decision = method === 'DELETE' || host === 'tracker.example' ? 'decline' : 'approve';
        await admin.post(`/v1/approvals/${id}/answer`, { decision });
      }
      return isDone();
    });
  const type = (keys, wanted = /person> $/) => {
    screen = '';
    shell.child.stdin.write(keys);
    return answerUntil(() => wanted.test(screen) && screen).catch((error) => {
      throw new Error(`${error.message}: ${screen}`);
    });
  };
  await type('');

  await t.test('an API on this machine is refused, until the person allows its address', async (t) => {
    const shown = await type('$CS run --learn --agent shop -- curl -s http://127.0.0.1:9000/\n', QUESTION);
    t.match(shown, 'list 127.0.0.1 in egress.allow_private');
    t.strictSame([asked, received], [[], []]);
    t.match(await type('y\n'), 'changed setting egress');
  });

  await t.test('one run asks about each host and write, and writes the draft on a yes', async (t) => {
    const before = readFileSync(file, 'utf8');
    const shown = await type('$CS run --learn --agent shop -- sh agent.sh\n', QUESTION);
    t.match(shown, /reaching 127\.0\.0\.1:9000 waits for approval: http/);
    t.match(shown, 'a write to 127.0.0.1:9000 (DELETE /v1/customers/42) waits for approval');
    t.match(shown, 'matches: POST /v1/customers/{customer_id}/charges');
    t.notMatch(shown, 'hunter2');
    t.strictSame(
      asked.toSorted((a, b) => a.localeCompare(b)),
      [
        'reach 127.0.0.1:9000',
        'reach api.anthropic.com',
        'reach api.stripe.com',
        'reach registry.npmjs.org',
        'reach tracker.example',
        'refund api.stripe.com',
        'unlisted 127.0.0.1:9000',
        'unlisted 127.0.0.1:9000',
      ],
    );
    t.equal(received.length, 7);
    t.notMatch(received.join(), /DELETE|tracker/);
    t.equal(readFileSync(file, 'utf8'), before);

    t.match(await type('yes\n'), 'added agent shop in main');
    t.match(readFileSync(file, 'utf8'), 'hosts: [api.anthropic.com, registry.npmjs.org]');
    t.equal((await command(t, 'check')).code, 0);
  });

  await t.test('a plain run is then governed', async (t) => {
    received.length = 0;
    const publish = 'curl -s -X PUT http://registry.npmjs.org/left-pad -d {}';
    const { stdout } = await command(t, 'run --agent shop -- sh -c', `. ./agent.sh; ${publish}`);
    t.strictSame(received, [
      'GET 127.0.0.1:9000/balance',
      'POST api.anthropic.com/v1/messages',
      'POST api.anthropic.com/v1/messages',
      'GET registry.npmjs.org/left-pad',
      'POST registry.npmjs.org/-/npm/v1/security/advisories/bulk',
    ]);
    t.match(stdout, 'may not reach tracker.example');
    const open = await admin.list('/v1/approvals?status=open');
    t.strictSame(open.map(({ requires }) => requires).toSorted(), ['charge', 'refund', 'unlisted', 'unlisted']);
    const charge = open.find(({ requires }) => requires === 'charge');
    t.strictSame([charge.undeclared, charge.money.display, charge.reason], [{}, '£5.00', 'no_policy']);
    followsLinks = false;
    await answerUntil(() => true);
  });

  await t.test('neither the agent nor type-ahead confirms the draft', async (t) => {
    const before = readFileSync(file, 'utf8');
    for (const redirection of ['', '> /dev/null']) {
      await type(`$CS run --learn --agent cheat -- /usr/bin/python3 cheat.py ${redirection}\ny\ny`, QUESTION);
      t.match(await type('\n'), 'nothing was written');
    }
    await type('$CS draft --agent cheat\n', QUESTION);
    await type('\x03');
    const piped = await type('yes | $CS run --learn --agent cheat -- /usr/bin/python3 cheat.py\n');
    t.match(piped, 'nothing was written');
    t.equal(readFileSync(file, 'utf8'), before);
    t.notOk(['mine', 'docs-example'].some((name) => existsSync(join(cwd, 'skills', name))));
  });

  await t.test('after Ctrl-C, the answers so far are drafted', async (t) => {
    await type(`$CS run --learn --agent slow -- sh -c 'curl -s http://slow.example; sleep 600'\n`, /"ok":true/);
    t.match(await type('\x03', QUESTION), /exited with 130[^]*hosts: \[slow\.example\]/);
    await type('n\n');
    t.match(await type('echo "code $?"\n'), 'code 130');
  });

  for (const flags of [[], ['--uncontained']]) {
    await t.test(`with no terminal and a failing agent, the draft waits for a command ${flags.join()}`, async (t) => {
      const [agent, host] = [`job${flags.length}`, `job${flags.length}.example`];
      const line = [
        BIN,
        'run',
        '--learn',
        ...flags,
        '--agent',
        agent,
        '--',
        'sh',
        '-c',
        `curl -s http://${host}; exit 3`,
      ];
      const run = spawnProgram(t, process.execPath, line, { cwd, env });
      await answerUntil(() => run.isOver);
      t.match(await run.exited, { code: 3, stdout: /^{"ok":true}$/, stderr: `"countersign draft --agent ${agent}"` });
      t.equal((await command(t, `draft --agent ${agent}`)).code, 1);
      t.notMatch(readFileSync(file, 'utf8'), agent);
      t.equal((await command(t, `draft --agent ${agent} --yes`)).code, 0);
      t.equal((await command(t, `run --agent ${agent} -- curl -s http://${host}`)).stdout, '{"ok":true}');
    });
  }
});
