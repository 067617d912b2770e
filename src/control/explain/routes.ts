import { z } from 'zod';
import { strict } from '../../config/shapes.js';
import { resolveManifest } from '../../engine/agent.js';
import { DEFAULT_PORT, parseAuthority } from '../../engine/hosts.js';
import { narrow } from '../../engine/manifest.js';
import { type RequestHead, splitTarget, valuesOf } from '../../engine/request/head.js';
import { agentIn } from '../agents/routes.js';
import type { Context } from '../context.js';
import { found, invalid } from '../http/errors.js';
import { route, type Route } from '../http/route.js';
import { READ_TO_DECIDE } from '../people/authorities.js';
import { loadCatalog } from '../workspace/catalog.js';
import { type Asker, explain, explanationView } from './explain.js';

const question = strict({
  agent_id: z.string(),
  turn_id: z
    .string()
    .optional()
    .describe('To judge it as part of a running turn, with its policies, counts and grants.'),
  method: z
    .string()
    .regex(/^[A-Za-z-]+$/, 'must be an HTTP method')
    .toUpperCase(),
  url: z.string().max(65_536),
  headers: z.record(z.string(), z.string()).default({}),
  body: z
    .unknown()
    .optional()
    .describe("A JSON value, or as a string the body's exact text, which keeps how numbers are written."),
});
type Question = z.infer<typeof question>;

/** The path is taken as it is written: a URL parser would tidy away the very spellings that the proxy rejects. */
function headOf({ method, url, headers }: Question): RequestHead {
  const [, secure, authority = '', target = ''] = /^http(s?):\/\/([^/?#]*)(\S*)$/i.exec(url) ?? [];
  const named = parseAuthority(authority);
  if (!named) throw invalid('url', 'must be a full http or https URL');
  const scheme = secure ? 'https' : 'http';
  const pairs = Object.entries(headers);
  return {
    method,
    origin: { scheme, hostname: named.hostname, port: named.port ?? DEFAULT_PORT[scheme] },
    ...splitTarget(target.startsWith('/') ? target : `/${target}`),
    headers: pairs,
    websocket: valuesOf(pairs, 'upgrade').some((value) => value.toLowerCase() === 'websocket'),
  };
}

async function askerOf(context: Context, workspace: string, { agent_id, turn_id }: Question): Promise<Asker> {
  const catalog = await loadCatalog(context.database, workspace);
  const today = resolveManifest(agentIn(catalog, agent_id), catalog);
  if (turn_id === undefined) return { catalog, manifest: today, turn: { id: null, key_id: null } };

  const [row] = await context.database.query<{ id: string; key_id: string | null; root: string | null }>(
    `select id, key_id, root from turns
     where (workspace, agent_id, id) = ($1, $2, $3) and ended_at is null and ends_by > clock()`,
    [workspace, agent_id, turn_id],
  );
  const { root, ...turn } = found(row, 'running turn of that agent');
  return { catalog, manifest: root === null ? today : narrow(await context.manifests.get(root), today), turn };
}

export const explainRoutes: Route[] = [
  route(
    {
      at: 'POST /v1/explain',
      summary: 'Say what would become of a request, and why. Nothing is sent, raised or recorded',
      ...READ_TO_DECIDE,
      body: question,
      answer: explanationView,
    },
    async ({ context, caller, body }) => {
      const text = typeof body.body === 'string' ? body.body : JSON.stringify(body.body ?? undefined);
      return explain(
        context.database,
        await askerOf(context, caller.workspace, body),
        headOf(body),
        Buffer.from(text ?? ''),
      );
    },
  ),
];
