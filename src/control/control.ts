import type { Server } from 'node:http';
import type { Logger } from 'pino';
import type { Registry } from 'prom-client';
import type { Configuration } from '../config/load.js';
import type { Database } from '../db/database.js';
import { serveConsole } from './console/serve.js';
import type { Context } from './context.js';
import { createServer } from './http/server.js';
import { controlMetrics } from './metrics.js';
import { ensureFirstAdmin, type FirstAdmin, firstAdminLink } from './people/first-admin.js';
import { serveProxies } from './proxies/routes.js';
import { tallier } from './records/tallies.js';
import { ROUTES } from './routes.js';
import { sweep } from './sweep.js';
import { Manifests } from './turns/manifests.js';
import { loadTokens } from './turns/tokens.js';
import { publish } from './workspace/operator.js';

const SWEEP_MS = 60_000;

export interface ControlOptions {
  /** Already migrated. */
  database: Database;
  firstAdmin: FirstAdmin;
  proxyKey: string;
  ruleDraftsKey: string | undefined;
  publicUrl: () => string;
  log: Logger;
  registry: Registry;
}

export interface Control {
  /** The caller makes it listen. */
  server: Server;
  /** Puts the operator's files into effect. */
  publish(configuration: Configuration): Promise<void>;
  /** A new one-time link, while the first admin has no password. */
  signInLink(): Promise<string | undefined>;
  close(): Promise<void>;
}

export async function createControl({
  database,
  firstAdmin,
  proxyKey,
  ruleDraftsKey,
  publicUrl,
  log,
  registry,
}: ControlOptions): Promise<Control> {
  const context: Context = {
    database,
    publicUrl,
    tokens: await loadTokens(database),
    manifests: new Manifests(database),
    metrics: controlMetrics(registry, database),
  };
  const app = createServer(context, ROUTES, log);
  serveProxies(app, context, proxyKey);
  await serveConsole(app);
  await app.ready();

  const tally = tallier(database);
  const sweeping = setInterval(() => {
    tally().catch((error: Error) => log.warn({ cause: error.message }, 'the record could not be tallied'));
    sweep(database).catch((error: Error) => log.warn({ cause: error.message }, 'the sweep failed'));
  }, SWEEP_MS).unref();

  return {
    server: app.server,
    async publish(configuration) {
      await publish(database, configuration);
      const { rule_drafts } = configuration.settings;
      context.draftingModel = rule_drafts && { ...rule_drafts, key: ruleDraftsKey };
      await ensureFirstAdmin(context, firstAdmin);
    },
    signInLink: () => firstAdminLink(context, firstAdmin),
    async close() {
      clearInterval(sweeping);
      await app.close();
    },
  };
}
