/** The `egress` section: how the proxy reaches the network that it stands in. */
import { isIP } from 'node:net';
import ipaddr from 'ipaddr.js';
import { z } from 'zod';
import { bare, DEFAULT_PORT, normalisePattern, type Origin, splitPattern } from '../engine/network/hosts.js';
import { hostPattern } from './value-schemas.js';

function namesAnAddress(pattern: string): boolean {
  return isIP(bare(splitPattern(pattern).name)) !== 0;
}

/** A CIDR range, or a host pattern. Only a range holds a slash. */
export const privatePlace = z.string().transform((text, context) => {
  const range = isIP(text) ? `${text}/${isIP(text) === 4 ? 32 : 128}` : text;
  if (isIP(range.split('/')[0] ?? '') && ipaddr.isValidCIDR(range)) return range;
  const pattern = normalisePattern(text);
  // A mistyped address, such as 10.1.2, would pass for a host and open another one.
  if (pattern !== undefined && splitPattern(pattern).name !== '*' && !namesAnAddress(pattern)) return pattern;
  context.addIssue('must be an address or a range, such as 127.0.0.0/8, or a name, such as wiki.corp.example');
  return z.NEVER;
});

/** How `allow_private` lists a host. It takes an address only without a port. */
export function privatePlaceOf(host: string): string {
  return namesAnAddress(host) ? bare(splitPattern(host).name) : host;
}

export const tunnelHost = hostPattern.refine(
  (pattern) => !namesAnAddress(pattern),
  'must be a name: a client sends no TLS server name for an address, and a tunnel needs one',
);

export const tcpHost = hostPattern.refine(
  (pattern) => splitPattern(pattern).port !== undefined,
  'must have a port, such as git.example.com:22',
);

export interface UpstreamProxy {
  origin: Origin;
  user: string;
  password: string;
}

function decoded(text: string): string | undefined {
  try {
    return decodeURIComponent(text);
  } catch {
    return undefined;
  }
}

/** The message never repeats the URL, which may hold a password. */
export const upstreamProxy = z.string().transform((text, context): UpstreamProxy => {
  const url = URL.parse(text);
  const scheme = url?.protocol.slice(0, -1);
  const [user, password] = [url?.username, url?.password].map((part) => decoded(part ?? ''));
  const isBare = url?.pathname === '/' && url.search === '' && url.hash === '';
  if (isBare && (scheme === 'http' || scheme === 'https') && user !== undefined && password !== undefined) {
    return {
      origin: { scheme, hostname: url.hostname, port: Number(url.port || DEFAULT_PORT[scheme]) },
      user,
      password,
    };
  }
  context.addIssue(
    'must be an http or https URL with no path, such as http://USER@proxy.corp.example:3128. ' +
      'Percent-encode any / ? # or % in a password, or set COUNTERSIGN_UPSTREAM_PROXY_PASSWORD',
  );
  return z.NEVER;
});
