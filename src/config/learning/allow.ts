/** Chooses the requests that a new skill lets through with no approval. Whatever is in doubt gets a gate instead. */
import { gatePathOf } from '../../engine/matching/paths/pattern.js';
import { REGISTRY_READS } from './known-hosts.js';
import { type Answer, type Kind, kindsOf, matchesOf, type Shape } from './seen.js';

export interface AllowEntry {
  matches: string;
  /** What it was taken for. */
  what: string;
}

/** The whole final segments of a call to a model, and the field that holds its input. */
const MODEL_CALLS = [
  { path: /\/chat\/completions$/, input: 'messages' },
  { path: /\/v1\/completions$/, input: 'prompt' },
  // After a noun, as in `/collections/docs/embeddings`, it stores embeddings.
  { path: /(^|\/(v\d+|api|openai))\/embeddings$/, input: 'input' },
];

export const isWebSocket = ({ shapes }: Kind): boolean => shapes.some(({ format }) => format === 'websocket');

export function allowEntriesFor(host: string, writes: Answer[], isRegistry: boolean): AllowEntry[] {
  const refused = writes.filter(({ isApproved }) => !isApproved).map(matchesOf);
  const audits = isRegistry && /npmjs|yarnpkg/.test(host) ? REGISTRY_READS : [];
  const seen = kindsOf(writes).flatMap((kind) => {
    const what = harmlessAs(kind);
    // With a verb after an id, the entry would allow every other verb too.
    const isExact = gatePathOf(kind.path) === kind.path;
    return what !== undefined && isExact && !refused.includes(matchesOf(kind))
      ? { matches: matchesOf(kind), what }
      : [];
  });
  return [...audits.map((matches) => ({ matches, what: "npm's audit of an install" })), ...seen];
}

function harmlessAs(kind: Kind): string | undefined {
  const { method, path, shapes } = kind;
  if (isWebSocket(kind)) return 'a WebSocket, whose messages nobody checks';
  if (method !== 'POST') return undefined;
  if (path.endsWith('/git-upload-pack') && shapes.every(({ format }) => format === 'opaque')) return 'a git fetch';
  const call = MODEL_CALLS.find((each) => each.path.test(path));
  return call && shapes.every((shape) => hasKeys(shape, ['model', call.input])) ? 'a call to a model' : undefined;
}

function hasKeys({ format, fields }: Shape, keys: string[]): boolean {
  return format === 'json' && keys.every((key) => fields.some(({ name }) => name.split(/[.[]/, 1)[0] === key));
}
