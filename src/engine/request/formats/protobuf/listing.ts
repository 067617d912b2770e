/**
 * Lists the values in a protobuf message, for a person to read. Without a schema this is a guess, so no policy or grant
 * depends on it. The server may read bytes that this cannot, so those are marked and shown, and never dropped.
 */
import { isUtf8 } from 'node:buffer';
import { MAX_DEPTH } from '../../fields.js';
import { cutMark, notTextMark } from '../../marks.js';
import { TARGET_CHARACTERS } from '../../shown.js';
import { LENGTH_DELIMITED, VARINT, WireError, WireReader, type WireValue } from './wire.js';

export interface ListedField {
  number: number;
  value: WireValue;
}

/** What to show in place of the values, if there may be too many to list. */
export function markIfTooLong(bytes: Buffer): string[] | undefined {
  return bytes.length > TARGET_CHARACTERS ? [`[too long to list]${cutMark(bytes.length)}`] : undefined;
}

/** The texts and numbers in the order of the message. */
export function valuesIn(message: Buffer, depth = 1): string[] {
  const fields = depth <= MAX_DEPTH ? fieldsOf(message) : undefined;
  if (!fields) return unparsed(message);
  return fields.flatMap(({ number, value }) => {
    // A text can pass for a message of numbers, so the numbers are shown too.
    if (typeof value === 'bigint') return `#${number}=${value}`;
    // Text and a nested message are encoded alike, and short text often parses as a message too.
    const text = isUtf8(value) ? value.toString() : undefined;
    return text !== undefined && !/^\n|[^\P{Cc}\t\n\r]/u.test(text) ? text || [] : valuesIn(value, depth + 1);
  });
}

/** Every readable run, however short. */
export function unparsed(bytes: Buffer): string[] {
  const runs = bytes.toString().split(/[^\P{Cc}\t\n\r]|\ufffd/u);
  const readable = runs.filter((run) => run !== '').join(' … ');
  return [runs.length > 1 ? `${notTextMark(bytes.length)} ${readable}`.trimEnd() : readable];
}

/** Undefined unless the bytes are a message of varints and delimited values. Text would too often pass for the others. */
export function fieldsOf(message: Buffer): ListedField[] | undefined {
  const fields: ListedField[] = [];
  try {
    for (const reader = new WireReader(message, { takesPadding: true }); !reader.isDone;) {
      const field = reader.field();
      if (field.wireType !== VARINT && field.wireType !== LENGTH_DELIMITED) return undefined;
      fields.push(field);
    }
  } catch (error) {
    if (error instanceof WireError) return undefined;
    throw error;
  }
  return fields;
}
