/**
 * Lets `run` get an agent key from a `serve` on this machine, through a socket in `data_dir`. It needs no API key,
 * because anyone who can open that socket can already read the CA's key.
 */
import { existsSync } from 'node:fs';
import { mkdir } from 'node:fs/promises';
import { join } from 'node:path';
import { z } from 'zod';
import { SetupError } from '../config/errors.js';
import type { Run } from '../control/agents/runs.js';
import { askHolder, listenForQuestions } from '../db/lock.js';
import { onceStarted } from './waiting.js';

const wantedSchema = z.object({ agent: z.string().optional(), workspace: z.string().optional() });
/** Without `agent`, the server may choose any agent. */
export type Wanted = z.infer<typeof wantedSchema>;

/** A run that has started, and where to find its server. */
export interface Started extends Run {
  controlUrl: string;
  proxyUrl: string;
  /** The public roots, and then the proxy's CA. */
  bundle: string;
  /** For a server on this machine: its configuration file, and the ports that it listens on. */
  file?: string;
  ownPorts?: number[];
}

/** How long a server may take from its launch to its first answer, which it gives before it opens its store. */
const LAUNCH_MS = 5000;

const socketsIn = (dataDir: string): string => join(dataDir, 'run');

/** `start` gives null while the server is still starting. */
export async function offerRuns(
  dataDir: string,
  start: (wanted: Wanted) => Promise<Started | null>,
): Promise<() => Promise<void>> {
  await mkdir(dataDir, { recursive: true });
  const { release } = await listenForQuestions(socketsIn(dataDir), async (question) =>
    JSON.stringify(await start(wantedSchema.parse(JSON.parse(question)))),
  );
  return release;
}

export async function startLocally(dataDir: string, wanted: Wanted, configFlag: string): Promise<Started> {
  const started = await onceStarted(async () => {
    const answer = existsSync(socketsIn(dataDir)) && (await askHolder(socketsIn(dataDir), JSON.stringify(wanted)));
    return answer ? ((JSON.parse(answer) as Started | null) ?? 'starting') : 'silent';
  }, LAUNCH_MS);
  if (started) return started;
  throw new SetupError(
    `No server is running on ${dataDir}. Start one in another terminal:\n  countersign serve${configFlag}\n` +
      'For a server elsewhere, set COUNTERSIGN_API_KEY and COUNTERSIGN_CONTROL_URL.',
  );
}
