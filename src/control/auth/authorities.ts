import type { Sql } from '../../db/database.js';

/** A key can hold only these. None of them answers an approval or widens anything. */
export const KEY_AUTHORITIES = ['read', 'turns:open', 'events:write', 'policies:propose', 'records:dispute'] as const;

export const AUTHORITIES = [
  ...KEY_AUTHORITIES,
  'approvals:answer',
  'approvals:delegate',
  'skills:write',
  'people:manage',
] as const;
export type Authority = (typeof AUTHORITIES)[number];

/** A policy is an answer given in advance, and nobody may delegate an answer that they could not give. */
export const DELEGATE: Authority[] = ['approvals:delegate', 'approvals:answer'];

/** Whoever answers or delegates can read what they act on, also in a role that lacks `read`. */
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
