/** The operator's files for a run: its workspaces, agents and gates. */
import { stringify } from 'yaml';
import { operatorFiles } from '../support/deployment.js';
import { writeFiles } from '../support/folders.js';

/** The agents work in these. There are two, so that a fault which stops one leaves traffic for the other faults. */
export const BUSY = ['east', 'west'];
/** A lengthy fault locks one of these for up to thirty seconds, and brings its own traffic. */
export const QUIET = ['quiet-1', 'quiet-2', 'quiet-3'];

/** The acts that policies cover. */
export const ACTS = ['pay', 'notify'];
/** The other acts, and how many people must approve each. */
export const PEOPLE_NEEDED = { refund: 1, credit: 1, wire: 2 };

/** Each path's gates, one from each skill. `/left` and `/right` meet the same two policies in opposite orders. */
export const GATES = {
  '/single': ['pay'],
  '/left': ['pay', 'notify'],
  '/right': ['notify', 'pay'],
  '/refunds': ['refund', 'notify'],
  '/credits': ['credit'],
  '/wires': ['wire'],
};
export const FIELDS = ['ref', 'payee', 'cents'];

const gate = (path, requires) => ({
  requires,
  matches: `POST ${path}`,
  binds: FIELDS,
  numbers: ['cents'],
  risk: PEOPLE_NEEDED[requires] === 2 ? 'high' : 'medium',
  amount: { field: 'cents', currency: 'USD', minor_units: 2 },
  facts: { vendor: 'payee' },
  idempotency: 'header:Idempotency-Key',
  ...(requires in PEOPLE_NEEDED && { auto: 'never' }),
});

/** It never fires. It is here so that each request takes its vendor's lock as well. */
const RULES = {
  version: 'faults',
  rules: [
    { id: 'split', kind: 'structuring', count: 999, amount: 1e12, currency: 'USD', window_days: 1, severity: 'flag' },
  ],
};

export function filesFor(upstream, tokenServer) {
  const skill = (place) => ({
    hosts: [upstream.host],
    gates: Object.fromEntries(
      Object.entries(GATES).flatMap(([path, acts]) => (acts[place] ? [[path.slice(1), gate(path, acts[place])]] : [])),
    ),
  });
  const skills = ['first', 'second'];
  const agents = { billing: { skills }, delegate: { skills, credentials: ['api'] } };
  const files = operatorFiles(
    {
      limits: { upstream_silence: '1s', open_approvals_per_agent: 1_000_000 },
      turns: { roll_after: '8s' },
      secrets_dir: tokenServer.secretsDir,
      credentials: {
        api: { skill: 'first', kind: 'oauth', grant: 'refresh_token', token_url: tokenServer.url, client_id: 'faults' },
      },
      workspaces: Object.fromEntries([...BUSY, ...QUIET].map((name) => [name, { rule_bundle: 'rules.yaml', agents }])),
    },
    { first: skill(0), second: skill(1) },
  );
  writeFiles(files.folder, { 'rules.yaml': stringify(RULES) });
  return files;
}
