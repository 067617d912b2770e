/** Stands between an HTTP/1 connection's socket and undici, which is given the responses alone. */
import type { Socket } from 'node:net';
import { Duplex } from 'node:stream';
import { SOCKET_BUFFERS } from '../io/sockets.js';

export const MAX_RESPONSE_HEAD_BYTES = 256 * 1024;

const STATUS_LINE = /^[\r\n]*HTTP\/1\.[01] (\d{3}) ?([^\r\n]*)\r?\n/;

export interface StatusLine {
  status: number;
  /** One character for each byte. */
  phrase: string;
}

/**
 * undici takes this for its socket. What it writes is thrown away, since the connection writes the real request.
 *
 * Status lines are read here, because undici closes the connection on a `100 Continue` and decodes a reason phrase as
 * UTF-8. It sees a 100 as a 199, and parses and validates everything else.
 */
export class ResponseBytes extends Duplex {
  /** The status lines that undici has been given and has not yet reported, oldest first. */
  readonly statusLines: StatusLine[] = [];
  readonly #socket: Socket;
  /** The start of a head. Undefined once the final response's status line has passed. */
  #head: string | undefined;

  constructor(socket: Socket) {
    super(SOCKET_BUFFERS);
    this.#socket = socket;
    socket.on('data', (chunk: Buffer) => this.#receive(chunk)).on('end', () => this.push(null));
    socket.on('error', (error: NodeJS.ErrnoException) => {
      if (error.code !== 'ECONNRESET') return void this.destroy(error);
      // What arrived before a reset is still good.
      const rest = socket.read() as Buffer | null;
      if (rest) this.#receive(rest);
      this.push(null);
    });
  }

  /** Call this as a request is sent. */
  expectResponse(): void {
    this.#head = '';
  }

  /** This skips the stream's machinery, which would only add cost. */
  override write(): boolean {
    return true;
  }

  override _read(): void {
    this.#socket.resume();
  }

  #receive(chunk: Buffer): void {
    const rest = this.#head === undefined ? chunk : this.#readHeads(chunk);
    if (rest && !this.push(rest)) this.#socket.pause();
  }

  /** Passes on any interim heads. Returns the final response's bytes, once its status line is whole. */
  #readHeads(chunk: Buffer): Buffer | undefined {
    const first = this.#head === '' && statusLineOf(chunk.toString('latin1', 0, chunk.indexOf(0x0a) + 1));
    if (first && first.status >= 200) return this.#beginFinal(first, chunk);

    let text = this.#head + chunk.toString('latin1');
    for (let line = statusLineOf(text); line; line = statusLineOf(text)) {
      if (line.status >= 200) return this.#beginFinal(line, Buffer.from(text, 'latin1'));
      const [head] = /^[\r\n]*[^]+?\n\r?\n/.exec(text) ?? [];
      if (!head) break;
      this.statusLines.push(line);
      this.push(line.status === 100 ? head.replace('100', '199') : head, 'latin1');
      text = text.slice(head.length);
    }
    this.#head = text;
    if (text.length > MAX_RESPONSE_HEAD_BYTES || (!STATUS_LINE.test(text) && /[^\r\n]\r?\n/.test(text)))
      this.destroy(Object.assign(new Error('the response has no valid head'), { code: 'BAD_RESPONSE' }));
    return undefined;
  }

  #beginFinal(line: StatusLine, bytes: Buffer): Buffer {
    this.statusLines.push(line);
    this.#head = undefined;
    return bytes;
  }
}

function statusLineOf(text: string): StatusLine | undefined {
  const [, status, phrase = ''] = STATUS_LINE.exec(text) ?? [];
  return status === undefined ? undefined : { status: Number(status), phrase };
}
