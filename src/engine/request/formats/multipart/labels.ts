/** Reads the Content-Type of a multipart body, and the headers of its parts, in the few forms that all parsers read alike. */
import { isUtf8 } from 'node:buffer';
import type { Refusal } from '../../../refusal.js';
import { malformed } from '../../body.js';
import { namesIn } from './disposition.js';

export const FORM_DATA = 'multipart/form-data';

export const fault = (cause: string): Refusal => malformed(FORM_DATA, cause);

const CHARSET = '(?:; ?charset=utf-8)?';
const LABEL = new RegExp(
  String.raw`^(multipart/[\w.+-]+)${CHARSET}; ?boundary=(?:([\w'+.-]{1,70})|"([\w'()+./:=?-]{1,70})")${CHARSET}$`,
  'i',
);
/** Some servers choose a parser, or find the boundary, by searching the whole header for a word. */
const MISLEADING = /urlencoded|octet-stream|json|boundary=|charset=/i;

/** Undefined unless the Content-Type names a multipart type and one boundary, and nothing that changes how it is read. */
export function labelOf(contentType: string): { type: string; boundary: string } | undefined {
  const [, type, bare, quoted] = LABEL.exec(contentType) ?? [];
  const boundary = bare ?? quoted;
  return type && boundary && !MISLEADING.test(boundary) ? { type: type.toLowerCase(), boundary } : undefined;
}

export function formBoundaryOf(contentType: string): string {
  const label = labelOf(contentType);
  if (label?.type === FORM_DATA) return label.boundary;
  throw fault('its Content-Type does not name that type, with one plain boundary and no charset but UTF-8');
}

export interface PartHead {
  name: string;
  /** Undefined for a text part. */
  filename: string | undefined;
  /** Empty if the part has no Content-Type. */
  type: string;
  /** The part's Content-Length, which a few clients send. */
  length: number | undefined;
}

const HEADER = /^(content-(?:disposition|type|length|transfer-encoding)): ?([^\s\p{Cc}]\P{Cc}*)$/iu;
const TYPE = /^[\w.+-]+\/[\w.+-]+(?:; ?(?!(?:file)?name=|boundary=)[\w-]+=(?:[\w.-]+|"[\w.-]+")){0,4}$/i;

/** `bytes` are the part's header lines, without the blank line that ends them. */
export function partHeadOf(bytes: Buffer, number: number): PartHead {
  const wrong = (cause: string): Refusal => fault(`part ${number} ${cause}`);
  if (!isUtf8(bytes)) throw wrong('has a header that is not UTF-8');
  const headers = new Map<string, string>();
  for (const line of bytes.toString().split('\r\n')) {
    const [, name, value] = HEADER.exec(line) ?? [];
    if (!name || !value || !/^[\w-]+$/.test(name))
      throw wrong('has a header that is unknown, folded or not ended by CRLF');
    if (headers.has(name.toLowerCase())) throw wrong(`has ${name} twice`);
    headers.set(name.toLowerCase(), value);
  }

  const { name, filename } = namesIn(headers.get('content-disposition') ?? '', wrong);
  const type = headers.get('content-type') ?? '';
  if (type !== '' && !TYPE.test(type))
    throw wrong('has a Content-Type that is malformed, or names a file or a boundary');
  if (/^multipart\//i.test(type)) throw wrong('is multipart itself');
  if (!/^(7bit|8bit|binary)$/i.test(headers.get('content-transfer-encoding') ?? 'binary'))
    throw wrong('has a transfer encoding, which only some servers undo');
  const length = headers.get('content-length');
  if (!/^(0|[1-9]\d{0,14})$/.test(length ?? '0')) throw wrong('has a malformed Content-Length');
  return { name, filename, type, length: length === undefined ? undefined : Number(length) };
}

/** The header lines that `partHeadOf` reads as this head, with no length. */
export function linesOf({ name, filename, type }: PartHead): string {
  const file = filename === undefined ? '' : `; filename="${filename.replaceAll('"', '\\"')}"`;
  return `Content-Disposition: form-data; name="${name}"${file}\r\n${type && `Content-Type: ${type}\r\n`}`;
}
