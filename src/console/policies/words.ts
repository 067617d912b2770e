/** Types, paths and labels that the policy pages share. */
import type { choicesView } from '../../control/policies/choices.js';
import type { evidenceView } from '../../control/policies/evidence.js';
import type { policyView, termsView } from '../../control/policies/view.js';
import type { View } from '../api/wire.js';
import { type Option, optionsWith } from '../components/fields.js';
import { inWords } from '../components/wording.js';

export type Terms = View<typeof termsView>;
export type Policy = View<typeof policyView>;
export type Evidence = View<typeof evidenceView>;
export type Choices = View<typeof choicesView>;
export type Gate = Choices['gates'][number];

export const POLICIES = '/v1/approval-policies';
export const CHOICES = `${POLICIES}/choices`;
export const BACK: [string, string] = ['/policies', 'Auto-approval'];

/** Returns a policy's title, such as `Policy for charge by billing`. */
export function titleOf({ effect, requires, max_risk, agent_id }: Terms): string {
  const what = requires === null ? `${max_risk} risk${max_risk === 'low' ? '' : ' or lower'}` : inWords(requires);
  return `${effect === 'exclude' ? 'Exclusion' : 'Policy'} for ${what}${agent_id ? ` by ${agent_id}` : ''}`;
}

export function agentOptions({ agent_ids }: Choices, value: string): Option[] {
  return optionsWith(value, [['', 'Any agent'], ...agent_ids.map((id): Option => [id, id])]);
}
