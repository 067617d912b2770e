/** Splits a multipart body into parts for display, so that a long attachment cannot hide the parts after it. */
import { MAX_VALUES, pastLimit } from '../fields.js';
import { cutMark, notTextMark } from '../marks.js';
import { isBinary, readableIn } from '../text.js';

const BOUNDARY = /^multipart\/[\w.+-]+ *;(?:.*;)? *boundary=("?)([\w'()+./:=?-]{1,70})\1 *(?:;|$)/i;
const FORM_DATA = /^multipart\/form-data;(?: ?charset=utf-8;)? ?boundary=[^;]+$/i;
const PART_TYPE = String.raw`(?:Content-(?:Type: [\w.+/-]+(?:; ?charset=utf-8)?|Length: \d+|Transfer-Encoding: (?:binary|8bit))\r\n){0,3}`;
const USUAL_HEAD = new RegExp(
  String.raw`^\r\n${PART_TYPE}Content-Disposition: form-data; name="([^"\\;\r\n]{0,256})"` +
    String.raw`(?:; filename="([^"\\;\r\n]{0,256})")?\r\n${PART_TYPE}\r\n$`,
  'i',
);
const KEPT_OF_ATTACHMENT = 8192;

/** The text between two boundaries, or before the first or after the last. */
interface Piece {
  /** The part's headers, with the blank line that ends them. Empty if there is no blank line. */
  head: string;
  content: string;
  /** The line end that belongs to the next boundary. */
  end: string;
}

export interface Multipart {
  /** Undefined unless the body is ordinary form data, in which each part's name is unambiguous. */
  parts: { name: string; file: string | undefined; content: string }[] | undefined;
  /** The whole body as text, with each attachment truncated separately. */
  text(): string;
}

/** Undefined unless the Content-Type names exactly one boundary, and the body contains it. */
export function readMultipart(bytes: Buffer, contentType: string): Multipart | undefined {
  const boundary = contentType.match(/boundary[ *=]/gi)?.length === 1 ? BOUNDARY.exec(contentType)?.[2] : undefined;
  if (boundary === undefined) return undefined;
  const written = bytes.toString('latin1').split(`--${boundary}`, MAX_VALUES + 1);
  if (written.length > MAX_VALUES) throw pastLimit(MAX_VALUES, 'values');
  if (written.length === 1) return undefined;

  const pieces = written.map(pieceOf);
  const isEnclosed = written[0]!.trim() === '' && written.at(-1)!.trim() === '--';
  return {
    parts: FORM_DATA.test(contentType) && isEnclosed ? usualParts(pieces.slice(1, -1)) : undefined,
    text: () => pieces.map((piece) => piece.head + shortened(piece) + piece.end).join(`--${boundary}`),
  };
}

function pieceOf(latin1: string): Piece {
  const blank = /\n\r?\n/.exec(latin1);
  const start = blank ? blank.index + blank[0].length : 0;
  const end = /\r?\n$/.exec(latin1.slice(Math.max(start, latin1.length - 2)))?.[0] ?? '';
  const bytes = Buffer.from(latin1, 'latin1');
  const content = bytes.subarray(start, bytes.length - end.length);
  const head = bytes.toString('utf8', 0, start);
  if (!isBinary(content)) return { head, content: content.toString(), end };
  const mark = notTextMark(content.length);
  return { head, content: isAttachment(head) ? mark : `${mark} ${readableIn(content)}`, end };
}

function isAttachment(head: string): boolean {
  return /; *filename\*?=/i.test(head) && !/multipart\//i.test(head);
}

function usualParts(pieces: Piece[]): Multipart['parts'] {
  const parts = pieces.flatMap(({ head, content, end }) => {
    const [, name, file] = USUAL_HEAD.exec(head) ?? [];
    return name === undefined || end !== '\r\n' ? [] : { name, file, content };
  });
  return parts.length === pieces.length ? parts : undefined;
}

/** Only attachments are truncated. Any other part may hold many values, as a request inside a batch does. */
function shortened({ head, content }: Piece): string {
  if (!isAttachment(head) || content.length <= KEPT_OF_ATTACHMENT) return content;
  const kept = content.slice(0, KEPT_OF_ATTACHMENT).replace(/[\ud800-\udbff]$/, '');
  return kept + cutMark(content.length - kept.length);
}
