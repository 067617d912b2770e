/** Works out what would happen today to the requests of a line of activity, by asking the proxy's matcher. */
import { z } from 'zod';
import { template } from '../../config/skills/approval-block.js';
import { type Line, WEBSOCKET } from '../../engine/activity.js';
import type { Manifest } from '../../engine/manifest/manifest.js';
import { type GateMatch, matchGates } from '../../engine/matching/gates.js';
import { gatePathOf, MAX_PATTERN_LENGTH } from '../../engine/matching/paths/pattern.js';
import { tunnelHead, unreadHead } from '../../engine/matching/tunnels.js';
import { allows, isWildcard, normalisePattern, type Origin, splitPattern } from '../../engine/network/hosts.js';
import { Refusal } from '../../engine/refusal.js';

export type Operation = Pick<Line, 'host' | 'method' | 'path'>;

/** A line's host becomes a host pattern, so it must never be a wildcard. */
export const exactHost = z
  .string()
  .refine((host) => !isWildcard(host) && normalisePattern(host) === host, 'must be one host, such as api.example.com');

export const gatedPath = z
  .string()
  .max(MAX_PATTERN_LENGTH)
  .refine((path) => template.safeParse(`POST ${gatePathOf(path)}`).success, 'must be a path, such as /charges/{id}');

export const treatment = z
  .enum(['pass', 'tunnel', 'gate', 'ask', 'ask_for_host', 'refuse', 'host_not_allowed'])
  .describe(
    '`gate`: a gate is on its path. `ask`: it is an unlisted write. `ask_for_host`: a person approves the host.',
  );
export type Treatment = z.infer<typeof treatment>;

/** Stands for any id in a path. */
const ANY_ID = 'countersign-other';

/** The origins that a line's host may stand for, and that the agent may reach. A line does not keep its scheme. */
export function allowedOrigins(manifest: Manifest, host: string): Origin[] {
  const { name, port } = splitPattern(host);
  return (port === undefined ? [443, 80] : [port])
    .map((each): Origin => ({ scheme: each === 80 ? 'http' : 'https', hostname: name, port: each }))
    .filter((origin) => manifest.hosts.some((pattern) => allows(splitPattern(pattern), origin)));
}

/** Undefined if the matcher refuses the operation. */
export function matchOf(manifest: Manifest, origin: Origin, method: string, path = '/*'): GateMatch | undefined {
  const websocket = method === WEBSOCKET;
  const example = path.replace(/\{[^/]*\}|\*$/g, ANY_ID);
  try {
    return matchGates(manifest, {
      ...tunnelHead(origin),
      method: websocket ? 'GET' : method,
      path: example,
      upgrade: websocket ? 'websocket' : undefined,
    });
  } catch (error) {
    if (error instanceof Refusal) return undefined;
    throw error;
  }
}

export function treatmentOf(manifest: Manifest, { host, method, path }: Operation): Treatment {
  const [origin] = allowedOrigins(manifest, host);
  if (!origin) return 'host_not_allowed';
  if (unreadHead(manifest, origin)) return 'tunnel';
  const match = matchOf(manifest, origin, method, path || '/');
  if (!match) return 'refuse';
  if (match.skills.length > 0) return 'gate';
  if (match.host.length > 0) return 'ask_for_host';
  return match.unlisted ? 'ask' : 'pass';
}
