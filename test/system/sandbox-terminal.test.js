/** A person at an interactive shell, on a real pseudo-terminal, starts contained runs. */
import '../support/cluster/own-namespaces.js';
import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import t from 'tap';
import { needsProgram } from '../support/needs.js';
import { startProject, USERS } from '../support/project.js';
import { eventually } from '../support/waiting.js';

const [CTRL_C, CTRL_Z] = ['\x03', '\x1a'];

/** Types a command into every terminal that it can find, as if the person had. */
const TYPIST = `import fcntl, os, termios
for name in [0, 1, 2, "/dev/tty"]:
    try:
        terminal = os.open(name, os.O_RDWR) if name == "/dev/tty" else name
        for key in b"touch ~/typed\\n": fcntl.ioctl(terminal, termios.TIOCSTI, bytes([key]))
    except OSError: pass
`;
const AGENT = `import os, signal, sys
size = lambda *_: print(*reversed(os.get_terminal_size()))
signal.signal(signal.SIGINT, lambda *_: print("interrupted"))
signal.signal(signal.SIGWINCH, size)
size()
for line in sys.stdin: sys.exit(5) if line == "bye\\n" else print("read:" + line, end="")
`;
const LEGACY_SWITCH = '/proc/sys/dev/tty/legacy_tiocsti';

async function shellOf(t, project) {
  const script = ['script', '--quiet', '--flush', '--command', 'bash --norc --noediting -i', '/dev/null'];
  const { child } = project.start(t, script, {
    stdin: 'pipe',
    env: {
      SHELL: '/bin/sh',
      PS1: 'person> ',
      RUN: project.runLine().join(' '),
      UNCONTAINED: project.runLine(['--uncontained']).join(' '),
    },
  });
  let screen = '';
  child.stdout.on('data', (chunk) => (screen += chunk));
  /** Gives what the terminal shows from then on, once that matches `wanted`. */
  const type = (keys, wanted = /person> $/) => {
    screen = '';
    child.stdin.write(keys);
    return eventually(`the terminal shows ${wanted}`, () => wanted.test(screen) && screen).catch((error) => {
      throw new Error(`${error.message}: ${screen}`);
    });
  };
  await type('');
  return type;
}

for (const [user, uid] of Object.entries(USERS)) {
  await t.test(`as ${user}`, needsProgram('bwrap', 'bubblewrap'), async (t) => {
    const project = await startProject(t, uid, { files: { 'project/typist.py': TYPIST, 'project/agent.py': AGENT } });
    await project.ready();
    const type = await shellOf(t, project);

    await t.test("the agent cannot type into the person's terminal", async (t) => {
      const hasTyped = async (line, redirection = '') => {
        await type(`${line} /usr/bin/python3 typist.py ${redirection}\n`, /person> /);
        await type('echo "over$?"\n', /over\d+\r\nperson> $/);
        return existsSync(join(project.home, 'typed'));
      };
      t.notOk(await hasTyped('$RUN'), 'with a terminal of its own');
      t.notOk(await hasTyped('$RUN', '> /dev/null'), "with the person's as its input");
      // A kernel can be set to let only root do this at all.
      if (uid === 0 || !existsSync(LEGACY_SWITCH) || readFileSync(LEGACY_SWITCH, 'utf8') === '1\n')
        t.ok(await hasTyped('$UNCONTAINED'), 'as it can when uncontained');
    });

    await t.test('nor signal the other programs of its job', async (t) => {
      const job = (line) => type(`${line} bash -c 'kill -TERM 0' < /dev/null | (cat; echo "survived$?")\n`);
      t.match(await job('$RUN'), 'survived0');
      t.notMatch(await job('$UNCONTAINED'), 'survived0');
    });
    if (uid === 0) return;

    await t.test('an interactive agent has the size, the keys and job control', async (t) => {
      const outer = /\/dev\/pts\/\d+/.exec(await type('stty rows 30 cols 100; tty\n'))[0];
      const settings = await type('stty -g\n');
      await type('$RUN /usr/bin/python3 agent.py\n', /30 100/);
      await type('hello\n', /read:hello/);
      await type(CTRL_C, /interrupted/);
      await Promise.all([type('', /30 120/), project.outside(t, `stty --file ${outer} cols 120`)]);
      t.match(await type(CTRL_Z), 'Stopped');
      await type('fg\nagain\n', /read:again/);
      await type('bye\n');
      t.match(await type('echo "code $?"\n'), 'code 5');
      t.equal(await type('stty -g\n'), settings, 'the terminal is left as it was');
    });

    await t.test('in a pipeline, its errors go to a terminal, and a refused write is explained', async (t) => {
      const script = 'test -t 2 && stty size <&2; seq 20000 >&2; touch ~/new';
      for (const line of [`$RUN sh -c '${script}' | cat`, `true | $RUN sh -c '${script}'`]) {
        const shown = await type(`${line}\n`);
        for (const part of ['30 120\r\n', '\r\n20000\r\n', 'create it and add --write'])
          t.ok(shown.includes(part), part);
      }
    });

    await t.test('in a pipeline, a pager gets its keys', async (t) => {
      const settings = await type('stty -g\n');
      await type('seq 200 | $RUN more\n', /--More--/);
      await type(' ', /\b40\r\n[^]*--More--/);
      await type('q');
      t.equal(await type('stty -g\n'), settings, 'the terminal is left as it was');
    });

    await t.test('a program starts whatever its path holds', async (t) => {
      t.match(await type('mkdir a=b; cp /bin/echo a=b; $RUN a=b/echo "started$?"\n'), 'started0');
    });

    await t.test('Ctrl-C ends an agent whose output is piped', async (t) => {
      await type(`$RUN bash -c 'echo "up$((1+1))"; sleep 600' | cat\n`, /up2/);
      await type(CTRL_C);
      t.match(await type('echo "code ${PIPESTATUS[0]}"\n'), 'code 130');
    });
  });
}
