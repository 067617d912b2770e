/** The `demo` command: runs a walkthrough against a temporary Countersign and a sample payments API. */
import { mkdtempSync, readFileSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { destination, pino } from 'pino';
import { readEnvironment } from '../../config/environment.js';
import { temporaryFolder } from '../../config/temporary-folder.js';
import type { DemoContext } from '../../demo/context.js';
import { seedTwoWeeks } from '../../demo/history.js';
import { sampleAgent } from '../../demo/participants.js';
import { startPaymentsApi } from '../../demo/payments-api.js';
import { writeDemoFiles } from '../../demo/setup.js';
import { invitationToTry, runWalkthrough } from '../../demo/walkthrough.js';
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
    file: writeDemoFiles(folder, api),
    // Ignore the caller's environment variables, so that the demo can never write to a real database.
    environment: readEnvironment({}),
    log: pino(destination(join(folder, 'countersign.log'))),
  });
  const ca = readFileSync(join(folder, 'ca.pem'), 'utf8');
  const demo: DemoContext = {
    api,
    folder,
    store: service.store!,
    signInLink: async () => (await service.signInLink())!.url,
    async connect(person, agentId) {
      const { key } = await person<{ key: string }>('POST', `/v1/agents/${agentId}/keys`, { name: 'Demo' });
      const proxyUrl = service.urls.proxy!.replace('//', `//agent:${key}@`);
      return { proxyUrl, call: sampleAgent(proxyUrl, ca, api.host) };
    },
  };

  await seedTwoWeeks(demo);
  api.startAfresh();
  const walkthrough = await runWalkthrough(demo);
  if (!exit) {
    console.log(await invitationToTry(demo, walkthrough));
    await stopping;
  }
  await service.stop();
  process.exit(0);
}
