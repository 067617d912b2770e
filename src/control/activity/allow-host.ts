/** Plans adding a refused host to an agent's hosts. */
import { isIP } from 'node:net';
import { accessResolver } from '../../config/agent-access.js';
import type { Sql } from '../../db/database.js';
import { resolveManifest } from '../../engine/manifest/resolve.js';
import { isInternalName } from '../../engine/network/addresses.js';
import { bare, splitPattern } from '../../engine/network/hosts.js';
import { ApiError } from '../responses/errors.js';
import { type Catalog, type CatalogAgent, loadCredentialSettings } from '../storage/catalog.js';
import type { Plan } from './plan.js';
import { allowedOrigins, type Treatment, treatmentOf } from './treatment.js';

const OUTCOMES: Partial<Record<Treatment, string>> = {
  pass: 'will be sent with no approval, unless a skill has a gate for them',
  gate: 'will need approval, because a skill has a gate for them',
  ask: "will each need a person's approval, unless the host's skill lists them",
  ask_for_host: 'will be sent once a person has approved the host',
  refuse: "will still be refused, unless the host's skill lists them",
};

export async function planAllowHost(sql: Sql, catalog: Catalog, agent: CatalogAgent, host: string): Promise<Plan> {
  if (allowedOrigins(resolveManifest(agent, catalog), host).length > 0)
    throw new ApiError('conflict', `The agent "${agent.id}" may already reach ${host}.`);

  // The operator's skills follow a host to any agent that can reach it, so work out the agent's access afresh.
  const hosts = [...agent.settings.hosts, host];
  const credentials = await loadCredentialSettings(sql);
  const access = accessResolver(credentials, catalog.skills)({ ...agent, settings: { ...agent.settings, hosts } });
  const after = resolveManifest({ ...agent, ...access }, catalog);
  const outcomeOf = (method: string): string | undefined => OUTCOMES[treatmentOf(after, { host, method, path: '/*' })];

  const { name } = splitPattern(host);
  const mayBePrivate = isIP(bare(name)) !== 0 || isInternalName(name);
  const effects = [
    `The agent will be able to reach ${host}, and to send it anything that it can read.`,
    `Reads ${outcomeOf('GET')}.`,
    `Writes ${outcomeOf('POST')}.`,
    mayBePrivate && "A private address stays refused unless the operator's egress.allow_private lists it.",
    'An agent that uses a turn token gets the host in its next turn.',
  ];
  return { agent, effects: effects.filter((effect) => effect !== false), settings: { hosts } };
}
