/** Copies the start of a response's body as it streams to the client, and has it read afterwards. */
import { brotliDecompressSync, constants, unzipSync } from 'node:zlib';
import { type Header, tokensOf } from '../../engine/request/head.js';
import type { BodyVerdict } from '../../protocol/ledger.js';

const MAX_BYTES = 64 * 1024;
const MAX_DECODED_BYTES = 4 * MAX_BYTES;

/** The flush modes let a body that was cut short be decoded as far as it goes. */
const inflate = (bytes: Buffer): Buffer =>
  unzipSync(bytes, { finishFlush: constants.Z_SYNC_FLUSH, maxOutputLength: MAX_DECODED_BYTES });
const brotli = (bytes: Buffer): Buffer =>
  brotliDecompressSync(bytes, { finishFlush: constants.BROTLI_OPERATION_FLUSH, maxOutputLength: MAX_DECODED_BYTES });

const DECODERS = new Map<string, (bytes: Buffer) => Buffer>([
  ['', (bytes) => bytes],
  ['identity', (bytes) => bytes],
  ['gzip', inflate],
  ['deflate', inflate],
  ['br', brotli],
]);

/** `text` may be cut short. A reader for a gated request says whether the API did what it was asked. */
export type ResponseReader = (text: string) => BodyVerdict | undefined;

/**
 * Watches one response. It never holds back or changes a byte. The reader runs as soon as the body ends, so it has
 * finished before the client's next request arrives.
 */
export class BodyWatcher {
  /** Never rejects. A body that cannot be read is `unclear`. */
  readonly verdict: Promise<BodyVerdict>;
  readonly #chunks: Buffer[] = [];
  #room = MAX_BYTES;
  #finish!: () => void;

  constructor(headers: Header[], read: ResponseReader) {
    const decode = DECODERS.get(tokensOf(headers, 'content-encoding').join());
    this.verdict = new Promise<void>((resolve) => (this.#finish = resolve))
      .then(() => (decode && read(decode(Buffer.concat(this.#chunks.splice(0))).toString())) ?? 'unclear')
      .catch(() => 'unclear');
  }

  add(chunk: Buffer): void {
    if (this.#room === 0) return;
    const kept = Buffer.from(chunk.subarray(0, this.#room));
    this.#chunks.push(kept);
    this.#room -= kept.length;
    if (this.#room === 0) this.#finish();
  }

  /** Call this when no more will come, whether or not the body is complete. */
  end(): void {
    this.#finish();
  }
}
