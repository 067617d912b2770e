import { isUtf8 } from 'node:buffer';
import { type JSONVisitor, printParseErrorCode, visit } from 'jsonc-parser';
import { fold } from '../fold.js';
import type { Gate } from '../gate.js';
import { ambiguous, quoted, Refusal } from '../refusal.js';
import type { BodyReader } from './body.js';
import type { Fields } from './fields.js';

export const MAX_DEPTH = 32;
/** Reading costs by the value, not by the byte, and every other request waits meanwhile. */
export const MAX_VALUES = 50_000;

export interface Member {
  key: string;
  json: string;
  /** A key below this member that equals a sibling but for case. That is harmless only inside a free value. */
  caseDuplicate?: string;
}

export const readJson: BodyReader = (bytes) => {
  if (!isUtf8(bytes)) throw malformed('it is not UTF-8');
  const members = parseObject(Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length).toString());
  return {
    contentType: 'application/json',
    serialised: Buffer.from(`{${members.map(({ key, json }) => `${JSON.stringify(key)}:${json}`).join(',')}}`),
    names: members.map(({ key }) => key),
    fieldsFor: (gate) => fieldsOf(members, gate),
  };
};

function fieldsOf(members: Member[], gate: Gate): Fields {
  const declared = new Map([...gate.binds, ...gate.free].map((name) => [fold(name), name]));
  const fields: Fields = new Map();
  for (const { key, json, caseDuplicate } of members) {
    // Quotes keep a body key such as "header:x" from standing in for a field of another kind.
    const name = /^"|[:.[]/.test(key) ? JSON.stringify(key) : key;
    const lookAlike = declared.get(fold(name));
    if (lookAlike !== undefined && lookAlike !== name) {
      throw ambiguous(
        'case_duplicate_key',
        `the key ${quoted(key)} differs from the field "${lookAlike}" only by case.`,
      );
    }
    if (gate.free.includes(name)) continue;
    if (caseDuplicate !== undefined) throw sameButForCase(caseDuplicate);
    fields.set(name, json);
  }
  return fields;
}

/** A JSON object's members in order. `JSON.parse` would round numbers and let the last of two keys win. */
export function parseObject(text: string): Member[] {
  if (!/^[ \t\r\n]*\{/.test(text)) throw malformed('it is not a JSON object');
  const members: Member[] = [];
  const open: ({ keys: Set<string>; folded: Set<string> } | undefined)[] = [];
  let member: Member = { key: '', json: '' };
  let pieces: string[] = [];
  let values = 0;

  const count = (): void => {
    if (++values > MAX_VALUES) {
      throw new Refusal('body_too_large', `Not sent: a gated request's body may have at most ${MAX_VALUES} values.`);
    }
  };
  const begin = (bracket: '{' | '['): void => {
    count();
    if (open.length === MAX_DEPTH) {
      throw new Refusal('body_too_large', `Not sent: the body nests more than ${MAX_DEPTH} levels deep.`);
    }
    if (open.length > 0) write(bracket);
    open.push(bracket === '{' ? { keys: new Set(), folded: new Set() } : undefined);
  };
  const end = (bracket: '}' | ']'): void => {
    open.pop();
    if (open.length > 0) write(bracket);
    else flush();
  };
  const write = (piece: string): void => void pieces.push(piece);
  const flush = (): void => {
    member.json += pieces.join('');
    pieces = [];
  };

  const visitor: JSONVisitor = {
    onObjectBegin: () => begin('{'),
    onObjectEnd: () => end('}'),
    onArrayBegin: () => begin('['),
    onArrayEnd: () => end(']'),
    onSeparator: (character) => {
      if (open.length > 1) write(character);
    },
    onObjectProperty: (key) => {
      const { keys, folded } = open.at(-1)!;
      if (keys.has(key)) throw ambiguous('duplicate_key', `the body has the key ${quoted(key)} twice. Send it once.`);
      const repeats = folded.size === folded.add(fold(key)).size;
      const json = stringOf(key);
      keys.add(key);
      if (open.length > 1) {
        if (repeats) member.caseDuplicate ??= key;
        return write(json);
      }
      if (repeats) throw sameButForCase(key);
      flush();
      members.push((member = { key, json: '' }));
    },
    onLiteralValue: (value: unknown, offset, length) => {
      count();
      write(typeof value === 'string' ? stringOf(value) : text.slice(offset, offset + length));
    },
    onError: (code, offset) => {
      throw malformed(`it is not valid JSON (${printParseErrorCode(code)} at character ${offset})`);
    },
  };
  visit(text, visitor, { disallowComments: true, allowTrailingComma: false });
  return members;
}

function stringOf(value: string): string {
  // Servers variously keep, replace or drop half a surrogate pair, and dropping it can turn one key into another.
  if (/\p{Surrogate}/u.test(value)) throw malformed('it holds half of a surrogate pair');
  return JSON.stringify(value);
}

function malformed(cause: string): Refusal {
  return ambiguous('malformed_body', `this operation's body must be a JSON object in UTF-8, but ${cause}.`);
}

function sameButForCase(key: string): Refusal {
  return ambiguous('case_duplicate_key', `the body has two keys that differ only by case (${quoted(key)}). Send one.`);
}
