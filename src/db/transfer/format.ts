/**
 * Defines the format of an export file, and reads it.
 *
 * An export is gzipped JSON Lines, and gzip's checksum reveals a damaged or truncated file. The first line is the
 * header. The rows of each table follow in the header's order. Each row is an array of its values in PostgreSQL's text
 * format.
 */
import { pipeline, type Readable } from 'node:stream';
import { createGunzip } from 'node:zlib';
import { z } from 'zod';
import { SetupError } from '../../config/errors.js';
import { refuseNewer } from '../schema-version.js';

export const FORMAT = 1;
const OPENING = '{"countersign_export":';

const header = z.object({
  countersign_export: z.literal(FORMAT),
  schema_version: z.int().positive(),
  exported_at: z.string(),
  tables: z.array(z.object({ name: z.string(), columns: z.array(z.string()), rows: z.int().nonnegative() })),
  sequences: z.array(z.object({ name: z.string(), last_value: z.string(), is_called: z.boolean() })),
});
export type Header = z.infer<typeof header>;

/** Called after each batch. `done` and `total` count the rows of all tables. */
export type Progress = (table: string, done: number, total: number) => void;

export function rowsIn({ tables }: Header): number {
  return tables.reduce((sum, { rows }) => sum + rows, 0);
}

export interface ExportFile {
  header: Header;
  /** The next row's line. */
  row(): Promise<string>;
  /** Throws unless the file ends here and is intact. */
  end(): Promise<void>;
  /** Skips the remaining rows, and throws if the checksum is wrong. */
  check(): Promise<void>;
}

/** Reads the header, and refuses a file that this version cannot import. `name` is for messages. */
export async function openExport(input: Readable, name: string): Promise<ExportFile> {
  const refusal = (why: string): SetupError => new SetupError(`${name} ${why}. Nothing was changed.`);
  const foreign = refusal('is not a file that "countersign db export" wrote, or it has been unpacked since');
  const damaged = refusal('is cut short or damaged: copy it again, or export again');

  const lines = linesOf(pipeline(input, createGunzip().setEncoding('utf8'), () => undefined));
  let isFirst = true;
  const next = async (): Promise<string | undefined> => {
    try {
      return (await lines.next()).value;
    } catch (error) {
      const { code, message } = error as NodeJS.ErrnoException;
      if (!code?.startsWith('Z_')) throw refusal(`cannot be read: ${message}`);
      throw isFirst && message === 'incorrect header check' ? foreign : damaged;
    }
  };

  const first = await next();
  isFirst = false;
  if (first === undefined) throw foreign;
  const format = parseInt(first.slice(OPENING.length));
  if (format > FORMAT) throw refusal(`has export format ${format}, and so needs the newer Countersign that wrote it`);
  let read: Header;
  try {
    read = header.parse(JSON.parse(first));
  } catch {
    throw damaged;
  }
  refuseNewer(read.schema_version, name);

  return {
    header: read,
    async row() {
      const line = await next();
      if (line === undefined) throw damaged;
      return line;
    },
    async end() {
      if ((await next()) !== undefined) throw damaged;
    },
    async check() {
      while ((await next()) !== undefined);
    },
  };
}

/**
 * Splits text into lines, and yields nothing if it does not start like an export. This avoids readline, which also
 * breaks lines at U+2028.
 */
async function* linesOf(text: AsyncIterable<string>): AsyncGenerator<string, undefined> {
  let rest = '';
  let opening = '';
  for await (const chunk of text) {
    opening += chunk.slice(0, OPENING.length - opening.length);
    if (!OPENING.startsWith(opening)) return;
    const lines = chunk.split('\n');
    lines[0] = rest + lines[0];
    rest = lines.pop() ?? '';
    yield* lines;
  }
}
