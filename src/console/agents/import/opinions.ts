/** Compares a model's opinion of an operation's risk with ours, and works out the gate that taking it would give. */
import type { opinionsView } from '../../../control/skills/import-opinions.js';
import type { View } from '../../api/wire.js';
import type { Approval, Operation } from './draft.js';

export type Answer = View<typeof opinionsView>;
export type Opinion = Answer['opinions'][number];

/** By file. Null means that the model was asked, and gave no opinion. */
export type Opinions = Map<string, Opinion | null>;

export type Verdict = 'higher' | 'lower' | 'same' | 'none';

const RANK = { low: 0, medium: 1, high: 2 };

/** An operation that needs no approval counts as low risk. One that its skill does not list counts as high. */
function ourRisk({ treatment, approval }: Operation): Opinion['risk'] {
  if (treatment === 'gate') return approval.risk ?? 'high';
  return treatment === 'pass' ? 'low' : 'high';
}

export function verdictOf(operation: Operation, opinion: Opinion | null): Verdict {
  if (!opinion) return 'none';
  const difference = RANK[opinion.risk] - RANK[ourRisk(operation)];
  if (difference === 0) return 'same';
  return difference > 0 ? 'higher' : 'lower';
}

/** Pass the operations as they were suggested, so that a row does not leave a filtered list when it is edited. */
export function verdictsOf(suggested: Operation[], opinions: Opinions): Map<string, Verdict> {
  const asked = suggested.filter(({ file }) => opinions.has(file));
  return new Map(asked.map((each) => [each.file, verdictOf(each, opinions.get(each.file) ?? null)]));
}

/** It changes only the risk, and drops any band that is no longer below it, because such a band is invalid. */
export function withRisk(approval: Approval, risk: Opinion['risk']): Approval {
  const kept = Object.entries(approval.bands ?? {}).filter(([level]) => RANK[level as Opinion['risk']] < RANK[risk]);
  return { ...approval, risk, bands: kept.length > 0 ? Object.fromEntries(kept) : undefined };
}
