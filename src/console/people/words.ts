/** Types and labels that the people pages share, including a description of each authority. */
import type { Authority, KEY_AUTHORITIES } from '../../control/auth/authorities.js';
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

type Meaning = { label: string; hint: string };

export const FOR_KEYS: Record<(typeof KEY_AUTHORITIES)[number], Meaning> = {
  read: { label: 'Read everything', hint: 'The queue, the record, policies, agents and people.' },
  'turns:open': { label: 'Connect agents', hint: 'Opens turns and makes agent keys. Never give it to an agent.' },
  'events:write': { label: 'Post spend events', hint: 'Such as card payments, for the spend rules to check.' },
  'policies:propose': { label: 'Propose policies', hint: 'Also drafts spend rules. Nothing takes effect by itself.' },
  'records:dispute': { label: 'Dispute records', hint: 'Marks a request that should not have gone out.' },
};

export const MEANINGS: Record<Authority, Meaning> = {
  ...FOR_KEYS,
  'approvals:answer': { label: 'Approve and decline', hint: 'Lets held requests out, and reviews flagged events.' },
  'approvals:delegate': {
    label: 'Set policies and spend rules',
    hint: 'Decides what goes out with nobody watching. It works only with “Approve and decline”.',
  },
  'skills:write': { label: 'Edit agents and skills', hint: "The workspace's own, not those in the operator's files." },
  'people:manage': { label: 'Manage people', hint: 'Invitations, roles and API keys.' },
};
