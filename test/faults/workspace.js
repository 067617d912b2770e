import { stringify } from 'yaml';
import { operatorFiles } from '../support/deployment.js';
import { writeFiles } from '../support/folders.js';

/** The acts that policies cover. A refund always takes a person. */
export const ACTS = ['pay', 'notify'];

/** Each path's gates, one from each skill. `/left` and `/right` meet the same two policies in opposite orders. */
export const GATES = {
  '/single': ['pay'],
  '/left': ['pay', 'notify'],
  '/right': ['notify', 'pay'],
  '/refunds': ['refund', 'notify'],
};

const gate = (path, requires) => ({
  requires,
  matches: `POST ${path}`,
  binds: ['ref', 'payee', 'cents'],
  numbers: ['cents'],
  amount: { field: 'cents', currency: 'USD', minor_units: 2 },
  facts: { vendor: 'payee' },
  idempotency: 'header:Idempotency-Key',
  ...(requires === 'refund' && { auto: 'never' }),
});

/** It never fires. It is here so that each request takes its vendor's lock as well. */
const RULES = {
  version: 'faults',
  rules: [
    { id: 'split', kind: 'structuring', count: 999, amount: 1e12, currency: 'USD', window_days: 1, severity: 'flag' },
  ],
};

export function filesFor(upstream) {
  const skill = (place) => ({
    hosts: [upstream.host],
    gates: Object.fromEntries(
      Object.entries(GATES).flatMap(([path, acts]) => (acts[place] ? [[path.slice(1), gate(path, acts[place])]] : [])),
    ),
  });
  const files = operatorFiles(
    {
      limits: { upstream_silence: '2s', open_approvals_per_agent: 1_000_000 },
      workspaces: { main: { rule_bundle: 'rules.yaml', agents: { billing: { skills: ['first', 'second'] } } } },
    },
    { first: skill(0), second: skill(1) },
  );
  writeFiles(files.folder, { 'rules.yaml': stringify(RULES) });
  return files;
}
