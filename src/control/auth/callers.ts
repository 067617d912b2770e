/** Identifies the caller of the API from a session or an API key, and checks their authorities. */
import type { IncomingHttpHeaders } from 'node:http';
import * as cookie from 'cookie';
import type { Sql } from '../../db/database.js';
import { digest } from '../../engine/digest.js';
import { holdsLoginSecret } from '../../engine/ids.js';
import { ApiError } from '../responses/errors.js';
import type { Actor } from '../responses/views.js';
import { authoritiesOf, type Authority, KEY_AUTHORITIES, permissionsInWords, rolesOf } from './authorities.js';

export const SESSION_COOKIE = 'countersign_session';

/** The caller of an API request, with their roles and authorities in that request's workspace. */
export interface Caller {
  actor: Actor;
  workspace: string;
  roleIds: string[];
  authorities: Authority[];
  /** Whether this is a person's session from `countersign login`. */
  isCommandLine?: boolean;
}

/** How the person signed in. */
export type Via = 'password' | 'link' | 'sso';

export interface SignedIn {
  id: string;
  email: string;
  password_hash: string | null;
  session_hash: string;
  via: Via;
  /** The workspaces that the person has been removed from. This session can never access them again. */
  ended_in: string[];
}

export interface Membership {
  workspace: string;
  name: string;
  role_ids: string[];
}

export function bearerOf(headers: IncomingHttpHeaders): string {
  return /^bearer +(\S+)$/i.exec(headers.authorization ?? '')?.[1] ?? '';
}

export function isFromCommandLine(headers: IncomingHttpHeaders): boolean {
  return holdsLoginSecret(bearerOf(headers));
}

/** Finds a browser's session, by its cookie. */
export function signedIn(sql: Sql, headers: IncomingHttpHeaders): Promise<SignedIn> {
  return findSession(sql, 'cookie', cookie.parse(headers.cookie ?? '')[SESSION_COOKIE] ?? '');
}

/** Also finds a command line's session, so nothing that sets a password or starts a session may use it. */
export function signedInAnywhere(sql: Sql, headers: IncomingHttpHeaders): Promise<SignedIn> {
  return isFromCommandLine(headers) ? findSession(sql, 'command_line', bearerOf(headers)) : signedIn(sql, headers);
}

/**
 * Refuses a password session for an account that uses single sign-on, which can exist if the account switched while the
 * password was being checked.
 */
async function findSession(sql: Sql, kind: 'cookie' | 'command_line', secret: string): Promise<SignedIn> {
  const [person] = await sql.query<SignedIn>(
    `select p.id, p.email, p.password_hash, s.secret_hash as session_hash, s.via, s.ended_in
     from sessions s join people p on p.id = s.person_id
     where s.secret_hash = $1 and s.kind = $2 and s.expires_at > clock()
       and (p.sso_subject is null or s.via <> 'password')`,
    [digest(secret), kind],
  );
  if (person) return person;
  throw new ApiError('unauthenticated', 'You are not signed in, or your session has ended.', {
    hint: 'Sign in with POST /v1/session, or send an API key as Authorization: Bearer.',
  });
}

export function membershipsOf(sql: Sql, personId: string, except: string[] = []): Promise<Membership[]> {
  return sql.query<Membership>(
    `select m.workspace, m.name, m.role_ids from members m join workspaces w on w.name = m.workspace
     where m.person_id = $1 and m.role_ids <> '{}' and w.declared and m.workspace <> all ($2) order by m.workspace`,
    [personId, except],
  );
}

export async function identify(sql: Sql, headers: IncomingHttpHeaders): Promise<Caller> {
  const wanted = headers['countersign-workspace']?.toString();
  const caller = await (headers.authorization === undefined || isFromCommandLine(headers)
    ? identifyPerson(sql, headers, wanted)
    : identifyKey(sql, bearerOf(headers)));
  if (caller && (wanted ?? caller.workspace) === caller.workspace) return caller;
  throw new ApiError('forbidden', 'You have no role in that workspace.');
}

async function identifyPerson(sql: Sql, headers: IncomingHttpHeaders, wanted?: string): Promise<Caller | undefined> {
  const { id, email, ended_in } = await signedInAnywhere(sql, headers);
  const memberships = await membershipsOf(sql, id, ended_in);
  if (memberships.length === 0) throw new ApiError('unauthenticated', 'You no longer have a role in any workspace.');
  if (wanted === undefined && memberships.length > 1) {
    const names = memberships.map(({ workspace }) => workspace).join(', ');
    throw new ApiError('invalid_request', `Choose a workspace with the Countersign-Workspace header: ${names}.`);
  }
  const membership = memberships.find(({ workspace }) => workspace === (wanted ?? workspace));
  if (!membership) return undefined;
  const { workspace, name, role_ids: roleIds } = membership;
  const authorities = authoritiesOf(roleIds, await rolesOf(sql, workspace));
  return {
    actor: { kind: 'person', id, name, email },
    workspace,
    roleIds,
    authorities,
    isCommandLine: isFromCommandLine(headers),
  };
}

async function identifyKey(sql: Sql, secret: string): Promise<Caller> {
  const [key] = await sql.query<{ id: string; name: string; workspace: string; authorities: string[] }>(
    `select k.id, k.name, k.workspace, k.authorities from api_keys k join workspaces w on w.name = k.workspace
     where k.secret_hash = $1 and k.revoked_at is null and w.declared`,
    [digest(secret)],
  );
  if (!key) {
    throw new ApiError('unauthenticated', 'This is not a valid API key. An agent key or a turn token is not one.');
  }
  const authorities = KEY_AUTHORITIES.filter((authority) => key.authorities.includes(authority));
  return { actor: { kind: 'key', id: key.id, name: key.name }, workspace: key.workspace, roleIds: [], authorities };
}

/**
 * Reloads the caller's authorities. Call it with the workspace locked, before any write whose effect would outlast
 * those authorities.
 */
export async function callerNow(sql: Sql, caller: Caller): Promise<Caller> {
  if (caller.actor.kind === 'key') {
    const revoked = await sql.query('select from api_keys where id = $1 and revoked_at is not null', [caller.actor.id]);
    return revoked.length > 0 ? { ...caller, authorities: [] } : caller;
  }
  const memberships = await membershipsOf(sql, caller.actor.id);
  const roleIds = memberships.find(({ workspace }) => workspace === caller.workspace)?.role_ids ?? [];
  return { ...caller, roleIds, authorities: authoritiesOf(roleIds, await rolesOf(sql, caller.workspace)) };
}

/** The message is for a person. A program finds the authorities' names in `missing_authorities`. */
function refuseIfLacking(caller: Caller, needed: readonly Authority[], say: (permissions: string) => string): void {
  const missing = [...new Set(needed)].filter((authority) => !caller.authorities.includes(authority));
  if (missing.length === 0) return;
  throw new ApiError('forbidden', say(permissionsInWords(missing)), { missing_authorities: missing });
}

export function requireAuthorities(caller: Caller, needed: readonly Authority[]): void {
  // An invitation or an API key would give whoever holds a command line's session a way in that outlasts it.
  if (caller.isCommandLine && needed.includes('people:manage'))
    throw new ApiError('forbidden', 'A session at the command line cannot manage people or API keys. Use the console.');
  const lack = caller.actor.kind === 'key' ? 'this key does not have' : 'your roles do not give you';
  refuseIfLacking(caller, needed, (permissions) => `This needs ${permissions}, which ${lack}.`);
}

/** Nobody may grant an authority that they lack, or remove it from someone else. */
export function requireToHold(caller: Caller, authorities: readonly Authority[]): void {
  const say = (permissions: string): string => `You cannot give or take away ${permissions}, which you do not have.`;
  refuseIfLacking(caller, authorities, say);
}
