/** The console's HTTP client for control's API. */
import { type Node, parseTree } from 'jsonc-parser';
import { type Problem, problemInWords } from './problems.js';

/** A status of 0 means that no response arrived, so a write may or may not have taken effect. */
export class ApiError extends Error {
  constructor(
    readonly status: number,
    message: string,
    readonly fields: Problem[] = [],
    /** The write named a version that is no longer the current one. */
    readonly isStale = false,
  ) {
    super(message);
  }

  /** The write conflicts with the current state, and no one field is the cause. `app/conflict.tsx` shows these. */
  get isConflict(): boolean {
    return this.status === 409 && this.fields.length === 0;
  }
}

/** Creates a validation error in the API's format, for a problem that a form finds before sending anything. */
export function invalid(field: string, message: string): ApiError {
  return new ApiError(400, message, [{ field, message }]);
}

let workspace: string | undefined;

export function actIn(name: string): void {
  workspace = name;
}

const EXACT_JSON_KEYS = ['bound', 'undeclared'];

/**
 * Converts parsed JSON to values, but keeps an agent's values as exact text. `JSON.parse` would round their numbers,
 * and an approver must see the digits that will be sent.
 */
function valueOf({ type, value, children = [] }: Node, text: string): unknown {
  if (type === 'array') return children.map((item) => valueOf(item, text));
  if (type !== 'object') return value;
  const pairsOf = (members: Node[]): [string, Node][] =>
    members.map(({ children: pair }) => [pair![0]!.value, pair![1]!]);
  const withExactText = ([name, { offset, length }]: [string, Node]): string[] => [
    name,
    text.slice(offset, offset + length),
  ];
  return Object.fromEntries(
    pairsOf(children).map(([name, node]) => [
      name,
      EXACT_JSON_KEYS.includes(name) && node.type === 'object'
        ? pairsOf(node.children!).map(withExactText)
        : valueOf(node, text),
    ]),
  );
}

async function call<Answer>(method: string, path: string, json?: unknown): Promise<Answer> {
  const headers: Record<string, string> = { accept: 'application/json' };
  if (workspace) headers['countersign-workspace'] = workspace;
  if (json !== undefined) headers['content-type'] = 'application/json';

  let status: number;
  let text: string;
  try {
    const signal = AbortSignal.timeout(method === 'GET' ? 10_000 : 90_000);
    const response = await fetch(path, { method, headers, body: JSON.stringify(json), signal });
    ({ status } = response);
    if (!response.headers.get('content-type')?.includes('json')) throw new Error('not from Countersign');
    text = await response.text();
  } catch {
    const advice = method === 'GET' ? '' : ' This may not have been done: check before you try again.';
    throw new ApiError(0, `Countersign did not answer.${advice}`);
  }

  const answer = valueOf(parseTree(text)!, text);
  if (status < 300) return answer as Answer;
  const { message, error } = answer as { message: string; error?: { fields?: Problem[]; current_version?: unknown } };
  // The API's own message names each field by its path.
  const inWords = error?.fields?.map(problemInWords).join('. ');
  throw new ApiError(status, inWords || message, error?.fields, error?.current_version !== undefined);
}

export const api = {
  get: <Answer>(path: string) => call<Answer>('GET', path),
  post: <Answer>(path: string, json?: unknown) => call<Answer>('POST', path, json),
  put: <Answer>(path: string, json: unknown) => call<Answer>('PUT', path, json),
  delete: <Answer>(path: string) => call<Answer>('DELETE', path),
};

/**
 * Builds a path with its values escaped, as in at`/v1/agents/${id}`. This stops an id from the address bar from
 * selecting another route.
 */
export function at(parts: TemplateStringsArray, ...values: (string | number)[]): string {
  return String.raw({ raw: parts }, ...values.map(encodeURIComponent));
}

/** Adds query parameters to a path, skipping empty ones. */
export function withQuery(path: string, query: Record<string, string | number | null | undefined>): string {
  const given = Object.entries(query).flatMap(([name, value]) => ((value ?? '') === '' ? [] : [[name, String(value)]]));
  return given.length === 0 ? path : `${path}${path.includes('?') ? '&' : '?'}${new URLSearchParams(given).toString()}`;
}
