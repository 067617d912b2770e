/** Shows and identifies a multipart body that no gate reads, of any type and however it is written. */
import { hash } from 'node:crypto';
import { digestOf } from '../../../digest.js';
import { MAX_VALUES, pastLimit } from '../../fields.js';
import { cutMark, notTextMark } from '../../marks.js';
import { isBinary, readableIn } from '../../text.js';
import { labelOf } from './labels.js';

const ANY_BOUNDARY = /^multipart\/[\w.+-]+ *;(?:.*;)? *boundary=("?)([\w'()+./:=?-]{1,70})\1 *(?:;|$)/i;
const KEPT_OF_ATTACHMENT = 8192;

/** The text between each two boundaries, and before the first and after the last, with one character for each byte. */
function piecesOf(bytes: Buffer, boundary: string): string[] {
  const pieces = bytes.toString('latin1').split(`--${boundary}`, MAX_VALUES + 1);
  if (pieces.length > MAX_VALUES) throw pastLimit(MAX_VALUES, 'values');
  return pieces;
}

/**
 * A hash that stays the same when a client picks a new boundary. Undefined unless the boundary is always alone on its
 * line, since anywhere else it would be a part of what the body says.
 */
export function digestWithoutBoundary(bytes: Buffer, contentType: string): string | undefined {
  const label = labelOf(contentType);
  if (!label) return undefined;
  const pieces = piecesOf(bytes, label.boundary);
  const [first, ...parts] = pieces;
  const isClosed = /^--\s*$/.test(parts.pop() ?? '');
  const isAlone = (part: string): boolean => /^\r?\n/.test(part) && part.endsWith('\n');
  if (!isClosed || first !== '' || !parts.every(isAlone)) return undefined;
  return digestOf([label.type, pieces.map((piece) => hash('sha256', piece))]);
}

/**
 * The whole body, with each attachment truncated separately, so that a long one cannot hide the parts after it. Undefined
 * unless the Content-Type names exactly one boundary, and the body contains it.
 */
export function multipartText(bytes: Buffer, contentType: string): string | undefined {
  const boundary = contentType.match(/boundary[ *=]/gi)?.length === 1 ? ANY_BOUNDARY.exec(contentType)?.[2] : undefined;
  const pieces = boundary === undefined ? [] : piecesOf(bytes, boundary);
  return pieces.length > 1 ? pieces.map(shownPiece).join(`--${boundary}`) : undefined;
}

function shownPiece(latin1: string): string {
  const blank = /\n\r?\n/.exec(latin1);
  const start = blank ? blank.index + blank[0].length : 0;
  const end = /\r?\n$/.exec(latin1.slice(Math.max(start, latin1.length - 2)))?.[0] ?? '';
  const bytes = Buffer.from(latin1, 'latin1');
  const head = bytes.toString('utf8', 0, start);
  const isAttachment = /; *filename\*?=/i.test(head) && !/multipart\//i.test(head);
  const content = shownContent(bytes.subarray(start, bytes.length - end.length), isAttachment);
  // Only attachments are truncated. Any other part may hold many values, as a request inside a batch does.
  return head + (isAttachment ? shortened(content) : content) + end;
}

export function shownContent(content: Buffer, isAttachment: boolean): string {
  if (!isBinary(content)) return content.toString();
  const mark = notTextMark(content.length);
  return isAttachment ? mark : `${mark} ${readableIn(content)}`;
}

function shortened(content: string): string {
  if (content.length <= KEPT_OF_ATTACHMENT) return content;
  const kept = content.slice(0, KEPT_OF_ATTACHMENT).replace(/[\ud800-\udbff]$/, '');
  return kept + cutMark(content.length - kept.length);
}
