import { mkdtempSync, readFileSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { destination, pino } from 'pino';
import { readEnvironment } from '../../config/environment.js';
import { temporaryFolder } from '../../config/temporary-folder.js';
import type { Scene } from '../../demo/context.js';
import { liveTwoWeeks } from '../../demo/history.js';
import { sampleAgent } from '../../demo/participants.js';
import { startPaymentsApi } from '../../demo/payments-api.js';
import { setStage } from '../../demo/setup.js';
import { invitationToTry, tellStory } from '../../demo/walkthrough.js';
import { askedToStop } from '../../server/process.js';
import { startService } from '../../server/service.js';

export async function demo(exit: boolean): Promise<void> {
  const stopping = askedToStop();
  const folder = mkdtempSync(join(temporaryFolder(), 'countersign-demo-'));
  process.once('exit', () => rmSync(folder, { recursive: true, force: true }));
  console.log('Starting Countersign on a temporary store, and a sample payments API over TLS…');

  const api = await startPaymentsApi();
  const service = await startService({
    role: 'serve',
    file: setStage(folder, api),
    // None of the caller's variables: a demo must never find its way into a real database.
    environment: readEnvironment({}),
    log: pino(destination(join(folder, 'countersign.log'))),
  });
  const ca = readFileSync(join(folder, 'ca.pem'), 'utf8');
  const scene: Scene = {
    api,
    folder,
    store: service.store!,
    signInLink: async () => (await service.signInLink())!,
    async connect(person, agentId) {
      const { key } = await person<{ key: string }>('POST', `/v1/agents/${agentId}/keys`);
      const proxyUrl = service.urls.proxy!.replace('//', `//agent:${key}@`);
      return { proxyUrl, call: sampleAgent(proxyUrl, ca, api.host) };
    },
  };

  await liveTwoWeeks(scene);
  api.startAfresh();
  const cast = await tellStory(scene);
  if (!exit) {
    console.log(await invitationToTry(scene, cast));
    await stopping;
  }
  await service.stop();
  process.exit(0);
}
