/**
 * Runs llhttp, the HTTP/1 parser of Node and undici, on upstream's responses. This is the WebAssembly build that undici
 * ships. undici's own client wraps it in streams and queues that cost more than the parsing.
 */
import { createRequire } from 'node:module';
import type { Header } from '../../engine/request/head.js';
import { tidied } from './response-heads.js';
import { badResponse, MAX_RESPONSE_HEAD_BYTES } from './transport.js';

/**
 * This file is not part of undici's API, so package.json pins the minor version. Once packed, an `import` of its Buffer
 * would get a getter for each byte, which takes 10 MB.
 */
const wasm = createRequire(import.meta.url)('undici/lib/llhttp/llhttp-wasm.js') as Buffer;

/** What llhttp has found in one response so far. */
export interface Message {
  headers: Header[];
  /** Whether the connection can carry another request afterwards. */
  isKeptAlive: boolean;
  /** The pieces of the body that have not been taken yet. */
  chunks: Buffer[];
  trailers: Header[];
  isComplete: boolean;
}

/** Numbers that are passed to and from WebAssembly are addresses in its memory, or llhttp's error codes. */
interface Exports {
  memory: { buffer: ArrayBuffer };
  malloc(size: number): number;
  llhttp_alloc(type: number): number;
  llhttp_free(parser: number): void;
  llhttp_reset(parser: number): void;
  llhttp_execute(parser: number, bytes: number, length: number): number;
  llhttp_finish(parser: number): number;
  llhttp_get_error_reason(parser: number): number;
}

/** TypeScript declares this only for browsers. */
declare const WebAssembly: {
  Module: new (bytes: Buffer) => object;
  Instance: new (module: object, imports: { env: object }) => { exports: Exports };
};

const RESPONSE = 2;
/** What a callback tells llhttp. */
const [GO_ON, SKIP_BODY, FAIL] = [0, 1, -1];
/** Input is copied into WebAssembly's memory in pieces of this size. */
const WINDOW_BYTES = 64 * 1024;

/** Collects one response from llhttp's callbacks. Those call nothing else, because llhttp must not run inside itself. */
class Collector implements Message {
  readonly headers: Header[] = [];
  readonly trailers: Header[] = [];
  chunks: Buffer[] = [];
  isKeptAlive = false;
  isComplete = false;
  readonly #isBodiless: boolean;
  #fields = this.headers;
  #fieldBytes = 0;
  #isInName = false;

  constructor(isBodiless: boolean) {
    this.#isBodiless = isBodiless;
  }

  /** A name or a value comes in several pieces if it lies across two inputs. */
  addToField(isName: boolean, text: string): number {
    if (isName && !this.#isInName) this.#fields.push([text, '']);
    else this.#fields.at(-1)![isName ? 0 : 1] += text;
    this.#isInName = isName;
    this.#fieldBytes += text.length;
    return this.#fieldBytes > MAX_RESPONSE_HEAD_BYTES ? FAIL : GO_ON;
  }

  endHead(isKeptAlive: boolean): number {
    this.isKeptAlive = isKeptAlive;
    this.#fields = this.trailers;
    this.#fieldBytes = 0;
    return this.#isBodiless ? SKIP_BODY : GO_ON;
  }

  addToBody(chunk: Buffer): number {
    this.chunks.push(chunk);
    return GO_ON;
  }

  end(): number {
    this.isComplete = true;
    return GO_ON;
  }
}

/** What llhttp is reading now. `origin` is the address that the start of `input` would have. */
let running: { collector: Collector; input: string | Buffer; origin: number } | undefined;

/** A head is at hand as text already, and cutting that costs less than decoding each field. */
function textAt(address: number, length: number): string {
  const { input, origin } = running!;
  const start = address - origin;
  return typeof input === 'string'
    ? input.slice(start, start + length)
    : input.toString('latin1', start, start + length);
}

function bytesAt(address: number, length: number): Buffer {
  const [input, start] = [running!.input as Buffer, address - running!.origin];
  return length === input.length ? input : input.subarray(start, start + length);
}

const CALLBACKS: Record<string, (parser: number, ...values: [number, number, number]) => number> = {
  wasm_on_message_begin: () => (running!.collector.isComplete ? FAIL : GO_ON),
  wasm_on_url: () => GO_ON,
  wasm_on_status: () => GO_ON,
  wasm_on_header_field: (_, address, length) => running!.collector.addToField(true, textAt(address, length)),
  wasm_on_header_value: (_, address, length) => running!.collector.addToField(false, textAt(address, length)),
  wasm_on_headers_complete: (_, _status, _isUpgrade, isKeptAlive) => running!.collector.endHead(isKeptAlive === 1),
  wasm_on_body: (_, address, length) => running!.collector.addToBody(bytesAt(address, length)),
  wasm_on_message_complete: () => running!.collector.end(),
};

let shared: { exports: Exports; window: number; memory: Buffer } | undefined;

/** All connections share one instance, which is made on first use. */
function llhttp(): NonNullable<typeof shared> {
  if (!shared) {
    const { exports } = new WebAssembly.Instance(new WebAssembly.Module(wasm), { env: CALLBACKS });
    shared = { exports, window: exports.malloc(WINDOW_BYTES), memory: Buffer.alloc(0) };
  }
  // WebAssembly's memory moves when it grows, and the old view is then empty.
  if (shared.memory.length === 0) shared.memory = Buffer.from(shared.exports.memory.buffer);
  return shared;
}

/** llhttp's state for one connection. It must be freed. */
export class ResponseParser {
  readonly #address = llhttp().exports.llhttp_alloc(RESPONSE);
  #collector = new Collector(false);

  /** Starts a response from its whole head, which has one character for each byte. Throws if that is not valid. */
  parseHead(head: string, isBodiless: boolean): Message {
    try {
      return this.#begin(head, isBodiless);
    } catch {
      llhttp().exports.llhttp_reset(this.#address);
      return this.#begin(tidied(head), isBodiless);
    }
  }

  /** Throws if the bytes are not valid, or go past the response's end. The message has what came before the fault. */
  parseBody(bytes: Buffer): void {
    this.#execute(bytes);
  }

  /** Call this when upstream has closed the connection. That completes a body which has no other end. */
  finish(): void {
    running = { collector: this.#collector, input: '', origin: 0 };
    llhttp().exports.llhttp_finish(this.#address);
  }

  free(): void {
    llhttp().exports.llhttp_free(this.#address);
  }

  #begin(head: string, isBodiless: boolean): Message {
    this.#collector = new Collector(isBodiless);
    this.#execute(head);
    return this.#collector;
  }

  #execute(input: string | Buffer): void {
    const { exports, window, memory } = llhttp();
    for (let start = 0; start < input.length; start += WINDOW_BYTES) {
      const end = Math.min(input.length, start + WINDOW_BYTES);
      if (typeof input === 'string') memory.write(input.slice(start, end), window, 'latin1');
      else input.copy(memory, window, start, end);
      running = { collector: this.#collector, input, origin: window - start };
      if (exports.llhttp_execute(this.#address, window, end - start) === GO_ON) continue;
      const reason = exports.llhttp_get_error_reason(this.#address);
      throw badResponse(memory.toString('latin1', reason, memory.indexOf(0, reason)));
    }
  }
}
