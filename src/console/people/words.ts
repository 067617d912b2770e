/** Types and labels that the people pages share, including a description of each authority. */
import type { Authority, AUTHORITY_LABELS, KEY_AUTHORITIES } from '../../control/auth/authorities.js';
import type { keyView } from '../../control/people/api-keys.js';
import type { keyMadeView } from '../../control/people/keys-made.js';
import type { memberView } from '../../control/people/people.js';
import type { roleView } from '../../control/people/roles.js';
import type { View } from '../api/wire.js';

export type { Authority } from '../../control/auth/authorities.js';
export type Role = View<typeof roleView>;
export type KeyMade = View<typeof keyMadeView>;
export type Member = View<typeof memberView>;
export type ApiKey = View<typeof keyView>;

export const TABS: [string, string][] = [
  ['/people', 'People'],
  ['/roles', 'Roles'],
  ['/keys', 'API keys'],
  ['/account', 'Your account'],
];

/** The type holds these to the words that the API's messages use. */
export const LABELS: typeof AUTHORITY_LABELS = {
  read: 'Read everything',
  'turns:open': 'Connect agents',
  'events:write': 'Post spend events',
  'policies:propose': 'Propose policies',
  'records:dispute': 'Dispute records',
  'approvals:answer': 'Approve and decline',
  'approvals:delegate': 'Set policies and spend rules',
  'skills:write': 'Edit agents and skills',
  'people:manage': 'Manage people',
};

/** What each authority that an API key can hold is for. */
export const KEY_HINTS: Record<(typeof KEY_AUTHORITIES)[number], string> = {
  read: 'The queue, the record, policies, agents and people.',
  'turns:open': 'Starts runs of agents and makes their keys. Never give it to an agent.',
  'events:write': 'Such as card payments, for the spend rules to check.',
  'policies:propose': 'Also drafts spend rules. Nothing takes effect by itself.',
  'records:dispute': 'Marks a request that should not have been sent.',
};

export const HINTS: Record<Authority, string> = {
  ...KEY_HINTS,
  'approvals:answer': 'Answers the requests that agents wait to send, and reviews flagged payments.',
  'approvals:delegate': 'Decides what is sent with nobody watching. It works only with “Approve and decline”.',
  'skills:write': "The workspace's own, not those in the configuration files.",
  'people:manage': 'Invitations, roles and API keys.',
};
