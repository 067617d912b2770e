/** What the sandbox adds to `run`: to a start, and to a large download. Each is set beside `run --uncontained`. */
import { parseArgs } from 'node:util';
import { ADMIN_VARIABLES, operatorFiles } from '../support/deployment.js';
import { folderWith } from '../support/folders.js';
import { BIN, spawnProgram, startProcess } from '../support/processes.js';
import { run, tearDown } from '../support/script.js';
import { hardware } from './rig/machine.js';
import { DOWNLOAD_BYTES, startNginx } from './rig/peers.js';
import { compare, target } from './rig/rounds.js';

const DOWNLOADS = 4;

const { values } = parseArgs({ options: { rounds: { type: 'string', default: '31' } } });
const pace = { rounds: Number(values.rounds) };

const host = await startNginx();
const { file } = operatorFiles({ workspaces: { main: { agents: { billing: { hosts: [host] } } } } }, {});
await startProcess(run, 'serve', file, ADMIN_VARIABLES);
const place = { cwd: folderWith(), env: { HOME: folderWith() } };

async function behindRun(flags, command) {
  const args = [BIN, 'run', '--config', file, '--agent', 'billing', ...flags, '--', ...command];
  const { code, stdout, stderr } = await spawnProgram(run, process.execPath, args, place).exited;
  if (code !== 0) throw new Error(`${command[0]} failed: ${stderr}`);
  return stdout;
}

async function start(flags) {
  const began = performance.now();
  await behindRun(flags, ['true']);
  return { ms: performance.now() - began };
}

/** By curl's own clock, so that the start is left out. */
async function download({ flags, noProxy }) {
  const report = ['--write-out', '%{size_download} %{time_total}\n'];
  const each = ['--output', '/dev/null', `https://${host}/large`];
  const command = ['curl', '--silent', '--show-error', '--fail', '--noproxy', noProxy, ...report];
  const lines = (await behindRun(flags, [...command, ...Array.from({ length: DOWNLOADS }, () => each).flat()]))
    .split('\n')
    .map((line) => line.split(' ').map(Number));
  if (lines.some(([bytes]) => bytes !== DOWNLOAD_BYTES)) throw new Error('a download was cut short');
  return { ms: lines.reduce((sum, [, seconds]) => sum + seconds * 1000, 0) };
}

console.log(hardware());
const starts = { uncontained: ['--uncontained'], contained: [] };
const started = await compare('`run -- true`', { ms: 'ms' }, starts, start, pace);
target('added to a start, in ms', started.contained.ms - started.uncontained.ms, { atMost: 300 });

const clients = {
  uncontained: { flags: ['--uncontained'], noProxy: '' },
  contained: { flags: [], noProxy: '' },
  'contained, ignoring the proxy variables': { flags: [], noProxy: '*' },
};
const { uncontained, ...contained } = await compare('a download of 1 GiB', { ms: 'ms' }, clients, download, pace);
for (const [name, { ms }] of Object.entries(contained))
  target(`added to a download, in % (${name})`, (ms / uncontained.ms - 1) * 100, { atMost: 20 });
await tearDown();
