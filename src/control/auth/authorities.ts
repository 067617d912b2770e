/** Defines the authorities, which are the API's permissions, and the roles that hold them. */
import type { Sql } from '../../db/database.js';

/** An API key can hold only these. None of them can answer an approval or give an agent more access. */
export const KEY_AUTHORITIES = ['read', 'turns:open', 'events:write', 'policies:propose', 'records:dispute'] as const;

export const AUTHORITIES = [
  ...KEY_AUTHORITIES,
  'approvals:answer',
  'approvals:delegate',
  'skills:write',
  'people:manage',
] as const;
export type Authority = (typeof AUTHORITIES)[number];

/** What people call each authority. A message uses these, because the console shows it as it is. */
export const AUTHORITY_LABELS = {
  read: 'Read everything',
  'turns:open': 'Connect agents',
  'events:write': 'Post spend events',
  'policies:propose': 'Propose policies',
  'records:dispute': 'Dispute records',
  'approvals:answer': 'Approve and decline',
  'approvals:delegate': 'Set policies and spend rules',
  'skills:write': 'Edit agents and skills',
  'people:manage': 'Manage people',
} as const satisfies Record<Authority, string>;

/** For a sentence: `the permission “Manage people”`. */
export function permissionsInWords(authorities: Authority[]): string {
  const labels = new Intl.ListFormat('en-GB').format(authorities.map((each) => `“${AUTHORITY_LABELS[each]}”`));
  return `the permission${authorities.length === 1 ? '' : 's'} ${labels}`;
}

/**
 * Writing a policy needs both, because a policy answers approvals in advance and nobody may delegate an answer that
 * they could not give.
 */
export const DELEGATE: Authority[] = ['approvals:delegate', 'approvals:answer'];

/** Anyone who answers approvals or writes policies can read what they act on, even if their role lacks `read`. */
export const READ_TO_DECIDE: { needs: Authority[]; orAnyOf: Authority[] } = { needs: ['read'], orAnyOf: DELEGATE };

/** Whoever manages people, or edits agents and skills, can read those and nothing else. */
export const READ_PEOPLE: typeof READ_TO_DECIDE = { needs: ['read'], orAnyOf: ['people:manage'] };
export const READ_AGENTS: typeof READ_TO_DECIDE = { needs: ['read'], orAnyOf: ['skills:write'] };

export interface Role {
  id: string;
  authorities: Authority[];
  built_in: boolean;
}

const BUILT_IN: Record<string, Authority[]> = {
  admin: [...AUTHORITIES],
  approver: ['read', 'approvals:answer', 'records:dispute'],
  operator: ['read', 'turns:open', 'events:write', 'policies:propose', 'skills:write'],
  auditor: ['read', 'records:dispute'],
};

export async function rolesOf(sql: Sql, workspace: string): Promise<Role[]> {
  const own = await sql.query<Role>(
    'select id, authorities, false as built_in from roles where workspace = $1 order by seq desc',
    [workspace],
  );
  return [...own, ...Object.entries(BUILT_IN).map(([id, authorities]) => ({ id, authorities, built_in: true }))];
}

export function authoritiesOf(roleIds: string[], roles: Role[]): Authority[] {
  const held = roles.filter(({ id }) => roleIds.includes(id)).flatMap(({ authorities }) => authorities);
  return AUTHORITIES.filter((authority) => held.includes(authority));
}
