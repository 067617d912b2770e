/** Types, paths and labels that the policy pages share. */
import type { routingView } from '../../control/approvals/approval-routes.js';
import type { choicesView } from '../../control/policies/choices.js';
import type { evidenceView } from '../../control/policies/evidence.js';
import type { policyView, termsView } from '../../control/policies/view.js';
import type { suggestionView } from '../../control/suggestions/view.js';
import type { View } from '../api/wire.js';
import { type Option, optionsWith } from '../components/fields.js';

export type Terms = View<typeof termsView>;
export type Policy = View<typeof policyView>;
export type Evidence = View<typeof evidenceView>;
export type Suggestion = View<typeof suggestionView>;
export type Choices = View<typeof choicesView>;
export type Gate = Choices['gates'][number];
export type Routing = View<typeof routingView>;
export type Route = Routing['high'];

export const ROUTES = '/v1/approval-routes';
export const POLICIES = '/v1/approval-policies';
export const CHOICES = `${POLICIES}/choices`;
export const BACK: [string, string] = ['/policies', 'Auto-approval'];

/** How many people must agree to a change of this route. Any one of them could be the requester. */
export function peopleFor({ approvers, exclude_requester }: Pick<Route, 'approvers' | 'exclude_requester'>): number {
  return Math.max(approvers, exclude_requester ? 2 : 1);
}

export function agentOptions({ agent_ids }: Choices, value: string): Option[] {
  return optionsWith(value, [['', 'Any agent'], ...agent_ids.map((id): Option => [id, id])]);
}
