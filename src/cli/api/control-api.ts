/** Sends one request to control's API, and reads the response without rounding any number. */
import { type Node, parseTree } from 'jsonc-parser';
import { SetupError } from '../../config/errors.js';
import { RawJson, stringify } from '../../control/responses/json.js';
import { reveal } from '../../engine/hidden-characters.js';

const TIMEOUT_MS = 15_000;
const UNKNOWN_ISSUER = /UNABLE_TO_(VERIFY_LEAF|GET_ISSUER)|SELF_SIGNED/;

/** A view as it arrives. A number that JavaScript would write differently is kept as its text. */
export type Received<View> = View extends Date
  ? string
  : View extends bigint
    ? number | RawJson
    : View extends RawJson
      ? Record<string, unknown>
      : View extends object
        ? { [Key in keyof View]: Received<View[Key]> }
        : View;

interface Failure {
  message?: string;
  error?: { code?: string };
}

export class ControlError extends SetupError {
  constructor(
    message: string,
    /** Control's error code, or the system's (such as ECONNREFUSED) if control did not respond. */
    readonly code: string | undefined,
    /** The status and the `error` object, if control responded. */
    readonly response?: { status: number; error: Record<string, unknown> },
  ) {
    super(message);
  }
}

export interface Call {
  method: 'GET' | 'POST' | 'PUT' | 'DELETE';
  path: string;
  bearer?: string | undefined;
  workspace?: string | undefined;
  body?: unknown;
}

export async function callControl<T>(controlUrl: string, { method, path, bearer, workspace, body }: Call): Promise<T> {
  // If the other end closes the connection at once, `fetch` may never settle. The timer of `AbortSignal.timeout` would
  // not keep the process alive, and it would exit with no message.
  const timeout = new AbortController();
  const timer = setTimeout(() => timeout.abort(new Error('it did not respond in time')), TIMEOUT_MS);
  const { status, json } = await fetch(controlUrl.replace(/\/$/, '') + path, {
    method,
    headers: {
      ...(bearer && { authorization: `Bearer ${bearer}` }),
      ...(workspace && { 'countersign-workspace': workspace }),
      ...(body !== undefined && { 'content-type': 'application/json' }),
    },
    ...(body !== undefined && { body: stringify(body) }),
    // Control never redirects a call, and the credential is for this address alone.
    redirect: 'error',
    signal: timeout.signal,
  })
    .then(async (response) => ({ status: response.status, json: parseExactly(await response.text()) as T & Failure }))
    .catch((error: Error) => {
      const cause: NodeJS.ErrnoException = error.cause instanceof Error ? error.cause : error;
      const message = UNKNOWN_ISSUER.test(cause.code ?? '')
        ? `The certificate of ${controlUrl} is not trusted (${cause.message}). Set NODE_EXTRA_CA_CERTS to its CA's file.`
        : `No Countersign answers at ${controlUrl} (${cause.message}). "countersign serve" starts one.`;
      throw new ControlError(reveal(message), cause.code);
    })
    .finally(() => clearTimeout(timer));
  if (status < 300) return json;
  const message = reveal(`${controlUrl} answered ${status}: ${json.message}`);
  throw new ControlError(message, json.error?.code, { status, error: json.error ?? {} });
}

export function postToControl<T>(controlUrl: string, path: string, bearer: string): Promise<T> {
  return callControl(controlUrl, { method: 'POST', path, bearer });
}

function parseExactly(text: string): unknown {
  const valueOf = ({ type, value, children = [], offset, length }: Node): unknown => {
    if (type === 'array') return children.map(valueOf);
    if (type === 'object') return Object.fromEntries(children.map((member) => member.children!.map(valueOf)));
    const written = text.slice(offset, offset + length);
    return type === 'number' && String(value) !== written ? new RawJson(written) : value;
  };
  const errors: [] = [];
  const tree = parseTree(text, errors);
  if (tree?.type !== 'object' || errors.length > 0) throw new Error('the response is not JSON');
  return valueOf(tree);
}
