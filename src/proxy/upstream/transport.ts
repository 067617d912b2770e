/**
 * One request to upstream and its response, as http.ts sees them. http1-connection.ts and http2-connection.ts each
 * implement this for their version. Heads have their HTTP/1.1 form in both: `Host` and the framing are among the headers.
 */
import type { Header } from '../../engine/request/head.js';
import type { ResponseHead } from '../downstream/exchange.js';

export const MAX_RESPONSE_HEAD_BYTES = 256 * 1024;

export interface WireHead {
  method: string;
  target: string;
  headers: Header[];
  /** More headers, which only an HTTP/1.1 connection needs. */
  ifHttp1: Header[];
  /** Throws if a response over HTTP/1.1 is not upstream's own. */
  checkResponse?(head: ResponseHead): unknown;
}

/** Nothing has been written to upstream until one of the first two methods is called. */
export interface UpstreamStream {
  /** Sends a request with all of its body, if it has one. */
  sendWhole(body: Buffer | undefined): void;
  /** Starts a request whose body follows through `write` and `end`. */
  sendHead(): void;
  /** Returns false when the caller should wait for `onDrain`. */
  write(chunk: Buffer): boolean;
  end(trailers: Header[]): void;
  /** Asks for more of the response, after `onData` has returned false. */
  resume(): void;
  /** Tells upstream that the client has closed its sending half, if the version has a way to. */
  halfClose(): void;
  /** Gives up whatever is unfinished. A response that is not complete fails with `error`. */
  abort(error: Error): void;
}

export interface UpstreamHandler {
  /** A connection is ready. The handler must send its request, or abort, before it returns. */
  onOpen(stream: UpstreamStream): void;
  onDrain(): void;
  onInterim(head: ResponseHead): void;
  /** If this throws, the request fails with that error. */
  onHead(head: ResponseHead, isBodiless: boolean): void;
  onData(chunk: Buffer): boolean;
  onEnd(trailers: Header[]): void;
  /** Called in place of `onEnd`. `mayBeStale` if a connection that had been idle closed without a byte of the response. */
  onError(error: Error, mayBeStale?: boolean): void;
  /** Called last, once neither the request nor the response can go any further. */
  onClose(): void;
}

/** Upstream reset an HTTP/2 stream. `resetCode` is HTTP/2's number for the cause. */
export class StreamReset extends Error {
  readonly code = 'STREAM_RESET';
  readonly resetCode: number;
  /** Whether upstream says that it did nothing with the request, so that it could be sent again. */
  readonly isUnprocessed: boolean;

  constructor(resetCode: number, isUnprocessed: boolean) {
    super(`upstream reset the HTTP/2 stream with code ${resetCode}`);
    this.resetCode = resetCode;
    this.isUnprocessed = isUnprocessed;
  }
}

export function hasNoBody(method: string, status: number): boolean {
  return method === 'HEAD' || status === 204 || status === 304;
}

export function badResponse(reason: string): Error {
  return Object.assign(new Error(`the response is not valid HTTP/1.1 (${reason})`), { code: 'BAD_RESPONSE' });
}
