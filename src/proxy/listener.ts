import { createServer, type IncomingMessage, type Server, ServerResponse } from 'node:http';
import type { Socket } from 'node:net';
import type { Duplex } from 'node:stream';
import { TLSSocket } from 'node:tls';
import { bare, parseAuthority } from '../engine/hosts.js';
import { ambiguous, Refusal } from '../engine/refusal.js';
import type { CertificateAuthority } from './certificates.js';
import { Exchange, headOf, pairsOf, type Tunnel } from './exchange.js';
import { answerTo } from './refuse.js';

const HEAD_TIMEOUT_MS = 60_000;
const IDLE_TIMEOUT_MS = 10 * 60_000;
const MAX_PIPELINED = 128;
const TLS_HANDSHAKE = 0x16;

export interface ListenerOptions {
  authority: CertificateAuthority;
  /** A CONNECT's credential. Throws a Refusal if it may not open a tunnel. */
  admit(request: IncomingMessage): Promise<string>;
  refusedTunnel(refusal: Refusal, status: number): void;
  /** Never throws. */
  handle(exchange: Exchange): void;
}

/** Turns sockets into exchanges. One HTTP server reads them all: direct, inside a tunnel, and inside its TLS. */
export class Listener {
  readonly server: Server;
  readonly #options: ListenerOptions;
  readonly #sockets = new Map<Duplex, Set<Exchange>>();
  readonly #tunnels = new WeakMap<Duplex, Tunnel>();

  constructor(options: ListenerOptions) {
    this.#options = options;
    this.server = createServer({
      headersTimeout: HEAD_TIMEOUT_MS,
      keepAliveTimeout: IDLE_TIMEOUT_MS,
      // An upload may take as long as it takes.
      requestTimeout: 0,
      maxHeaderSize: 64 * 1024,
      keepAlive: true,
      keepAliveInitialDelay: 60_000,
    });
    // Node would otherwise drop headers past its count in silence. Their size is bounded above.
    this.server.maxHeadersCount = 0;
    this.server.on('connection', (socket) => this.#track(socket));
    this.server.on('request', (request, response) => this.#begin(request, response, 'plain'));
    this.server.on('checkContinue', (request, response) => this.#begin(request, response, 'awaits-continue'));
    this.server.on('upgrade', (request, _socket, rest) => this.#takeOver(request, rest, () => this.#upgrade(request)));
    this.server.on('connect', (request, _socket, rest) => this.#takeOver(request, rest, () => this.#connect(request)));
  }

  exchanges(): Exchange[] {
    return [...this.#sockets.values()].flatMap((exchanges) => [...exchanges]);
  }

  cutAll(): void {
    for (const socket of this.#sockets.keys()) socket.destroy();
  }

  #track(socket: Duplex): void {
    if (this.#sockets.has(socket)) return;
    const exchanges = new Set<Exchange>();
    this.#sockets.set(socket, exchanges);
    socket.on('error', () => socket.destroy());
    socket.once('close', () => {
      this.#sockets.delete(socket);
      // A pipelined request whose turn to answer never came hears of the close from nobody else.
      for (const exchange of exchanges) exchange.finish();
    });
  }

  #begin(request: IncomingMessage, response: ServerResponse, kind: Exchange['kind']): void {
    const exchanges = this.#sockets.get(request.socket);
    if (!exchanges || exchanges.size >= MAX_PIPELINED) return void request.socket.destroy();
    const exchange = new Exchange(request, response, this.#tunnels.get(request.socket), kind);
    exchanges.add(exchange);
    exchange.whenOver(() => exchanges.delete(exchange));
    this.#options.handle(exchange);
  }

  /** Node has let go of the socket. `rest` is what the client sent after the request's head. */
  #takeOver({ socket }: IncomingMessage, rest: Buffer, work: () => Promise<void> | void): void {
    // An earlier answer is still being written, and would be mixed up with whatever we write now.
    if (this.#sockets.get(socket)?.size !== 0) return void socket.destroy();
    socket.pause();
    if (rest.length > 0) socket.unshift(rest);
    Promise.resolve()
      .then(work)
      .catch(() => socket.destroy());
  }

  #readHttp(socket: Socket): void {
    if (socket.destroyed) return;
    this.server.emit('connection', socket);
    socket.resume();
  }

  #upgrade(request: IncomingMessage): void {
    const { socket, method, url, httpVersion, headers } = request;
    if (method === 'GET' && headers.upgrade?.toLowerCase() === 'websocket') {
      const response = new ServerResponse(request);
      response.shouldKeepAlive = false;
      response.assignSocket(socket);
      response.once('finish', () => socket.destroySoon());
      socket.once('end', () => socket.destroySoon());
      this.#begin(request, response, 'websocket');
      return;
    }
    // Any other upgrade, such as to h2c, would carry requests that we cannot read. A server may decline one, and the
    // client then carries on in HTTP/1.1, so the request is read again without its offer.
    const declined = pairsOf(request.rawHeaders).filter(([name]) => name.toLowerCase() !== 'upgrade');
    socket.unshift(headOf(`${method} ${url} HTTP/${httpVersion}`, declined));
    this.#readHttp(socket);
  }

  async #connect(request: IncomingMessage): Promise<void> {
    const { socket } = request;
    let credential: string;
    const target = parseAuthority(request.url ?? '');
    try {
      if (this.#tunnels.has(socket)) throw new Refusal('operation_not_allowed', 'Not sent: tunnels do not nest.');
      credential = await this.#options.admit(request);
      if (target?.port === undefined) throw ambiguous('host_mismatch', 'CONNECT needs a valid host and a port.');
    } catch (error) {
      if (!(error instanceof Refusal)) throw error;
      const { status, phrase, headers, body } = answerTo(error, false);
      this.#options.refusedTunnel(error, status);
      socket.write(Buffer.concat([headOf(`HTTP/1.1 ${status} ${phrase}`, headers), Buffer.from(body)]));
      // git sends its credential only after a 407, and on the same connection.
      return status === 407 ? this.#readHttp(socket) : socket.destroySoon();
    }

    socket.write('HTTP/1.1 200 Connection established\r\n\r\n');
    const first = await firstByte(socket);
    if (first === undefined) return void socket.destroy();

    const isTls = first === TLS_HANDSHAKE;
    const secureContext = isTls ? await this.#options.authority.contextFor(bare(target.hostname)) : undefined;
    if (socket.destroyed) return;
    const inner = isTls
      ? new TLSSocket(socket, { isServer: true, secureContext, ALPNProtocols: ['http/1.1'] })
      : socket;
    const origin = { scheme: isTls ? 'https' : 'http', hostname: target.hostname, port: target.port } as const;
    this.#tunnels.set(inner, { credential, origin });
    this.#readHttp(inner);
  }
}

/** Looks at a socket's first byte and leaves it there. Undefined if the client leaves, or stays silent too long. */
function firstByte(socket: Socket): Promise<number | undefined> {
  return new Promise((resolve) => {
    const done = (chunk?: unknown): void => {
      clearTimeout(timer);
      socket.pause().off('data', done).off('end', done).off('close', done);
      if (!Buffer.isBuffer(chunk)) return resolve(undefined);
      socket.unshift(chunk);
      resolve(chunk[0]);
    };
    const timer = setTimeout(done, HEAD_TIMEOUT_MS);
    if (socket.destroyed || socket.readableEnded) return done();
    socket.on('data', done).on('end', done).on('close', done).resume();
  });
}
