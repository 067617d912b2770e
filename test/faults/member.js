import { fileURLToPath } from 'node:url';
import { spawnProgram } from '../support/processes.js';
import { eventually } from '../support/waiting.js';
import { PATIENCE_MS } from './patience.js';

const CLOCK = fileURLToPath(new URL('shifted-clock.cjs', import.meta.url));

/** One Countersign process, through all its lives. It has `urls` while it is up. */
export function memberOf(scope, { name, bin, command, file, env, flags = [] }) {
  const lives = [];
  const member = {
    name,
    urls: undefined,
    /** What it said, each time that it ended without being killed. */
    crashes: [],
    lines: () => lives.flatMap(({ lines }) => lines),

    /** Gives a function that gives the lines which this life of the process has logged since. */
    fromNow() {
      const { lines } = lives.at(-1);
      const { length } = lines;
      return () => lines.slice(length);
    },

    setClock: (ms) => void lives.at(-1).child.stdin.write(`${ms}\n`),

    /** Control does not start while the database is unavailable, so this tries again as a supervisor would. */
    async start() {
      for (;;) {
        const args = [...flags, '--require', CLOCK, bin, command, '--config', file];
        const life = spawnProgram(scope, process.execPath, args, { env, stdin: 'pipe' });
        life.child.stdin.on('error', () => {});
        lives.push(life);
        const readyLine = () => life.lines.find((line) => line.includes('"msg":"ready"'));
        await eventually(`${name} starts`, () => life.isOver || readyLine(), PATIENCE_MS);
        if (readyLine()) {
          member.urls = JSON.parse(readyLine());
          void life.exited.then(({ stderr }) => life.child.killed || member.crashes.push(stderr));
          return;
        }
        if (lives.length === 1 || command !== 'control') throw new Error(`${name} does not start: ${life.stderr}`);
      }
    },

    async kill(signal = 'SIGKILL') {
      member.urls = undefined;
      lives.at(-1).child.kill(signal);
      await lives.at(-1).exited;
    },
    revive: () => member.start(),
  };
  return member;
}
