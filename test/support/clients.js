/** What the tests of real clients share. */
import { behindRun } from './run.js';

export const SENTENCE = /Not sent: this \w+( of \S+)? needs a person's approval \(apr_\w+\)/;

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
