import type { IncomingMessage, ServerResponse } from 'node:http';
import type { Socket } from 'node:net';
import { finished } from 'node:stream';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Origin } from '../../engine/network/hosts.js';
import { AgentQueues } from '../io/agent-queues.js';
import { holdEarlyBytes } from '../io/sockets.js';
import { countStreamed } from '../io/stream-memory.js';

/** How long a client may go on sending a body that has already been answered. */
const DISCARD_MS = 30_000;

/** Node would read 2 MiB from one connection before it looks at the next. */
const TURN_BYTES = 64 * 1024;

/**
 * An agent's refused bodies are read one after another, so more connections get it no more of the thread. Taking turns
 * by the chunk would keep chunks alive for long enough to need full collections. A slow body holds up the next this long.
 */
const DISCARD_TURN_MS = 500;
const discards = new AgentQueues(1);

const nothing = (): void => undefined;

/** What a CONNECT said. It holds for every request inside, and is checked again for each. */
export interface Tunnel {
  credential: string;
  origin: Origin;
  socket: Socket;
}

/** One request from an agent, and the answer to it. */
export class Exchange {
  readonly startedAt = performance.now();
  /** The answer is complete, or the client has gone. */
  isOver = false;
  /** Empty until the request has shown a good credential. */
  agent = '';
  /** Throws a Refusal once the exchange may no longer go on. Asked every few seconds while it lasts. */
  recheck: (() => Promise<void>) | undefined;
  /** For a WebSocket or a tunnel: puts back what the client has sent meanwhile, for whoever takes its socket next. */
  readonly release: () => void;
  #cleanups: (() => void)[] = [];
  #awaitsContinue: boolean;
  #wasTaken = false;
  #readInTurn = 0;
  #closesAfterBody = false;

  constructor(
    readonly request: IncomingMessage,
    readonly response: ServerResponse,
    readonly tunnel: Tunnel | undefined,
    readonly kind: 'plain' | 'awaits-continue' | 'websocket' | 'tunnel',
  ) {
    const takesSocket = kind === 'websocket' || kind === 'tunnel';
    this.release = takesSocket ? holdEarlyBytes(request.socket) : nothing;
    this.#awaitsContinue = kind === 'awaits-continue';
    if (!takesSocket && !response.shouldKeepAlive) this.closeAfterAnswer();
    response.on('close', () => this.finish());
  }

  get hasBody(): boolean {
    const { headers } = this.request;
    return headers['transfer-encoding'] !== undefined || Number(headers['content-length'] ?? 0) > 0;
  }

  /** Whether the whole body is there to be taken at once, as a small one mostly is. */
  get hasBodyArrived(): boolean {
    const { readableLength, headers } = this.request;
    return readableLength > 0 && readableLength === Number(headers['content-length']);
  }

  takeArrivedBody(): Buffer | undefined {
    if (!this.hasBodyArrived) return undefined;
    this.#wasTaken = true;
    return this.request.read() as Buffer;
  }

  /** The client's own connection, under any tunnel. */
  get connection(): Socket {
    return this.tunnel?.socket ?? this.request.socket;
  }

  get isBodyRead(): boolean {
    return this.#wasTaken || this.request.readableEnded;
  }

  /** To be told of each chunk of a body that is read at full speed. It lets other connections have their turn. */
  yieldAfter(chunk: Buffer): void {
    countStreamed(chunk);
    this.#readInTurn += chunk.length;
    if (this.#readInTurn < TURN_BYTES) return;
    this.#readInTurn = 0;
    this.request.pause();
    setTimeout(() => this.request.resume(), 1);
  }

  /** Tells a client that sent `Expect: 100-continue` to send its body. */
  inviteBody(): void {
    if (this.#awaitsContinue) this.response.writeContinue();
    this.#awaitsContinue = false;
  }

  whenOver(cleanup: () => void): void {
    if (this.isOver) cleanup();
    else this.#cleanups.push(cleanup);
  }

  /** Node would close as soon as the answer is written, so it is not told while a client may still be sending. */
  closeAfterAnswer(): void {
    this.response.shouldKeepAlive = this.#closesAfterBody = this.hasBody;
    if (this.hasBody) this.response.removeHeader('Connection');
  }

  cut(): void {
    this.request.socket.destroy();
  }

  finish(): void {
    if (this.isOver) return;
    this.isOver = true;
    for (const cleanup of this.#cleanups.splice(0)) cleanup();
    if (!this.request.complete && !this.request.destroyed) this.#discardBody();
    else this.#closeIfAsked();
  }

  /** Closing on a client that is still sending would reset the connection, and lose it the answer. */
  #discardBody(): void {
    const timer = setTimeout(() => this.cut(), DISCARD_MS).unref();
    this.request.on('data', (chunk: Buffer) => this.yieldAfter(chunk)).pause();
    const ended = new Promise<void>((resolve) => finished(this.request, () => resolve())).then(() => {
      clearTimeout(timer);
      this.#closeIfAsked();
    });
    void discards.run(this.agent, () => {
      this.request.resume();
      return Promise.race([ended, sleep(DISCARD_TURN_MS, undefined, { ref: false })]);
    });
  }

  #closeIfAsked(): void {
    if (this.#closesAfterBody) this.request.socket.destroySoon();
  }
}
