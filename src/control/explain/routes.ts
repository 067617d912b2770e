/** Defines `POST /v1/explain`, which says what would happen to a request without sending it. */
import { z } from 'zod';
import { strict } from '../../config/value-schemas.js';
import { DEFAULT_PORT, parseAuthority } from '../../engine/network/hosts.js';
import { type RequestHead, splitTarget, valuesOf } from '../../engine/request/head.js';
import { upgradeOf } from '../../engine/request/upgrades.js';
import { READ_TO_DECIDE } from '../auth/authorities.js';
import { route, type Route } from '../http/route.js';
import { invalid } from '../responses/errors.js';
import { explain, explanationView } from './explain.js';
import { subjectOf } from './subject.js';

const question = strict({
  agent_id: z.string(),
  turn_id: z
    .string()
    .nullish()
    .describe('To judge it as part of a running turn, with its policies, counts and grants. Null is a new turn.'),
  key_id: z
    .string()
    .optional()
    .describe("To judge it as this agent key's next request. With neither id, the key that was used last is taken."),
  method: z
    .string()
    .regex(/^[A-Za-z-]+$/, 'must be an HTTP method')
    .toUpperCase(),
  url: z.string().max(65_536),
  headers: z.record(z.string(), z.string()).default({}),
  body: z
    .unknown()
    .optional()
    .describe(
      "A JSON value, or as a string the body's exact text, which keeps how numbers are written. For a gate with `body: grpc`, the message as JSON. Give a compressed body unpacked.",
    ),
});
type Question = z.infer<typeof question>;

/** Keeps the path exactly as written. A URL parser would normalise away the spellings that the proxy rejects. */
function headOf({ method, url, headers }: Question, bytes: Buffer): RequestHead {
  const [, secure, authority = '', target = ''] = /^http(s?):\/\/([^/?#]*)(\S*)$/i.exec(url) ?? [];
  const named = parseAuthority(authority);
  if (!named) throw invalid('url', 'must be a full http or https URL');
  const scheme = secure ? 'https' : 'http';
  const pairs = Object.entries(headers);
  // Add the headers that every client sends, because the ledger recognises a retry by its headers.
  const implied = { host: authority, ...(bytes.length > 0 && { 'content-length': String(bytes.length) }) };
  pairs.push(...Object.entries(implied).filter(([name]) => valuesOf(pairs, name).length === 0));
  return {
    method,
    origin: { scheme, hostname: named.hostname, port: named.port ?? DEFAULT_PORT[scheme] },
    ...splitTarget(target.startsWith('/') ? target : `/${target}`),
    headers: pairs,
    upgrade: upgradeOf(pairs),
  };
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
      const bytes = Buffer.from(text ?? '');
      return explain(context.database, await subjectOf(context, caller.workspace, body), headOf(body, bytes), bytes);
    },
  ),
];
