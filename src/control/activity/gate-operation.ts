/**
 * Plans a gate for one operation of an agent.
 *
 * The gate goes in a skill that exists for this purpose, one for each host. No other skill is edited, because other
 * agents may have it, and a new OpenAPI document may replace it.
 */
import type { Sql } from '../../db/database.js';
import { hidesGates } from '../../config/tcp-hosts.js';
import { gatesOf } from '../../engine/gate.js';
import type { Manifest } from '../../engine/manifest/manifest.js';
import { resolveManifest } from '../../engine/manifest/resolve.js';
import { gatePathOf } from '../../engine/matching/paths/pattern.js';
import { guards, isWildcard, type Origin, overlaps, splitPattern } from '../../engine/network/hosts.js';
import { ApiError } from '../responses/errors.js';
import { parseWritten } from '../skills/routes.js';
import { readVersion } from '../skills/versions.js';
import type { Catalog, CatalogAgent, CatalogSkill } from '../storage/catalog.js';
import { actNameOf, firstName, gateFile, headFile } from './gate-files.js';
import type { Plan } from './plan.js';
import { allowedOrigins, matchOf, type Operation, treatmentOf } from './treatment.js';

export const GATED_METHODS = ['GET', 'POST', 'PUT', 'PATCH', 'DELETE'] as const;

/** What happens to the host's other writes. */
export type Others = 'ask' | 'allow';

export interface GatePlan extends Plan {
  /** Null if the person has no choice. */
  others: Others | null;
}

/** Where the gate goes. `existing` is undefined if the skill must be made. */
interface Place {
  id: string;
  pattern: string;
  origin: Origin;
  existing: CatalogSkill | undefined;
  /** Whether the skill applies to the agent only if its settings name it. */
  mustBeNamed: boolean;
}

/** Whether the operation passes today, or is held only as an unlisted write of the skill that would get its gate. */
export function canGate(catalog: Catalog, agent: CatalogAgent, manifest: Manifest, operation: Operation): boolean {
  if (!GATED_METHODS.some((method) => method === operation.method)) return false;
  const today = treatmentOf(manifest, operation);
  if (today !== 'ask') return today === 'pass';
  // In any other skill it would stay an unlisted write, and each request would need two approvals.
  const { id, origin } = placeFor(catalog, agent, manifest, operation.host);
  return matchOf(manifest, origin, operation.method, operation.path)?.unlisted?.gate.skill_id === id;
}

export async function planGate(
  sql: Sql,
  catalog: Catalog,
  agent: CatalogAgent,
  operation: Operation,
  wanted: Others,
): Promise<GatePlan> {
  const manifest = resolveManifest(agent, catalog);
  if (!canGate(catalog, agent, manifest, operation))
    throw new ApiError('conflict', 'This operation already needs approval, or is refused, or is not decrypted.');
  const place = placeFor(catalog, agent, manifest, operation.host);
  const { id, pattern, origin, existing, mustBeNamed } = place;
  if (agent.source === 'operator') requireNoTunnel(catalog, pattern);

  const hasGates = manifest.skills.some(
    ({ gates, unlisted, hosts, follows_host }) =>
      (gates.length > 0 || unlisted) && guardsAny(hosts, origin) && !guardsAny(follows_host?.except ?? [], origin),
  );
  // An open skill would lift the approval that a write under a wildcard needs. A closed one, beside another skill, would
  // hold all that the other gates or allows as unlisted writes, which no policy can approve.
  const isReadOnly = matchOf(manifest, origin, 'POST')?.host.some(({ gate }) => gate.requires === 'write') ?? false;
  const unlisted = isReadOnly ? 'ask' : hasGates ? 'allow' : wanted;

  const stored =
    existing && agent.source === 'workspace' && (await readVersion(sql, catalog.workspace, id, existing.version));
  const taken = existing?.operations.flatMap(({ file, gate }) => [file, `${gate?.requires}.md`]) ?? [];
  const requires = firstName(actNameOf(operation), (name) => !taken.includes(`${name}.md`));
  const head = { 'SKILL.md': headFile(id, pattern, unlisted) };
  const added = { ...(!existing && head), [`${requires}.md`]: gateFile(requires, operation) };
  const files = { ...((stored && stored.files) || head), ...added };

  const effects = [
    `Each ${operation.method} ${operation.path} to ${operation.host} will need a person's approval.`,
    operation.path.includes('{') && 'A name in braces stands for any one segment of the path.',
    gatePathOf(operation.path) !== operation.path &&
      `A gate cannot tell one verb after an id from another, so this one applies to every ${operation.method} ${gatePathOf(operation.path)}.`,
    existing || unlisted === 'allow'
      ? 'Its other writes to this host will be treated as they are now. If the API has another way to do the same thing, this gate does not cover it.'
      : "Each of its other writes to this host will need a person's approval too. Other reads stay as they are.",
    !existing && 'A WebSocket to this host will be refused, and so will a request that overrides its method.',
    `The gate goes in the skill ${id}, and names no fields. Until you add them there, no policy can approve the request, and one with a query is refused.`,
    agent.source === 'operator' &&
      'The skill also applies to any other agent that reaches this host, unless that agent is in the configuration files and has its own skill for the host.',
    agent.source === 'operator' &&
      !existing &&
      unlisted === 'allow' &&
      'An agent that reaches this host only through a wildcard will no longer need approval for its other writes there.',
  ];
  return {
    agent,
    others: existing || isReadOnly || hasGates ? null : unlisted,
    effects: effects.filter((effect) => effect !== false),
    publish: { skill: parseWritten(files), files, added: Object.keys(added) },
    ...(mustBeNamed && !agent.settings.skills.includes(id) && { settings: { skills: [...agent.settings.skills, id] } }),
  };
}

function guardsAny(patterns: string[], origin: Origin): boolean {
  return patterns.some((pattern) => guards(splitPattern(pattern), origin));
}

function placeFor(catalog: Catalog, agent: CatalogAgent, manifest: Manifest, host: string): Place {
  const origins = allowedOrigins(manifest, host);
  const origin = origins[0]!;
  const isOperators = agent.source === 'operator';
  // An operator's skill follows its host to the agent, unless the agent has its own skill for that host. Naming it in any
  // other case would switch off the other skills that follow the host.
  const chosen = manifest.skills
    .flatMap(({ hosts, follows_host }) => (isOperators && !follows_host ? hosts : []))
    .find((each) => !isWildcard(each) && guardsAny([each], origin));
  // A skill's hosts are also allowed, so it must not name a port that the agent lacks.
  const pattern = chosen ?? (origins.length > 1 ? host : `${origin.hostname}:${origin.port}`);

  const holdersOf = (id: string): CatalogAgent[] =>
    catalog.agents.filter(({ settings }) => settings.skills.includes(id));
  const isOurs = (skill: CatalogSkill): boolean =>
    skill.source === agent.source &&
    skill.hosts.join() === pattern &&
    (isOperators || (agent.settings.skills.includes(skill.id) && holdersOf(skill.id).length === 1));
  const skillNamed = (id: string): CatalogSkill | undefined => catalog.skills.find((skill) => skill.id === id);
  const base = `${isOperators ? 'gates' : agent.id}-${host.replace(/[^\w.]+/g, '-')}`;
  const id = firstName(base, (name) => {
    const skill = skillNamed(name);
    return !skill || (isOurs(skill) && gatesOf(skill).length > 0);
  });
  return { id, pattern, origin, existing: skillNamed(id), mustBeNamed: !isOperators || chosen !== undefined };
}

/** `countersign check` would reject the files, because the skill follows its host to that agent too. */
function requireNoTunnel({ agents }: Catalog, pattern: string): void {
  const isHere = (host: string): boolean => overlaps(splitPattern(host), splitPattern(pattern));
  const tunnelling = agents.find(({ tunnel_hosts }) => tunnel_hosts?.some(isHere));
  const other = tunnelling ?? agents.find(({ tcp_hosts }) => tcp_hosts?.some((entry) => hidesGates(entry, pattern)));
  if (!other) return;
  const list = tunnelling ? 'tunnel_hosts' : 'tcp_hosts';
  const cause = `The agent "${other.id}" has this host in its ${list}, and a host with gates must be decrypted.`;
  throw new ApiError('conflict', `${cause} Move it to that agent's hosts first.`);
}
