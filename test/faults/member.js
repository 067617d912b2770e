import { spawnProgram } from '../support/processes.js';
import { eventually } from '../support/waiting.js';
import { PATIENCE_MS } from './patience.js';

/** One Countersign process, through all its lives. It has `urls` while it is up. */
export function memberOf(scope, { name, bin, command, file, env }) {
  const lives = [];
  const member = {
    name,
    urls: undefined,
    /** What it said, each time that it ended without being killed. */
    crashes: [],
    lines: () => lives.flatMap(({ lines }) => lines),

    /** Control does not start while the database is unavailable, so this tries again as a supervisor would. */
    async start() {
      for (;;) {
        const life = spawnProgram(scope, process.execPath, [bin, command, '--config', file], { env });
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

    async kill() {
      member.urls = undefined;
      lives.at(-1).child.kill('SIGKILL');
      await lives.at(-1).exited;
    },
    revive: () => member.start(),
  };
  return member;
}
