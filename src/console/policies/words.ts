import type { choicesView } from '../../control/policies/choices.js';
import type { evidenceView } from '../../control/policies/evidence.js';
import type { policyView, termsView } from '../../control/policies/view.js';
import type { View } from '../api/wire.js';

export type Terms = View<typeof termsView>;
export type Policy = View<typeof policyView>;
export type Evidence = View<typeof evidenceView>;
export type Choices = View<typeof choicesView>;
export type Gate = Choices['gates'][number];

export const POLICIES = '/v1/approval-policies';
export const CHOICES = `${POLICIES}/choices`;
export const BACK: [string, string] = ['/policies', 'Auto-approval'];

type Option = readonly [value: string, label: string];

export function inWords(name: string): string {
  return name.replaceAll('_', ' ');
}

export function counted(count: number, noun: string): string {
  return `${count} ${noun}${count === 1 ? '' : 's'}`;
}

/** Its title: `Policy for charge by billing`. */
export function titleOf({ effect, requires, max_risk, agent_id }: Terms): string {
  const what = requires === null ? `${max_risk} risk${max_risk === 'low' ? '' : ' or lower'}` : inWords(requires);
  return `${effect === 'exclude' ? 'Exclusion' : 'Policy'} for ${what}${agent_id ? ` by ${agent_id}` : ''}`;
}

/** Each once. A select would show its first option in place of a value that is not among them, so that one is added. */
export function optionsWith(value: string, options: Option[], label = value): Option[] {
  const all = new Map(options);
  return [...(all.has(value) ? all : all.set(value, value === '' ? 'Choose…' : `${label} (not available)`))];
}

export function agentOptions({ agent_ids }: Choices, value: string): Option[] {
  return optionsWith(value, [['', 'Any agent'], ...agent_ids.map((id): Option => [id, id])]);
}
