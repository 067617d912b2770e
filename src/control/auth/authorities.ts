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

/**
 * Writing a policy needs both, because a policy answers approvals in advance and nobody may delegate an answer that
 * they could not give.
 */
export const DELEGATE: Authority[] = ['approvals:delegate', 'approvals:answer'];

/** Anyone who answers approvals or writes policies can read what they act on, even if their role lacks `read`. */
export const READ_TO_DECIDE: { needs: Authority[]; orAnyOf: Authority[] } = { needs: ['read'], orAnyOf: DELEGATE };

export interface Role {
  id: string;
  authorities: Authority[];
  built_in: boolean;
}

const BUILT_IN: Record<string, Authority[]> = {
  admin: [...AUTHORITIES],
  approver: ['read', 'approvals:answer', 'records:dispute'],
  operator: ['read', 'turns:open', 'events:write', 'policies:propose', 'skills:write'],
  auditor: ['read'],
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
