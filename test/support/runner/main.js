/**
 * Runs test files in a few long-lived processes, one file at a time in each, and prints the TAP of those that fail.
 * A process of its own would cost each file about four seconds of CPU, to load and compile the same modules again.
 */
import { fork, spawn } from 'node:child_process';
import { once } from 'node:events';
import { chmodSync, existsSync, mkdtempSync, readFileSync, rmSync, statfsSync } from 'node:fs';
import { availableParallelism, tmpdir } from 'node:os';
import { join } from 'node:path';
import { text as textOf } from 'node:stream/consumers';

const FILES = process.argv.slice(2);
/** A unit test keeps its core busy. Any other file spends about half of its time waiting. */
const JOBS_PER_CORE = FILES.every((file) => file.endsWith('.unit.test.js')) ? 1 : 2;
const JOBS = Number(process.env.JOBS ?? Math.min(availableParallelism() * JOBS_PER_CORE, 8));
const TIMEOUT_MS = 900_000;
/** A file with one of these changes or inspects its whole process, or enters namespaces, so it gets a process of its own. */
const NEEDS_PROCESS = /\b(answerNames|process\.chdir|hasLoadedSdk\w*)\(|\bassign\(process\.env|\/support\/cluster\//;
const COSTLY = /\b(onEachStore|openEmbedded|startProcess|startFleet|fuzz|holdsForAll|readerOf)\(/;
/** These take minutes, however short their files are. */
const SLOW = /\b(buildImage|copyCheckout|simulate|runFaults)\(/;
const MEMORY = '/dev/shm';

/** The tests write and delete gigabytes of stores, which is much quicker in memory. */
function scratchRoot() {
  if (process.env.TMPDIR || !existsSync(MEMORY) || !existsSync('/proc/mounts')) return tmpdir();
  const { bavail, bsize } = statfsSync(MEMORY);
  const runsPrograms = !new RegExp(` ${MEMORY} .*noexec`).test(readFileSync('/proc/mounts', 'utf8'));
  return runsPrograms && bavail * bsize > 4 * 2 ** 30 ? MEMORY : tmpdir();
}

function startWorker(env) {
  const child = fork(new URL('worker.js', import.meta.url), { env, stdio: ['ignore', 'pipe', 'pipe', 'ipc'] });
  let output = '';
  for (const stream of [child.stdout, child.stderr]) stream.setEncoding('utf8').on('data', (text) => (output += text));
  let answer;
  // tap sends messages of its own.
  child.on('message', (message) => 'ok' in message && answer(message));
  const closed = once(child, 'close');
  return {
    async run(file) {
      output = '';
      const timer = setTimeout(() => child.kill(), TIMEOUT_MS);
      child.send(file, () => {});
      const answered = new Promise((resolve) => (answer = resolve));
      const result = await Promise.race([answered, closed.then(() => ({ ok: false, pass: 0, skip: 0 }))]);
      clearTimeout(timer);
      return result;
    },
    /** It must exit by itself, which shows that its tests left no socket or timer open. */
    async stop() {
      const timer = setTimeout(() => child.kill(), 60_000);
      child.send(null, () => {});
      const [code] = await closed;
      clearTimeout(timer);
      return { ok: code === 0, output };
    },
  };
}

async function runAlone(file, env) {
  const child = spawn(process.execPath, [file], { env, stdio: ['ignore', 'pipe', 'pipe'], timeout: TIMEOUT_MS });
  const [tap, errors, [code]] = await Promise.all([textOf(child.stdout), textOf(child.stderr), once(child, 'close')]);
  const summary = tap.match(/^# \{ total: .*/m)?.[0] ?? '';
  const count = (name) => Number(new RegExp(`${name}: (\\d+)`).exec(summary)?.[1] ?? 0);
  const ok = code === 0 && summary !== '';
  if (!ok) console.log(tap, errors);
  return { ok, pass: count('pass'), skip: count('skip') };
}

const totals = { pass: 0, skip: 0, failed: [] };

async function runQueue(queue, env) {
  let worker;
  let last;
  const stop = async () => {
    const { ok, output } = (await worker?.stop()) ?? { ok: true };
    worker = undefined;
    if (ok) return;
    console.log(output);
    if (!totals.failed.includes(last)) totals.failed.push(`the process that last ran ${last}`);
  };

  for (let file = queue.shift(); file; file = queue.shift()) {
    const isAlone = NEEDS_PROCESS.test(readFileSync(file, 'utf8'));
    const start = performance.now();
    const running = isAlone ? runAlone(file, env) : (worker ??= startWorker(env)).run((last = file));
    const { ok, pass, skip, cpuMs } = await running;
    const cpu = cpuMs ? `, ${(cpuMs / 1000).toFixed(1)} s of CPU` : '';
    const times = `${((performance.now() - start) / 1000).toFixed(1)} s${cpu}`;
    console.log(`${ok ? 'ok  ' : 'FAIL'} ${file} (${pass} passed${skip > 0 ? `, ${skip} skipped` : ''}; ${times})`);
    totals.pass += pass;
    totals.skip += skip;
    if (!ok) totals.failed.push(file);
    if (!ok && !isAlone) await stop();
  }
  await stop();
}

/** A guess at how long a file takes. The longest start first, so that no core is left idle at the end. */
function weightOf(file) {
  const text = readFileSync(file, 'utf8');
  if (SLOW.test(text)) return Infinity;
  const isCostly = COSTLY.test(text) || NEEDS_PROCESS.test(text);
  return (text.length * (isCostly ? 10 : 1)) / (file.endsWith('.unit.test.js') ? 20 : 1);
}

const queue = FILES.toSorted((a, b) => weightOf(b) - weightOf(a) || 0);
const { length } = queue;
const scratch = mkdtempSync(join(scratchRoot(), 'cs-'));
// PostgreSQL runs as another user when the tests run as root.
chmodSync(scratch, 0o755);
process.once('exit', () => rmSync(scratch, { recursive: true, force: true, maxRetries: 3 }));
process.once('SIGINT', () => totals.failed.push(...queue.splice(0)));

const env = { TEST_STORE: 'quick', ...process.env, TMPDIR: scratch, TAP_TIMEOUT: '0' };
await Promise.all(Array.from({ length: JOBS }, () => runQueue(queue, env)));

const seconds = Math.round(performance.now() / 1000);
console.log(`\n${length} files, ${totals.pass} assertions passed, ${totals.skip} skipped, in ${seconds} s`);
for (const file of totals.failed) console.log(`FAIL ${file}`);
process.exitCode = totals.failed.length > 0 || length === 0 ? 1 : 0;
