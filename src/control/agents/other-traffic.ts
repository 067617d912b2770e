/** Works out what happens to the requests of an agent that none of its skills lists, by asking the proxy's matcher. */
import { z } from 'zod';
import type { Manifest } from '../../engine/manifest/manifest.js';
import { matchGates } from '../../engine/matching/gates.js';
import { requireReach, tunnelHead, unreadHead } from '../../engine/matching/tunnels.js';
import { type Origin, splitPattern } from '../../engine/network/hosts.js';
import { Refusal } from '../../engine/refusal.js';

const treatment = z
  .enum(['pass', 'ask_for_host', 'ask', 'gate', 'refuse'])
  .describe('`ask_for_host`: a person approves the host. `ask`: each request. `gate`: a gate covers every path.');
type Treatment = z.infer<typeof treatment>;

export const otherTrafficView = z.object({
  host: z.string().describe('A pattern. Where several match a host, the most exact one applies.'),
  is_decrypted: z.boolean(),
  reads: treatment,
  writes: treatment,
});

/** Stands for any name under a wildcard, any path and any method of writing that no skill mentions. */
const OTHER = 'countersign-other';

function treatmentOf(manifest: Manifest, origin: Origin, method: string): Treatment {
  const head = unreadHead(manifest, origin) ?? { ...tunnelHead(origin), method, path: `/${OTHER}` };
  try {
    requireReach(manifest, head);
    const { host, skills, unlisted } = matchGates(manifest, head);
    if (skills.length > 0) return 'gate';
    return unlisted ? 'ask' : host.length > 0 ? 'ask_for_host' : 'pass';
  } catch (error) {
    if (error instanceof Refusal) return 'refuse';
    throw error;
  }
}

/** It includes the hosts of skills that the agent was not given, because their gates apply if it can reach them. */
export function otherTrafficOf(manifest: Manifest): z.infer<typeof otherTrafficView>[] {
  return [...new Set([...manifest.skills.flatMap(({ hosts }) => hosts), ...manifest.hosts])].map((host) => {
    const { name, port = 443 } = splitPattern(host);
    const origin: Origin = { scheme: 'https', hostname: name.replace('*', OTHER), port };
    return {
      host,
      is_decrypted: !unreadHead(manifest, origin),
      reads: treatmentOf(manifest, origin, 'GET'),
      writes: treatmentOf(manifest, origin, OTHER.toUpperCase()),
    };
  });
}
