/** Keeps a multipart upload that is too large for memory in a temporary file, until its request is decided. */
import { randomUUID } from 'node:crypto';
import { type FileHandle, open, unlink } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { Readable, Writable } from 'node:stream';
import { finished } from 'node:stream/promises';
import { callbackify } from 'node:util';
import type { Gauge } from 'prom-client';
import type { Settings } from '../../config/schema.js';
import { ambiguous, Refusal } from '../../engine/refusal.js';
import { countStreamed } from '../io/stream-memory.js';
import { clientLeft } from '../refusals/responses.js';
import type { Exchange } from './exchange.js';

const SILENCE_MS = 60_000;
const READ_BYTES = 64 * 1024;

export class UploadSpool {
  limits: Settings['limits'];
  readonly #gauge: Gauge;
  readonly #files = new WeakMap<Exchange, FileHandle>();
  /** The bytes on disk, by agent. */
  readonly #held = new Map<string, number>();
  #total = 0;

  constructor(limits: Settings['limits'], gauge: Gauge) {
    this.limits = limits;
    this.#gauge = gauge;
  }

  /**
   * Writes the whole body to a file, which lasts until the exchange is over. `inspect` sees each chunk before it is
   * written, and may throw a refusal.
   */
  async store(exchange: Exchange, agent: string, inspect: (chunk: Buffer) => void): Promise<void> {
    let size = 0;
    const { body } = exchange;
    this.#requireRoom(agent, body.declaredLength ?? 0, body.declaredLength ?? 0);
    const file = await openNameless().catch(diskFault);
    exchange.whenOver(() => {
      this.#count(agent, -size);
      // This waits for a read or a write that is under way.
      file.close().catch(() => undefined);
    });

    // Bytes count as they arrive, so that declaring a length takes no room from anybody else.
    await receive(exchange, this.limits.gated_upload_time, async (chunk) => {
      this.#requireRoom(agent, size + chunk.length, chunk.length);
      size += chunk.length;
      this.#count(agent, chunk.length);
      countStreamed(chunk);
      inspect(chunk);
      await file.writeFile(chunk).catch(diskFault);
    });
    this.#files.set(exchange, file);
  }

  has(exchange: Exchange): boolean {
    return this.#files.has(exchange);
  }

  /** The body that `store` wrote. */
  streamOf(exchange: Exchange): Readable {
    return Readable.from(chunksOf(this.#files.get(exchange)!), { objectMode: false });
  }

  #requireRoom(agent: string, size: number, more: number): void {
    const { gated_upload: largest, gated_uploads_total: total } = this.limits;
    if (size > largest) {
      const limit = `at most ${largest} bytes (limits.gated_upload)`;
      throw new Refusal('body_too_large', `Not sent: a gated multipart upload may have ${limit}.`);
    }
    if ((this.#held.get(agent) ?? 0) + more > Math.max(largest, total / 2))
      throw overloaded('this agent has its whole share of the disk space for uploads in use');
    if (this.#total + more > total) throw overloaded('the proxy is holding all the large uploads it can');
  }

  #count(agent: string, bytes: number): void {
    const held = (this.#held.get(agent) ?? 0) + bytes;
    if (held > 0) this.#held.set(agent, held);
    else this.#held.delete(agent);
    this.#gauge.set((this.#total += bytes));
  }
}

/** No other process can open a file that has no name, and it cannot outlive this one, however that ends. */
async function openNameless(): Promise<FileHandle> {
  const path = join(tmpdir(), `countersign-upload-${randomUUID()}`);
  const file = await open(path, 'wx+', 0o600);
  try {
    await unlink(path);
    return file;
  } catch (error) {
    await file.close();
    throw error;
  }
}

/** Gives `take` one chunk at a time. `pipeline` would destroy the client's stream on a refusal, and lose it the answer. */
async function receive(exchange: Exchange, limitMs: number, take: (chunk: Buffer) => Promise<void>): Promise<void> {
  const sink = new Writable({
    write(chunk: Buffer, _encoding, done) {
      silence.refresh();
      callbackify(take)(chunk, done);
    },
  });
  const giveUp = (ms: number, cause: string): NodeJS.Timeout =>
    setTimeout(() => sink.destroy(ambiguous('malformed_body', `the upload ${cause}.`)), ms);
  const silence = giveUp(SILENCE_MS, `stopped for ${SILENCE_MS / 1000} seconds`);
  const deadline = giveUp(limitMs, `did not arrive whole within ${limitMs / 1000} seconds (limits.gated_upload_time)`);
  exchange.whenOver(() => sink.destroy(clientLeft()));
  exchange.body.stream.pipe(sink);
  exchange.body.sendContinue();
  try {
    await finished(sink);
  } finally {
    clearTimeout(silence);
    clearTimeout(deadline);
    exchange.body.stream.unpipe(sink);
  }
}

async function* chunksOf(file: FileHandle): AsyncGenerator<Buffer> {
  for (let position = 0; ;) {
    const { buffer, bytesRead } = await file.read(Buffer.allocUnsafe(READ_BYTES), 0, READ_BYTES, position);
    if (bytesRead === 0) return;
    position += bytesRead;
    yield buffer.subarray(0, bytesRead);
  }
}

function overloaded(cause: string): Refusal {
  return new Refusal('overloaded', `Not sent: ${cause} (limits.gated_uploads_total). It is safe to try again.`);
}

function diskFault(cause: NodeJS.ErrnoException): never {
  if (cause.code === 'ENOSPC' || cause.code === 'EDQUOT') {
    const message = "Not sent: the proxy's disk has no room for this upload. It is safe to try again.";
    throw new Refusal('overloaded', message, {}, { cause });
  }
  const message = `Not sent: the proxy cannot write this upload to its temporary folder (${cause.code}). An operator must check its TMPDIR.`;
  throw new Refusal('internal_error', message, {}, { cause });
}
