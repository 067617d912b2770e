/** Decides which hosts' traffic passes through without being decrypted. */
import type { Manifest } from '../manifest/manifest.js';
import { allows, guards, hostOf, type HostPattern, type Origin, splitPattern } from '../network/hosts.js';
import { Refusal } from '../refusal.js';
import type { RequestHead } from '../request/head.js';
import { requireAllowedHost } from './reach.js';

/** Describes a tunnel as a request head, which is the form that host gates, records and the log expect. */
export function tunnelHead(origin: Origin): RequestHead {
  return { method: 'CONNECT', origin, path: '', query: '', headers: [] };
}

export function tcpHead(origin: Origin): RequestHead {
  return { ...tunnelHead(origin), upgrade: 'tcp' };
}

/**
 * `countersign check` rejects a tunnel host that has gates or a credential. If a manifest has one anyway, the host is
 * decrypted.
 */
export function isTunnelled(manifest: Manifest, origin: Origin): boolean {
  if (origin.scheme !== 'https' || !manifest.tunnel_hosts?.some((host) => allows(splitPattern(host), origin)))
    return false;
  return readPatternsAt(manifest, origin).length === 0;
}

/**
 * A host with gates or a credential is a TCP host only by an entry with its exact name, and never on a port that its
 * skill is for. `countersign check` rejects any other entry. If a manifest has one anyway, the connection is read.
 */
export function isTcpHost(manifest: Manifest, origin: Origin): boolean {
  const entries = manifest.tcp_hosts?.map(splitPattern).filter((entry) => allows(entry, origin)) ?? [];
  if (entries.length === 0) return false;
  const isNamed = entries.some(({ name }) => name === origin.hostname);
  return readPatternsAt(manifest, origin).every((pattern) => isNamed && !allows(pattern, origin));
}

/** How the gates see a connection to this origin, if it passes through unread. */
export function unreadHead(manifest: Manifest, origin: Origin): RequestHead | undefined {
  if (isTcpHost(manifest, origin)) return tcpHead(origin);
  return isTunnelled(manifest, origin) ? tunnelHead(origin) : undefined;
}

/** The host patterns by which gates or credentials apply to this origin. */
function readPatternsAt({ skills, credentials = [] }: Manifest, origin: Origin): HostPattern[] {
  const isHere = (host: string): boolean => guards(splitPattern(host), origin);
  const gated = skills.filter(({ gates, unlisted }) => gates.length > 0 || unlisted);
  const read = [...gated.filter(({ follows_host }) => !follows_host?.except.some(isHere)), ...credentials];
  return read.flatMap(({ hosts }) => hosts.filter(isHere).map(splitPattern));
}

/** Throws unless the host is allowed. For a tunnel, the host must also still be a tunnel host or a TCP host. */
export function requireReach(manifest: Manifest, { method, origin, upgrade }: RequestHead): void {
  if (method !== 'CONNECT' || (upgrade ? isTcpHost : isTunnelled)(manifest, origin))
    return requireAllowedHost(manifest, origin);
  const list = upgrade ? 'tcp_hosts' : 'tunnel_hosts';
  const what = `${hostOf(origin)} is not among the ${list} of the agent "${manifest.agent_id}"`;
  throw new Refusal('host_not_allowed', `Not sent: ${what}.`);
}
