/** What GitHub's description costs to import, and what its gates add to matching. docs/openapi-import.md has the method. */
import assert from 'node:assert/strict';
import { spawnSync } from 'node:child_process';
import { cpus } from 'node:os';
import { join } from 'node:path';
import { loadSkills } from '#src/config/skills/folder.js';
import { gatesOf } from '#src/engine/gate.js';
import { matchGates } from '#src/engine/matching/gates.js';
import { folderWith } from '../support/folders.js';
import { GITHUB_API } from '../support/openapi.js';
import { BIN } from '../support/processes.js';

const [TARGET_SECONDS, TARGET_RATIO] = [10, 2];
const [IMPORTS, REQUESTS, ROUNDS] = [3, 10_000, 9];
const REPORT_CPU = `data:text/javascript,process.on('exit', () => console.error(JSON.stringify(process.cpuUsage())))`;

const median = (numbers) => numbers.toSorted((a, b) => a - b)[numbers.length >> 1];
const rounded = (number) => Number(number.toFixed(2));

/** The whole command, from Node's start to its exit, on all its threads. */
function importOnce() {
  const [skills, start] = [folderWith(), performance.now()];
  const command = ['--import', REPORT_CPU, BIN, 'skills', 'import', GITHUB_API, '--out', join(skills, 'github')];
  const { status, stderr } = spawnSync(process.execPath, command, { encoding: 'utf8' });
  assert.equal(status, 0, stderr);
  const { user, system } = JSON.parse(stderr);
  return { skills, cpu: (user + system) / 1e6, clock: (performance.now() - start) / 1000 };
}

const imports = Array.from({ length: IMPORTS }, importOnce);
const [skill] = loadSkills(imports[0].skills);
const gates = gatesOf(skill);
const manifestOf = (some) => ({
  hosts: skill.hosts,
  skills: [{ ...skill, gates: some.map((gate) => ({ gate, bands: {}, coverage: { live: [], trial: [] } })) }],
});
const all = manifestOf(gates);

/** Each request has values of its own, so that nothing can be remembered from one to the next. */
function headOf(matches, index) {
  const [method, path] = matches.replace(/\{[^}]*\}/g, `v${index}`).split(' ');
  const origin = { scheme: 'https', hostname: 'api.github.com', port: 443 };
  return { method, origin, path, query: '', headers: [['Accept', 'application/json']] };
}

/** Microseconds of CPU a request. */
function round(requests, which, gated) {
  const before = process.cpuUsage();
  let covered = 0;
  for (const request of requests) covered += matchGates(request[which], request.head).skills.length;
  const { user, system } = process.cpuUsage(before);
  assert.equal(covered, gated ? requests.length : 0);
  return (user + system) / requests.length;
}

/** `cases` are operations, each with the one gate that stands against all of them. The two take turns. */
function compare(cases, gated) {
  const ready = cases.map(([matches, gate]) => ({ matches, one: manifestOf([gate]) }));
  const requests = Array.from({ length: REQUESTS }, (_, index) => {
    const { matches, one } = ready[Math.floor((index * ready.length) / REQUESTS)];
    return { head: headOf(matches, index), one, all };
  });
  const rounds = Array.from({ length: ROUNDS + 1 }, () => ['one', 'all'].map((which) => round(requests, which, gated)));
  const [one, every] = [0, 1].map((side) => median(rounds.slice(1).map((pair) => pair[side])));
  return { 'one gate, µs': rounded(one), 'all gates, µs': rounded(every), ratio: rounded(every / one) };
}

const merge = gates.find(({ requires }) => requires === 'merge_pull');
const matching = {
  'a merge': compare([[merge.matches, merge]], true),
  'each write in turn': compare(
    gates.map((gate) => [gate.matches, gate]),
    true,
  ),
  'a read': compare([['GET /repos/{owner}/{repo}/issues/{number}/comments', merge]], false),
};

const [cpu, clock] = ['cpu', 'clock'].map((key) => rounded(median(imports.map((each) => each[key]))));
const worst = Math.max(...Object.values(matching).map(({ ratio }) => ratio));
console.log(
  `${skill.operations.length} operations, ${gates.length} gates, Node ${process.version}, ${cpus()[0].model}`,
);
console.log(`The import takes ${cpu} s of CPU (${clock} s on the clock). The target is under ${TARGET_SECONDS} s.`);
console.table(matching);
console.log(
  `At worst, matching costs ${worst} times what it does with one gate. The target is ${TARGET_RATIO} at most.`,
);
if (cpu >= TARGET_SECONDS || worst > TARGET_RATIO) process.exitCode = 1;
