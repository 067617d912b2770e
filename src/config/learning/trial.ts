/** Makes up requests like the approved ones, and asks the proxy's own engine what a draft would do with them. */
import { readCalls } from '../../engine/calls/call.js';
import type { Manifest } from '../../engine/manifest/manifest.js';
import { resolveManifest } from '../../engine/manifest/resolve.js';
import { matchGates } from '../../engine/matching/gates.js';
import { type Origin, splitPattern } from '../../engine/network/hosts.js';
import { Refusal } from '../../engine/refusal.js';
import { isInBody, QUERY_FIELD } from '../../engine/request/fields.js';
import { linesOf } from '../../engine/request/formats/multipart/labels.js';
import type { RequestHead } from '../../engine/request/head.js';
import type { AgentAccess } from '../agent-access.js';
import type { Field } from '../openapi/schemas.js';
import type { Shape } from './seen.js';

const CONTENT_TYPES: Record<string, string> = {
  json: 'application/json',
  form: 'application/x-www-form-urlencoded',
  multipart: 'multipart/form-data; boundary="(part)"',
};

export function originOf(host: string): Origin {
  const { name, port = 443 } = splitPattern(host);
  return { scheme: 'https', hostname: name.replace('*', 'any'), port };
}

export function manifestOf(access: AgentAccess): Manifest {
  const agent = { ...access, id: 'trial', approve_new_hosts: false, wait_for_approval: 0 };
  return resolveManifest(agent, { workspace: 'trial', ceiling: 'high', bands: [], policies: [], rules: undefined });
}

/** A path that fits a pattern or a template, and no literal segment of another. */
export const examplePathOf = (path: string): string => path.replace(/\{[^/]*\}|\*$/g, '~0');

export function headOf(host: string, matches: string): RequestHead {
  const [method = '', path = ''] = matches.split(' ');
  const target = { path: examplePathOf(path), query: '' };
  return {
    method: method === 'ANY' ? 'POST' : method,
    origin: originOf(host),
    ...target,
    headers: [],
  };
}

/** Returns the refusal that `attempt` throws, in place of its result. */
export function orRefusal<T>(attempt: () => T): T | Refusal {
  try {
    return attempt();
  } catch (error) {
    if (error instanceof Refusal) return error;
    throw error;
  }
}

/** Whether a request with this shape would be refused outright, with nobody asked. */
export function isRefused(manifest: Manifest, bare: RequestHead, { format, fields, others }: Shape): boolean {
  const inQuery = [...fields.map(({ name }) => name), ...others].filter((name) => name.startsWith(QUERY_FIELD));
  const query = formOf(inQuery.map((name) => name.slice(QUERY_FIELD.length)));
  const head: RequestHead = {
    ...bare,
    query: query && `?${query}`,
    headers: [['content-type', CONTENT_TYPES[format] ?? 'text/plain']],
  };
  const inBody = fields.filter(({ name }) => isInBody(name));
  const body =
    format === 'json'
      ? jsonOf(inBody)
      : format === 'multipart'
        ? multipartOf(inBody)
        : formOf(inBody.map(({ name }) => name));
  return orRefusal(() => readCalls(matchGates(manifest, head), head, Buffer.from(body))) instanceof Refusal;
}

/** `items[].price` is sent as `items[0][price]`. */
const keyOf = (name: string): string => name.replace(/(?<=\[\])\.([^.[]+)/g, '[$1]').replaceAll('[]', '[0]');

function multipartOf(fields: Field[]): string {
  const parts = fields.map(({ name, isFile }) => {
    const head = linesOf({ name: keyOf(name), filename: isFile ? 'a' : undefined, type: '', length: undefined });
    return `--(part)\r\n${head}\r\n1\r\n`;
  });
  return parts.length > 0 ? `${parts.join('')}--(part)--` : '';
}

function formOf(names: string[]): string {
  return names.map((name) => `${encodeURIComponent(keyOf(name))}=1`).join('&');
}

function jsonOf(fields: Field[]): string {
  let body: unknown;
  for (const { name, type } of fields)
    body = withValue(body, name.match(/\[\]|[^.[]+/g) ?? [], type === 'unknown' ? {} : 1);
  return JSON.stringify(body ?? {});
}

function withValue(parent: unknown, [step, ...rest]: string[], value: unknown): unknown {
  if (step === undefined) return value;
  if (step === '[]') return [withValue(Array.isArray(parent) ? parent[0] : undefined, rest, value)];
  const members = new Map(typeof parent === 'object' && !Array.isArray(parent) ? Object.entries(parent ?? {}) : []);
  return Object.fromEntries(members.set(step, withValue(members.get(step), rest, value)));
}
