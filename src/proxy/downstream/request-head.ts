/** Reads the proxy credential and the destination from a request's head, and rejects a head that is ambiguous. */
import type { Manifest } from '../../engine/manifest/manifest.js';
import { gatedSkillsAt } from '../../engine/matching/gates.js';
import { tcpHead, tunnelHead } from '../../engine/matching/tunnels.js';
import { DEFAULT_PORT, hostOf, type Origin, parseAuthority, type Scheme, urlOf } from '../../engine/network/hosts.js';
import { ambiguous, Refusal } from '../../engine/refusal.js';
import { type RequestHead, splitTarget, valuesOf } from '../../engine/request/head.js';
import { isWebSocket, upgradeOf } from '../../engine/request/upgrades.js';
import { OWN_POD } from '../../protocol/messages.js';
import type { Exchange, ReceivedHead } from './exchange.js';

const FULL_URL = /^(?<scheme>https?|wss?):\/\/(?<authority>[^/?#]*)(?<rest>.*)$/i;

/** The credential is the password in the proxy URL. The user name is ignored. */
export function credentialOf({ headers }: ReceivedHead, isSidecar: boolean): string {
  const [authorization] = valuesOf(headers, 'proxy-authorization');
  if (isSidecar && authorization === undefined) return OWN_POD;
  const [, encoded = ''] = /^basic +(\S+)$/i.exec(authorization ?? '') ?? [];
  const [, credential] = /^[^:]*:([\w.-]{1,2048})$/.exec(Buffer.from(encoded, 'base64').toString()) ?? [];
  if (credential !== undefined) return credential;
  const form = 'http://agent:CREDENTIAL@HOST:PORT';
  throw new Refusal('proxy_auth_required', `Not sent: the proxy URL needs a turn token or an agent key, as ${form}.`);
}

/** Works out where a request goes. Rejects one whose URL, Host header and tunnel do not agree. */
export function readHead({ head, body, tunnel, upgrade }: Exchange): RequestHead {
  if (tunnel && upgrade?.to === 'tunnel') return tunnelHead(tunnel.origin);
  if (tunnel && upgrade?.to === 'tcp') return tcpHead(tunnel.origin);
  const { method, target: url, headers, fault } = head;
  if (fault) throw fault;
  const { scheme, authority = '', rest = url } = FULL_URL.exec(url)?.groups ?? {};
  // `OPTIONS *` asks about the server as a whole. A proxy is sent that as a URL with no path.
  const isWholeServer = method === 'OPTIONS' && rest === (scheme === undefined ? '*' : '');
  const target = isWholeServer ? '*' : scheme === undefined || rest.startsWith('/') ? rest : `/${rest}`;
  if (!isWholeServer && !target.startsWith('/'))
    throw ambiguous('path_form', 'the target must be a path, or an http or https URL.');

  const origin = scheme === undefined ? tunnel?.origin : originOf(/s$/i.test(scheme) ? 'https' : 'http', authority);
  if (!origin) throw ambiguous('host_mismatch', 'this is a proxy, and the request gives no valid host in a full URL.');
  if (tunnel && origin !== tunnel.origin && urlOf(origin) !== urlOf(tunnel.origin)) {
    throw ambiguous('host_mismatch', `this tunnel leads to ${urlOf(tunnel.origin)}, but the URL names another place.`);
  }

  const hosts = valuesOf(headers, 'host');
  const names = (host: string): boolean => {
    if (host === hostOf(origin)) return true;
    const named = originOf(origin.scheme, host);
    return named?.hostname === origin.hostname && named.port === origin.port;
  };
  if (hosts.length > 1 || !hosts.every(names)) {
    throw ambiguous('host_mismatch', `the request goes to ${hostOf(origin)}, so it needs one Host header naming that.`);
  }

  const codings = valuesOf(headers, 'transfer-encoding');
  if (codings.length > 0 && codings.join().toLowerCase() !== 'chunked') {
    throw ambiguous('malformed_body', 'the only Transfer-Encoding that passes is chunked.');
  }
  const read = { method, origin, ...splitTarget(target), headers, upgrade: upgrade && upgradeOf(headers) };
  if (body.isPresent && isWebSocket(read)) throw ambiguous('malformed_body', 'a WebSocket handshake takes no body.');
  return read;
}

/** A method that is not standard may go only to a host that has no gates. */
export function requireClearMethod({ hasUnknownMethod }: ReceivedHead, manifest: Manifest, origin: Origin): void {
  if (!hasUnknownMethod || gatedSkillsAt(manifest, origin).length === 0) return;
  throw ambiguous('method_override', 'a server could take this method for a gated one. Use a standard method.');
}

function originOf(scheme: Scheme, authority: string): Origin | undefined {
  // Accept only ASCII. Upstream gets these bytes unchanged, and would not normalise anything else into the name that we
  // checked.
  const parsed = /^[\x21-\x7e]+$/.test(authority) ? parseAuthority(authority) : undefined;
  return parsed && { scheme, hostname: parsed.hostname, port: parsed.port ?? DEFAULT_PORT[scheme] };
}
