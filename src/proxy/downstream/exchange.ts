/**
 * One request from an agent and the response to it, as the rest of the proxy sees them. Each HTTP version has an adapter
 * that implements this interface: http1-exchange.ts and http2-exchange.ts.
 */
import type { Socket } from 'node:net';
import type { Readable } from 'node:stream';
import type { Origin } from '../../engine/network/hosts.js';
import type { Refusal } from '../../engine/refusal.js';
import type { Header } from '../../engine/request/head.js';
import type { OwnResponse } from '../refusals/responses.js';

/**
 * The request line and headers as the client sent them, in their HTTP/1.1 form. `readHead` validates them and gives a
 * `RequestHead`.
 */
export interface ReceivedHead {
  method: string;
  /** A path, or a full URL. */
  target: string;
  /** The target as an HTTP/2 client sent it, if it had bytes outside ASCII. In `target` they are percent-encoded. */
  rawTarget?: string | undefined;
  /** True for an HTTP/2 request whose method the HTTP/1 parser would have rejected. */
  hasUnknownMethod?: boolean;
  headers: Header[];
  /** Set for an HTTP/2 request that has no faithful HTTP/1.1 form. */
  fault?: Refusal | undefined;
}

export interface ResponseHead {
  status: number;
  phrase: string;
  headers: Header[];
  /** Set if trailers can follow a body that has a length, as they can in HTTP/2. */
  mayHaveTrailers?: boolean;
}

export interface RequestBody {
  /** It ends only if the whole body has arrived. */
  readonly stream: Readable;
  /** Empty until `stream` has ended. */
  readonly trailers: Header[];
  /** False if the head says that no body follows. */
  readonly isPresent: boolean;
  /** The Content-Length, if the client sent one. */
  readonly declaredLength: number | undefined;
  /** Whether the whole body is already buffered, as a small one usually is. */
  readonly hasArrived: boolean;
  /** Whether the body has been read to its end. */
  readonly isRead: boolean;
  /** Returns the whole body in one piece if it `hasArrived`. */
  takeIfArrived(): Buffer | undefined;
  /** Whether the client sent `Expect: 100-continue`, and has not yet been told to send the body. */
  readonly awaitsContinue: boolean;
  /** Tells it so. */
  sendContinue(): void;
  /** Call this for each chunk when reading at full speed. It pauses the stream at times, to let other connections run. */
  yieldAfter(chunk: Buffer): void;
}

/** The CONNECT that a request came through. Its credential and origin are checked again for every request inside. */
export interface Tunnel {
  credential: string;
  origin: Origin;
  socket: Socket;
}

/** A client connection that stops carrying HTTP, so that it can be piped to upstream. */
export interface Upgrade {
  /**
   * `protocol` is the one in a request's Upgrade header, such as WebSocket. A `tunnel` leads to a tunnel host, whose TLS
   * the proxy does not decrypt. `tcp` leads to a TCP host, and its CONNECT has not been answered yet.
   */
  readonly to: 'protocol' | 'tunnel' | 'tcp';
  readonly socket: Socket;
  /**
   * Call this before reading from `socket`. It puts back the bytes that the client sent while it waited. Until then, a
   * client that stops sending has left. From then on, it may still be reading.
   */
  release(): void;
}

export interface Exchange {
  readonly isHttp2: boolean;
  readonly head: ReceivedHead;
  readonly body: RequestBody;
  /** The client's TCP connection, underneath any tunnel and TLS. */
  readonly connection: Socket;
  readonly tunnel: Tunnel | undefined;
  /** Undefined for an ordinary request. */
  readonly upgrade: Upgrade | undefined;
  /** On the clock of `performance.now()`. */
  readonly startedAt: number;
  /** Whether the response's head has been written. After that, a refusal can no longer be sent. */
  readonly hasResponded: boolean;
  /** True once the response is complete, the client has disconnected, or `interrupt` was called. */
  readonly isOver: boolean;
  /** Empty until the request's credential has been accepted. */
  agent: string;
  /** Called every few seconds while the exchange lasts. If it rejects, the exchange is aborted. */
  recheck: (() => Promise<void>) | undefined;
  /** Ends the exchange because its agent has been suspended. The pipeline sets it. */
  onSuspended: (() => void) | undefined;

  /** Sends a whole response of the proxy's own. Aborts instead if a response has already begun. */
  respond(response: OwnResponse): void;

  /** Passes on a 1xx response from upstream. It is only advice, so it is dropped if the client cannot take it now. */
  relayInterim(head: ResponseHead): void;
  /** Starts to pass on upstream's response. The adapter removes hop-by-hop headers and chooses the framing. */
  relayHead(head: ResponseHead, isBodiless: boolean): void;
  /** Sends the head now. Otherwise it may wait for the first `write`. */
  flushHead(): void;
  /** Returns false when the caller should stop writing until the `onDrain` listener is called. */
  write(chunk: Buffer): boolean;
  onDrain(listener: () => void): void;
  /** Sets the trailers that `end` will send. */
  trailers(trailers: Header[]): void;
  end(lastChunk?: Buffer): void;

  /** Ends all work on the exchange as if the client had left, except that `respond` can still tell the client why. */
  interrupt(): void;
  /** Stops the exchange at once. The client sees an error, and loses whatever had not yet been sent to it. */
  abort(): void;
  /**
   * Delivers what has been written and then aborts, so that the client cannot take half a response for a whole one.
   * `resetCode` is passed on to an HTTP/2 client.
   */
  abortAfterFlush(resetCode?: number): void;
  /** Closes the client's connection once this exchange is over. */
  closeAfterResponse(): void;
  /** Keeps the exchange from being over when its response is complete, until the returned function is called. */
  keepOpen(): () => void;
  /**
   * Runs `listener` when the client closes its sending half, or now if it has. It replaces any earlier listener. Such a
   * client may have left, or may still be reading: the two look the same.
   */
  onHalfClose(listener: () => void): void;
  /** Runs `cleanup` when the exchange is over, or now if it already is. */
  whenOver(cleanup: () => void): void;
}
