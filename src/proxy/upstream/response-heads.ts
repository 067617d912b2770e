/** Prepares each head of an HTTP/1 response for llhttp, which parses and validates it. */
import { badResponse, MAX_RESPONSE_HEAD_BYTES } from './transport.js';

const STATUS_LINE = /^HTTP\/1\.[01] +([1-9]\d\d) ?([^\r\n]*)/;
const END_OF_HEAD = /\n\r?\n/;
/** Parsers disagree on whether such a field counts, so one that says where the body ends is left to be rejected. */
const SPACE_AFTER_NAME = /^(?!content-length|transfer-encoding)([\w-]+)[ \t]+:/i;

/** Its texts have one character for each byte. */
export interface CutHead {
  status: number;
  phrase: string;
  text: string;
  /** How many bytes came after the head. */
  bytesAfter: number;
}

/** Undefined until the head is whole. Throws if `received` cannot be the start of a response. */
export function cutHead(received: string): CutHead | undefined {
  const text = received.trimStart();
  const end = END_OF_HEAD.exec(text);
  const line = STATUS_LINE.exec(text);
  if (!line && text.includes('\n')) throw badResponse('it has no status line');
  if (!end && received.length > MAX_RESPONSE_HEAD_BYTES) throw badResponse('its head is too long');
  if (!end || !line) return undefined;
  const head = text.slice(0, end.index + end[0].length);
  return {
    status: Number(line[1]),
    phrase: line[2]!,
    text: head,
    bytesAfter: text.length - head.length,
  };
}

/**
 * Rewrites the old spellings that llhttp rejects although they have only one meaning: two spaces before the status, a bare
 * line feed, a folded line, a space after a name, and a repeated length.
 */
export function tidied(head: string): string {
  const [statusLine = '', ...lines] = head.replaceAll(/\r?\n[ \t]+/g, ' ').split(/\r?\n/);
  const kept = [statusLine.replace(/ +/, ' ')];
  const lengths = new Set<string>();
  for (const line of lines) {
    const [, name, values] = /^(content-length:)(.*)$/i.exec(line) ?? [];
    if (values === undefined) kept.push(line.replace(SPACE_AFTER_NAME, '$1:'));
    // Lengths that differ each keep a line, which llhttp rejects.
    for (const length of values?.split(',').map((value) => value.trim()) ?? []) {
      if (!lengths.has(length)) kept.push(`${name} ${length}`);
      lengths.add(length);
    }
  }
  return kept.join('\r\n');
}
