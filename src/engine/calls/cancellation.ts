/**
 * Matches an MCP cancellation to the call that it cancels.
 *
 * An MCP client that gives up on a call leaves that request open, and sends the cancellation as a separate request.
 */
import { z } from 'zod';
import { digestOf } from '../digest.js';
import { MAX_OPERATIONS } from '../request/fields.js';
import { type RequestHead, valuesOf } from '../request/head.js';

const id = z.union([z.string().max(1000), z.number()]);
const call = z.object({ method: z.string().max(1000), id });
const cancellation = z.object({ method: z.literal('notifications/cancelled'), params: z.object({ requestId: id }) });

/**
 * Keys are short, which limits how many an agent can make control store. If two calls collide, the only effect is that
 * both stop waiting.
 */
const KEY_LENGTH = 3;
/** A cancellation is small, so a larger body is not parsed a second time to look for one. */
const MAX_NOTICE_BYTES = 16 * 1024;
const MAX_KEYS = 100;

export type RpcCall = z.infer<typeof call>;

/** The JSON-RPC requests in a body. */
export interface RpcCalls {
  calls: RpcCall[];
  isBatch: boolean;
}

function jsonIn(body: Buffer): unknown {
  try {
    return JSON.parse(new TextDecoder().decode(body));
  } catch {
    return undefined;
  }
}

function messagesIn<T>(json: unknown, schema: z.ZodType<T>): T[] {
  const messages: unknown[] = Array.isArray(json) ? json.slice(0, MAX_OPERATIONS) : [json];
  return messages.flatMap((each) => schema.safeParse(each).data ?? []);
}

export function rpcCallsIn(body: Buffer): RpcCalls {
  const json = jsonIn(body);
  return { calls: messagesIn(json, call).slice(0, MAX_KEYS), isBatch: Array.isArray(json) };
}

function keysOf({ origin, path, headers }: RequestHead, ids: (string | number)[]): string[] {
  const session = valuesOf(headers, 'mcp-session-id');
  return ids.slice(0, MAX_KEYS).map((each) => digestOf([origin, path, session, String(each)]).slice(0, KEY_LENGTH));
}

/** The keys that a cancellation of this request's calls would have. */
export function rpcKeysOf(head: RequestHead, { calls }: RpcCalls): string[] {
  const ids = calls.map((each) => each.id);
  return keysOf(head, ids);
}

/** The keys of the calls that this request cancels. */
export function cancelledKeysOf(head: RequestHead, body: Buffer): string[] {
  if (body.length > MAX_NOTICE_BYTES || !body.includes('cancelled')) return [];
  const ids = messagesIn(jsonIn(body), cancellation).map(({ params }) => params.requestId);
  return keysOf(head, ids);
}
