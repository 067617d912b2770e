/** Runs the tutorial's commands as they are written, in a network of their own where its fixed ports are free. */
import '../support/cluster/own-namespaces.js';
import { execFileSync } from 'node:child_process';
import { readFileSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import t from 'tap';
import { CHECKOUT } from '../support/checkout.js';
import { folderWith } from '../support/folders.js';
import { BIN, spawnProgram } from '../support/processes.js';

const NEXT_STEP = '--- next step ---';

/** Each `sh` block, with the `text` block that follows it at once, if there is one. */
const steps = [
  ...readFileSync(join(CHECKOUT, 'docs/tutorial.md'), 'utf8').matchAll(
    /```sh\n([^]*?)```\n(?:\n```text\n([^]*?)```)?/g,
  ),
].map(([, commands, output]) => ({ commands, output }));

/** In the page, `…` stands for anything. */
function patternOf(output) {
  const pieces = output.trim().split('…');
  const exactly = (piece) => piece.replace(/[\\^$.*+?()[\]{}|]/g, '\\$&').replaceAll('\n', ' *\n');
  return new RegExp(`^${pieces.map(exactly).join('[^]*')}$`);
}

await t.test("the tutorial's commands print what it shows", async (t) => {
  execFileSync('ip', ['link', 'set', 'lo', 'up']);
  const [bin, cwd, HOME] = [folderWith(), folderWith(), folderWith()];
  symlinkSync(BIN, join(bin, 'countersign'));
  const script = `${steps.map(({ commands }) => commands).join(`echo '${NEXT_STEP}'\n`)}wait $SERVER`;
  const env = { PATH: `${bin}:${process.env.PATH}`, HOME };
  const { code, stdout, stderr } = await spawnProgram(t, 'bash', ['-ec', script], { cwd, env }).exited;

  t.equal(code, 0, 'every command succeeds', { stdout, stderr });
  const printed = stdout.split(NEXT_STEP);
  t.equal(printed.length, steps.length);
  for (const [index, { commands, output }] of steps.entries()) {
    if (output) t.match(printed[index].trim(), patternOf(output), commands.trim().split('\n').at(-1));
  }
});
