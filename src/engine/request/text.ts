/**
 * Prepares a body that has no known fields to be shown, keeping as many words as possible, since any of them may
 * matter.
 */
import { isUtf8 } from 'node:buffer';
import { cutMark } from './marks.js';

/** In characters of JSON. A longer value is truncated. */
export const LONGEST_VALUE = 32_768;

/** A long run of base64, padding or white space. The look-behinds keep the search linear. */
const LONG_RUN = /(?<![\w+/-])[\w+/-]{4097}[\w+/-]*|(?<!\s)\s{4097}\s*/g;
const KEPT_AT_EACH_END = 100;

/**
 * Shortens long text by removing only the middle of each long run, so that padding cannot push other words out of view.
 */
export function withoutLongRuns(text: string): string {
  if (text.length <= LONGEST_VALUE) return text;
  return text.replace(
    LONG_RUN,
    (run) =>
      `${run.slice(0, KEPT_AT_EACH_END)}${cutMark(run.length - 2 * KEPT_AT_EACH_END)} ${run.slice(-KEPT_AT_EACH_END)}`,
  );
}

/** The control characters that ordinary text has: tabs, line ends, and the escape that colours a log. */
const IN_TEXT = [0x09, 0x0a, 0x0d, 0x1b];

/**
 * A body is binary if it has more than three control characters, and they are more than one byte in twenty. That is
 * true of images, archives and UTF-16. JSON, XML and YAML allow no such characters.
 */
export function isBinary(bytes: Buffer): boolean {
  let controls = 0;
  for (let index = 0; index < bytes.length; index++) {
    const byte = bytes[index]!;
    if (byte < 0x20 && !IN_TEXT.includes(byte)) controls++;
  }
  return controls > 3 && controls * 20 > bytes.length;
}

const READABLE = String.raw`[\t\n\r -~\xa0-\ufffc]`;
/** Shorter runs occur by chance in an image or an archive. */
const READABLE_RUN = new RegExp(`(?:^${READABLE}|${READABLE}{12})${READABLE}*`, 'g');

/** Removes zero bytes, which makes ASCII text in UTF-16 or UTF-32 readable. */
export function withoutNuls(bytes: Buffer): Buffer {
  const kept = Buffer.allocUnsafe(bytes.length);
  let length = 0;
  for (let index = 0; index < bytes.length; index++) if (bytes[index] !== 0) kept[length++] = bytes[index]!;
  return kept.subarray(0, length);
}

/**
 * Extracts the readable text from binary data, since an agent can make any text count as binary by adding bytes to it.
 */
export function readableIn(bytes: Buffer): string {
  const text = withoutNuls(bytes).toString();
  return isUtf8(bytes) ? text : (text.replace(/^\ufffd+/, '').match(READABLE_RUN) ?? []).join(' … ');
}
