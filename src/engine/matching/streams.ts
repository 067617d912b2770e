/** Decides which upgrades a skill's `allow` entries and gates cover. What follows an upgrade is never read. */
import type { Declaration } from '../gate.js';
import { hostOf } from '../network/hosts.js';
import { Refusal } from '../refusal.js';
import type { RequestHead } from '../request/head.js';
import { isWebSocket, protocolsOf } from '../request/upgrades.js';
import type { Template } from './paths/template.js';

/**
 * Any entry that fits allows a WebSocket. Another protocol needs an entry with one method and no `*`. SPDY carries
 * requests of its own, so it always needs a gate.
 */
export function allowsUpgrade({ method, open }: Template, head: RequestHead): boolean {
  return isWebSocket(head) || (method !== 'ANY' && !open && !protocolsOf(head).some((each) => each.startsWith('spdy')));
}

/** Whether this is a handshake, and the gate lists every protocol that it asks for. */
export function declaresUpgrade({ upgrade = [] }: Declaration, head: RequestHead): boolean {
  return head.upgrade !== undefined && protocolsOf(head).every((protocol) => upgrade.includes(protocol));
}

export function ungatedUpgrade(head: RequestHead): Refusal {
  const what = isWebSocket(head) ? 'a WebSocket' : `an upgrade to ${head.upgrade}`;
  const why = `${what} could go round the gates of ${hostOf(head.origin)}, and its skill neither gates nor allows this one`;
  return new Refusal('operation_not_allowed', `Not sent: ${why}.`);
}
