/** Says how much of a request's body its gates need before it can be decided. */
import type { ProtoSchema } from '../proto-schema.js';
import { type Coding, codingOf, rejectChecksums } from '../request/compression.js';
import { bytesBeforePack } from '../request/formats/git-push.js';
import { chooseFormat } from '../request/formats/index.js';
import { type RequestHead, valuesOf } from '../request/head.js';
import { isUnread } from './endpoints.js';
import type { GateMatch, SkillMatch } from './gates.js';
import { asksIfUnreadable } from './operations.js';

/** Whether the body must be buffered and parsed before the request can be decided. */
export function needsBody(match: GateMatch): boolean {
  return match.overridable || testsBody(match);
}

/** Whether the decision depends on what the body says. If not, it is at most searched for a method override. */
export function testsBody({ skills, unlisted, isJson }: GateMatch): boolean {
  const isRead = ({ endpoints }: SkillMatch): boolean => endpoints.some(({ endpoint }) => !isUnread(endpoint.formats));
  return skills.some(isRead) || unlisted !== undefined || isJson === true;
}

/**
 * A server that ignores Content-Encoding would read the compressed bytes, in which an agent can put any text. So a body
 * that is tested goes out unpacked. The exception is a file that is put, since a store keeps those very bytes.
 */
export function goesUnpacked(match: GateMatch, { method, headers }: RequestHead): boolean {
  const formats = match.skills.flatMap(({ endpoints }) => endpoints.flatMap(({ endpoint }) => endpoint.formats));
  const readsFields = match.isJson || formats.some((format) => format !== 'opaque' && format !== 'unread');
  const mayBeForm = valuesOf(headers, 'content-type').some((type) => /urlencoded|multipart/i.test(type));
  return testsBody(match) && (readsFields || mayBeForm || method !== 'PUT');
}

/** Set if a gate with `body: grpc` covers the request, whose method then takes exactly one message. */
export function schemaAt({ skills }: GateMatch): ProtoSchema | undefined {
  return skills.flatMap(({ endpoints }) => endpoints).find(({ endpoint }) => endpoint.schema)?.endpoint.schema;
}

/** The coding to undo before the body is read. Undefined unless the body is compressed, and must be read. */
export function codingToUndo(match: GateMatch, head: RequestHead): Coding | undefined {
  const coding = needsBody(match) ? codingOf(head.headers) : undefined;
  if (coding && goesUnpacked(match, head)) rejectChecksums(head.headers);
  return coding;
}

/** Whether the gates need no more of a file than its size and hash, so that the body need not fit in memory. */
export function isOutlineEnough({ skills, unlisted, isJson }: GateMatch, { headers }: RequestHead): boolean {
  const isMultipart = ({ endpoints }: SkillMatch): boolean =>
    endpoints.every(({ endpoint }) => chooseFormat(endpoint.formats, headers) === 'multipart');
  // With `unreadable: ask`, a person may have to see the body itself.
  if (unlisted || isJson || !skills.every(isMultipart) || skills.every(asksIfUnreadable)) return false;
  return codingOf(headers) === undefined;
}

/**
 * How much of the body must be buffered, judging by its first bytes. Only a git push can be decided without all of it.
 */
export function bytesWanted({ skills, unlisted }: GateMatch, beginning: Buffer): number {
  const formats = skills.flatMap(({ endpoints }) => endpoints.flatMap(({ endpoint }) => endpoint.formats));
  const isPush = !unlisted && formats.length > 0 && formats.every((format) => format === 'git-push');
  return isPush ? bytesBeforePack(beginning) : Infinity;
}
