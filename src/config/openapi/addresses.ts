/** Converts an OpenAPI document's servers and paths into a skill's hosts and a gate's `matches`. */
import { parseTemplate } from '../../engine/matching/paths/template.js';
import { normalisePattern } from '../../engine/network/hosts.js';
import { ImportError, listOf, nodeOf } from './node.js';
import { oneLine } from './text.js';

export interface Address {
  hosts: string[];
  /** The prefix of every path, such as `/v1`. It may be empty. */
  base: string;
}

/**
 * Uses the first server, and any others with the same base path. On a host with another base path, the gates would not
 * match. `given` overrides the hosts, and also the base path if it has one. `home` supplies the hosts for a relative
 * URL.
 */
export function addressOf(servers: unknown, given: string | undefined, home?: Address): Address {
  const urls = listOf(servers).map(urlOf);
  if (given !== undefined) {
    // This URL is stored for the next import, so it must not contain a password or key.
    if (/[@?#]/.test(given)) throw new ImportError('server', 'The server must have no user, password or query.');
    const server = absolute(given.includes('://') ? given : `https://${given}`);
    if (!server) throw new ImportError('server', 'The server must be a URL, such as https://api.example.com.');
    return { hosts: server.hosts, base: server.base || baseOf(urls[0] ?? '') };
  }

  const [first, ...others] = urls.flatMap((url) => absolute(url) ?? []);
  if (first) {
    const alike = [first, ...others.filter(({ base }) => base === first.base)];
    return { hosts: [...new Set(alike.flatMap(({ hosts }) => hosts))], base: first.base };
  }
  if (home) return { hosts: home.hosts, base: baseOf(urls[0] ?? '') };
  throw new ImportError('server', 'The document does not say which host serves the API. Give its server.');
}

function urlOf(server: unknown): string {
  const { url, variables } = nodeOf(server) ?? {};
  return oneLine(url, 500).replace(/\{([^{}]*)\}/g, (whole, name: string) => {
    const value = nodeOf(nodeOf(variables)?.[name])?.default;
    return typeof value === 'number' ? String(value) : typeof value === 'string' ? oneLine(value, 200) : whole;
  });
}

function absolute(text: string): Address | undefined {
  const url = /^(https?:)?\/\//i.test(text) ? URL.parse(text, 'https://relative.invalid') : null;
  // Refuse wildcards, or a document could open every host to the agent.
  const host = url && !url.host.includes('*') ? normalisePattern(url.host) : undefined;
  return host === undefined ? undefined : { hosts: [host], base: baseOf(text) };
}

function baseOf(url: string): string {
  const path = url.replace(/^([^/]*\/\/|\{[^/]*\})[^/]*|[?#].*/g, '');
  const segments = path.split('/').filter((segment) => segment !== '' && segment !== '.');
  return segments.map((segment) => `/${segment}`).join('');
}

/**
 * The ways to write "the rest of the path": `{path*}`, `{*path}`, `{Key+}`, `{+name}`, `{path:.*}`, `{name=files/**}`
 * or a bare star.
 */
const WRITTEN_AS_REST = /^(\{([*+][^{}]*|[^{}]*[*+]|[^{}]*:path)\}|\*\*?)$/;

/**
 * Returns undefined if no gate can have this path. A gate's parameter is a whole segment, so `{id}.json` becomes
 * `{id}`. The gate may then match more requests than the operation does, but never fewer. `spanning` names the
 * parameters that may contain slashes.
 */
export function matchesOf(method: string, path: string, spanning: string[]): string | undefined {
  const taken = new Set<string>();
  const segments = path
    .replace(/[?#].*/s, '')
    .split(/\/+(?![^{}]*\})/)
    .map((segment, index, all) => {
      const names = [...segment.matchAll(/\{([^{}]*)\}|^:(\w+)$|\*/g)].map(([, braced, bare]) => braced ?? bare ?? '');
      if (names.length === 0) return segment.replace(/[^\x21-\x7e]/gu, percentEncoded);
      let name =
        names
          .map((each) => each.replace(/[:=].*/s, ''))
          .join('_')
          .replace(/[^\w-]/g, '')
          .slice(0, 64) || 'segment';
      while (taken.has(name.toLowerCase())) name += '_';
      taken.add(name.toLowerCase());
      const spans = WRITTEN_AS_REST.test(segment) || names.some((each) => spanning.includes(each));
      return spans && index === all.length - 1 ? `{${name}*}` : `{${name}}`;
    });

  const matches = `${method} ${segments.join('/')}`;
  try {
    parseTemplate(matches);
    return matches;
  } catch {
    return undefined;
  }
}

function percentEncoded(character: string): string {
  return Buffer.from(character).toString('hex').toUpperCase().replace(/../g, '%$&');
}

/** Removes parameter names, so that two templates which differ only in those names compare equal. */
export function shapeOf(matches: string): string {
  return matches.replace(/\{[^{}]*\}/g, '{}');
}
