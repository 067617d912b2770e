/** How `run` gets a key from a `serve` on this machine, with no API key: whoever can ask could read the CA's key. */
import { existsSync } from 'node:fs';
import { join } from 'node:path';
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
  /** Holds the `TRUST_FILES`. */
  trustDir: string;
}

const socketsIn = (dataDir: string): string => join(dataDir, 'run');

export async function offerRuns(
  dataDir: string,
  start: (wanted: Wanted) => Promise<Started>,
): Promise<() => Promise<void>> {
  const { release } = await takeQuestions(socketsIn(dataDir), async (question) =>
    JSON.stringify(await start(wantedSchema.parse(JSON.parse(question)))),
  );
  return release;
}

export async function startLocally(dataDir: string, wanted: Wanted, configFlag: string): Promise<Started> {
  const answer = existsSync(socketsIn(dataDir)) && (await askHolder(socketsIn(dataDir), JSON.stringify(wanted)));
  if (answer) return JSON.parse(answer) as Started;
  throw new SetupError(
    `No server is running on ${dataDir}. Start one in another terminal:\n  countersign serve${configFlag}\n` +
      'For a server elsewhere, set COUNTERSIGN_API_KEY and COUNTERSIGN_CONTROL_URL.',
  );
}
