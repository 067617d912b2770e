/** What the tests of real clients share. */
import { spawnSync } from 'node:child_process';
import { existsSync } from 'node:fs';
import { fileURLToPath } from 'node:url';
import { needs } from './needs.js';
import { behindRun } from './run.js';

/** Debian's own, which sees Debian's packages. */
export const PYTHON = '/usr/bin/python3';
export const KUBECTL = fileURLToPath(new URL('../../.ci/kubernetes/bin/kubectl', import.meta.url));

export function needsPython(...modules) {
  const script = 'import importlib.util, sys; sys.exit(not all(map(importlib.util.find_spec, sys.argv[1:])))';
  const packages = modules.map((name) => `python3-${name}`).join(' ');
  return needs(spawnSync(PYTHON, ['-c', script, ...modules]).status === 0, `on Debian: apt-get install ${packages}`);
}

export const needsEveryClient = () => ({
  ...needsPython('requests', 'httpx', 'aiohttp', 'httplib2', 'stripe'),
  ...needs(spawnSync('sh', ['-c', 'command -v javac && command -v go']).status === 0, 'run .ci/install-programs'),
  ...needs(existsSync(KUBECTL), 'run .ci/install-kubernetes'),
});

export const SENTENCE = /Not sent: this (request to )?\w+( (of|for) \S+)? needs a person's approval \(apr_\w+\)/;

/** The proxy's decisions in a workspace, in order: each refusal's code, or who said yes. Ungated ones are left out. */
export const decisionsIn = (countersign, { name }) =>
  countersign.logs
    .filter(({ msg, workspace, decision }) => msg === 'decision' && workspace === name && decision !== 'ungated')
    .map(({ decision, code }) => code ?? decision);

/** Runs a command behind `countersign run`, and gives the JSON that it prints. */
export async function printedBy(t, countersign, workspace, command, options) {
  const { code, stdout, stderr } = await behindRun(t, countersign, workspace, command, options);
  if (code !== 0) throw new Error(`the client exited with ${code}: ${stderr}`);
  return JSON.parse(stdout);
}
