/** Says how much of a request's body its gates need before it can be decided. */
import type { ProtoSchema } from '../proto-schema.js';
import { type Coding, codingOf, rejectChecksums } from '../request/compression.js';
import { bytesBeforePack } from '../request/formats/git-push.js';
import { chooseFormat } from '../request/formats/index.js';
import type { RequestHead } from '../request/head.js';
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

/** Whether a gate reads the body in a format that it names. If not, an approval is of the exact bytes, or ignores them. */
export function readsFields({ skills, isJson }: GateMatch): boolean {
  const formats = skills.flatMap(({ endpoints }) => endpoints.flatMap(({ endpoint }) => endpoint.formats));
  return isJson === true || formats.some((format) => format !== 'opaque' && format !== 'unread');
}

/** Set if a gate with `body: grpc` covers the request, whose method then takes exactly one message. */
export function schemaAt({ skills }: GateMatch): ProtoSchema | undefined {
  return skills.flatMap(({ endpoints }) => endpoints).find(({ endpoint }) => endpoint.schema)?.endpoint.schema;
}

/** The coding to undo before the body is read. Undefined unless the body is compressed, and must be read. */
export function codingToUndo(match: GateMatch, { headers }: RequestHead): Coding | undefined {
  const coding = needsBody(match) ? codingOf(headers) : undefined;
  if (coding && readsFields(match)) rejectChecksums(headers);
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
