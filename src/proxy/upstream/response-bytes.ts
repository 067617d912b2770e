/** Stands between an HTTP/1 connection's socket and undici, which is given the responses alone. */
import type { Socket } from 'node:net';
import { Duplex } from 'node:stream';
import { SOCKET_BUFFERS } from '../io/sockets.js';

export const MAX_RESPONSE_HEAD_BYTES = 256 * 1024;

const STATUS_LINE = /^HTTP\/1\.[01] +(\d{3}) ?([^\r\n]*)/;
const END_OF_HEAD = /\n\r?\n/;
/** Two spaces before the status, a bare line feed, a folded line, a space after a name, or a second length. */
const UNTIDY = /^.{8}  |[^\r]\n|\n[\w-]*[ \t]|\ncontent-length:(?:.*,|[^]*\ncontent-length:)/i;
/** Parsers disagree on whether such a field counts, so one that says where the body ends is left to be rejected. */
const SPACE_AFTER_NAME = /^(?!content-length|transfer-encoding)([\w-]+)[ \t]+:/i;

export interface StatusLine {
  status: number;
  /** One character for each byte. */
  phrase: string;
}

/**
 * undici takes this for its socket. What it writes is thrown away, since the connection writes the real request.
 *
 * Heads are prepared here, because undici closes the connection on a `100 Continue`, decodes a reason phrase as UTF-8, and
 * rejects some old spellings that have only one meaning. It sees a 100 as a 199, and parses and validates all the rest.
 */
export class ResponseBytes extends Duplex {
  /** The status lines that undici has been given and has not yet reported, oldest first. */
  readonly statusLines: StatusLine[] = [];
  /** Whether the bytes ended with a TCP reset. */
  wasReset = false;
  readonly #socket: Socket;
  /** The start of a head. Undefined once the final response's head has passed. */
  #head: string | undefined;
  #hasInterim = false;

  constructor(socket: Socket) {
    super(SOCKET_BUFFERS);
    this.#socket = socket;
    socket.on('data', (chunk: Buffer) => this.#receive(chunk)).on('end', () => this.push(null));
    socket.on('error', (error: NodeJS.ErrnoException) => {
      if (error.code !== 'ECONNRESET') return void this.destroy(error);
      // What arrived before a reset is still good.
      this.wasReset = true;
      const rest = socket.read() as Buffer | null;
      if (rest) this.#receive(rest);
      this.push(null);
    });
  }

  /** Call this as a request is sent. */
  expectResponse(): void {
    this.#head = '';
    this.#hasInterim = false;
  }

  /** Whether no byte of a response has arrived since then. */
  get isSilent(): boolean {
    return this.#head === '' && !this.#hasInterim;
  }

  /** This skips the stream's machinery, which would only add cost. */
  override write(): boolean {
    return true;
  }

  override _read(): void {
    if (this.#socket.isPaused()) this.#socket.resume();
  }

  #receive(chunk: Buffer): void {
    const rest = this.#head === undefined ? chunk : this.#readHeads(chunk);
    if (rest && !this.push(rest)) this.#socket.pause();
  }

  /** Passes on any interim heads. Returns the final response's bytes, once its head is whole. */
  #readHeads(chunk: Buffer): Buffer | undefined {
    let text = this.#head + chunk.toString('latin1');
    for (;;) {
      text = text.trimStart();
      const end = END_OF_HEAD.exec(text);
      const [, code, phrase = ''] = STATUS_LINE.exec(text) ?? [];
      if (!end || code === undefined) break;
      const received = text.slice(0, end.index + end[0].length);
      const head = UNTIDY.test(received) ? tidied(received) : received;
      const status = Number(code);
      this.statusLines.push({ status, phrase });
      if (status >= 200) {
        this.#head = undefined;
        const isUnchanged = head === received && text.length <= chunk.length;
        return isUnchanged ? chunk.subarray(-text.length) : Buffer.from(head + text.slice(received.length), 'latin1');
      }
      this.#hasInterim = true;
      this.push(status === 100 ? head.replace('100', '199') : head, 'latin1');
      text = text.slice(received.length);
    }
    this.#head = text;
    if (text.length > MAX_RESPONSE_HEAD_BYTES || (text.includes('\n') && !STATUS_LINE.test(text)))
      this.destroy(Object.assign(new Error('the response has no valid head'), { code: 'BAD_RESPONSE' }));
    return undefined;
  }
}

function tidied(head: string): string {
  const [statusLine = '', ...lines] = head.replaceAll(/\r?\n[ \t]+/g, ' ').split(/\r?\n/);
  const kept = [statusLine.replace(/ +/, ' ')];
  const lengths = new Set<string>();
  for (const line of lines) {
    const [, name, values] = /^(content-length:)(.*)$/i.exec(line) ?? [];
    if (values === undefined) kept.push(line.replace(SPACE_AFTER_NAME, '$1:'));
    // Lengths that differ each keep a line, which undici rejects.
    for (const length of values?.split(',').map((value) => value.trim()) ?? []) {
      if (!lengths.has(length)) kept.push(`${name} ${length}`);
      lengths.add(length);
    }
  }
  return kept.join('\r\n');
}
