/** Parses multipart/form-data into the same fields as a form. A file is its name, type, size and hash. */
import { isAscii, isUtf8 } from 'node:buffer';
import { hash } from 'node:crypto';
import type { BodyReader, ParsedBody } from '../../body.js';
import { formOperation, type Pair } from '../form-fields.js';
import { keyChecker } from '../form.js';
import { fault, formBoundaryOf } from './labels.js';
import { digestIn, type FileDigest } from './outline.js';
import { type Part, partsOf } from './splitter.js';

export const readMultipart: BodyReader = (bytes, contentType) =>
  read(bytes, contentType, (content) => ({ size: content.length, sha256: hash('sha256', content) }));

/** For what an `Outliner` made, and never for bytes from an agent. */
export const readOutline: BodyReader = (bytes, contentType) => read(bytes, contentType, digestIn);

function read(bytes: Buffer, contentType: string, digestOf: (content: Buffer) => FileDigest): ParsedBody {
  const checked = keyChecker(fault);
  const pairs = partsOf(bytes, formBoundaryOf(contentType)).map((part, index): Pair => {
    const { name, filename, type, content } = part;
    const key = checked(name);
    if (filename === undefined) return { key, value: textOf(part, index + 1) };
    return { key, value: { name: filename, type, ...digestOf(content) } };
  });
  // Whatever a server could read in another way has been rejected, so the body is never rewritten.
  return {
    contentType,
    serialise: () => bytes,
    isPlainUnder: () => true,
    operations: () => [formOperation(pairs, '')],
  };
}

const TEXT_TYPE =
  /^(?:(text\/(?:plain|html|markdown|csv)|application\/json)(?:; ?charset=("?)(utf-8|us-ascii|iso-8859-1)\2)?)?$/;

function textOf({ type, content }: Part, number: number): string {
  const [isText, media, , charset = 'utf-8'] = TEXT_TYPE.exec(type.toLowerCase()) ?? [];
  if (isText === undefined)
    throw fault(
      `part ${number} has no file name, and its Content-Type is not text/plain, HTML, Markdown, CSV or JSON in UTF-8`,
    );
  if (!(charset === 'utf-8' ? isUtf8 : isAscii)(content)) throw fault(`the text of part ${number} is not UTF-8`);
  const text = content.toString();
  // Some servers parse such a part, and would find a string or a list of them where the gate tested other text.
  if (media === 'application/json' && !/^[ \t\r\n]*\{/.test(text))
    throw fault(`part ${number} is labelled as JSON, and is no object`);
  return text;
}
