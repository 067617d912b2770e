/**
 * Gives the first bytes of a body or a query, in the form that goes into the keys of grants and declines.
 *
 * The result is never shown. Any change here would stop stored grants and declines from matching their requests.
 */

const NAME = 'token|secret|password|passwd|credentials?|authorization|signature|(?:api|access|private)[_-]?key';
const IN_JSON = new RegExp(String.raw`((?:${NAME})"\s*:\s*")(?:[^"\\]|\\.){1,4096}`, 'gi');
const IN_TEXT = new RegExp(
  String.raw`((?:${NAME}|(?<=^|[?&])(?:key|sig|auth))(?:%5D|\])?["']?(?:\s*[=:>]\s*["']?|\r?\n(?:.+\r?\n)*\r?\n))` +
    String.raw`(?:(?:Bearer|Basic) )?[^\s&"'<>,;}]+`,
  'gi',
);

export function keyedBeginning(bytes: Buffer): string {
  return bytes.toString('utf8', 0, 2000).replace(IN_JSON, '$1[hidden]').replace(IN_TEXT, '$1[hidden]');
}
