/** Checks an agent's `tcp_hosts` against the gates and credentials that an unread connection would go round. */
import { gatesOf } from '../engine/gate.js';
import { allows, isWildcard, overlaps, splitPattern } from '../engine/network/hosts.js';
import type { AgentAccess } from './agent-access.js';

/** A host pattern whose traffic must be read, and the words for what needs that. */
interface Claim {
  pattern: string;
  claim: string;
}

/** The agent's credentials and gates that apply somewhere under this entry of `tunnel_hosts` or `tcp_hosts`. */
export function claimsOn(entry: string, { credentials, skills }: AgentAccess): Claim[] {
  return [
    ...credentials.map(({ name, hosts }) => ({ hosts, claim: `the credential "${name}" goes to` })),
    ...skills
      .filter((skill) => gatesOf(skill).length > 0 || skill.unlisted !== 'allow')
      .map(({ id, hosts }) => ({ hosts, claim: `the skill "${id}" has gates for` })),
  ].flatMap(({ hosts, claim }) =>
    hosts.filter((each) => overlaps(splitPattern(entry), splitPattern(each))).map((pattern) => ({ pattern, claim })),
  );
}

/** Whether the entry covers a host with this pattern's gates in a way that `isTcpHost` would not honour. */
export function hidesGates(entry: string, pattern: string): boolean {
  const [allowing, guarding] = [splitPattern(entry), splitPattern(pattern)];
  const isItsPort = allows(guarding, { hostname: allowing.name, port: allowing.port ?? 0 });
  return overlaps(allowing, guarding) && (isWildcard(entry) || isItsPort);
}

export function tcpHostFault(entry: string, access: AgentAccess): string | undefined {
  const found = claimsOn(entry, access).find(({ pattern }) => hidesGates(entry, pattern));
  if (!found) return undefined;
  const advice = isWildcard(entry)
    ? 'Name each host exactly, with its port'
    : 'Its requests on this port must be read, unless you take the host out of that skill';
  return `${entry} cannot be a TCP host: ${found.claim} ${found.pattern}. ${advice}`;
}
