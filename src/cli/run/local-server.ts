/** How `run` gets a key from a `serve` on this machine, with no API key: whoever can ask could read the CA's key. */
import { existsSync } from 'node:fs';
import { mkdir } from 'node:fs/promises';
import { join } from 'node:path';
import { setTimeout } from 'node:timers/promises';
import { z } from 'zod';
import { SetupError } from '../../config/faults.js';
import type { Run } from '../../control/agents/runs.js';
import { askHolder, takeQuestions } from '../../db/lock.js';

const wantedSchema = z.object({ agent: z.string().optional(), workspace: z.string().optional() });
/** With no `agent`, any will do. */
export type Wanted = z.infer<typeof wantedSchema>;

/** A run that has started, and where to find its server. */
export interface Started extends Run {
  controlUrl: string;
  proxyUrl: string;
  /** The public roots, and then the proxy's CA. */
  bundle: string;
  /** Of a server on this machine: its configuration, and the ports that it listens on. */
  file?: string;
  ownPorts?: number[];
}

/** How long a server may take from its launch to its first answer. */
export const LAUNCH_MS = 5000;
export const ASK_EVERY_MS = 100;

const socketsIn = (dataDir: string): string => join(dataDir, 'run');

/** `start` gives null while the server is still starting. */
export async function offerRuns(
  dataDir: string,
  start: (wanted: Wanted) => Promise<Started | null>,
): Promise<() => Promise<void>> {
  await mkdir(dataDir, { recursive: true });
  const { release } = await takeQuestions(socketsIn(dataDir), async (question) =>
    JSON.stringify(await start(wantedSchema.parse(JSON.parse(question)))),
  );
  return release;
}

export async function startLocally(dataDir: string, wanted: Wanted, configFlag: string): Promise<Started> {
  let hasSaid = false;
  for (const until = performance.now() + LAUNCH_MS; ; await setTimeout(ASK_EVERY_MS)) {
    const answer = existsSync(socketsIn(dataDir)) && (await askHolder(socketsIn(dataDir), JSON.stringify(wanted)));
    const started = answer ? (JSON.parse(answer) as Started | null) : undefined;
    if (started) return started;
    if (started === undefined && performance.now() > until) break;
    if (!hasSaid) console.error('countersign: waiting for the server to start.');
    hasSaid = true;
  }
  throw new SetupError(
    `No server is running on ${dataDir}. Start one in another terminal:\n  countersign serve${configFlag}\n` +
      'For a server elsewhere, set COUNTERSIGN_API_KEY and COUNTERSIGN_CONTROL_URL.',
  );
}
