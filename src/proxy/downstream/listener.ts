/** Accepts clients' connections, handles CONNECT and TLS, and turns each HTTP/1 request into an `Exchange`. */
import { createServer, type IncomingMessage, type Server, ServerResponse } from 'node:http';
import type { Socket } from 'node:net';
import type { Duplex } from 'node:stream';
import { TLSSocket } from 'node:tls';
import { isTunnelled, tunnelHead } from '../../engine/matching/tunnels.js';
import { bare, type Origin, parseAuthority } from '../../engine/network/hosts.js';
import { ambiguous, Refusal } from '../../engine/refusal.js';
import { INTERNAL_HOST } from '../../protocol/messages.js';
import type { Turn } from '../control/turn-cache.js';
import { headOf, pairsOf } from '../io/raw-headers.js';
import { peek, SOCKET_BUFFERS } from '../io/sockets.js';
import { refusalResponse } from '../refusals/responses.js';
import type { RequestContext } from '../request-context.js';
import { onCertificateRejected } from '../tls/certificate-rejection.js';
import type { CertificateAuthority } from '../tls/certificates.js';
import { helloFault, holdsFirstRecord, isTls } from './client-hello.js';
import type { ConnectionLimits } from './connection-limits.js';
import type { Exchange, ReceivedHead, Tunnel } from './exchange.js';
import { Http1Exchange, receivedHeadOf, type RequestKind } from './http1-exchange.js';

const HEAD_TIMEOUT_MS = 60_000;
const IDLE_TIMEOUT_MS = 10 * 60_000;
const LINGER_MS = 250;
const MAX_PIPELINED = 128;
const HTTP_1 = ['http/1.1', 'http/1.0'];
const HTTP_2_PREFACE = 'PRI * HTTP/2.0';

/** Who sent a CONNECT. `turn` is undefined if control could not be asked. */
export interface Admitted {
  credential: string;
  turn: Turn | undefined;
}

export interface ListenerOptions {
  authority: CertificateAuthority;
  connections: ConnectionLimits;
  /** Throws a Refusal if a CONNECT may not open a tunnel. */
  admit(head: ReceivedHead, address: string | undefined): Promise<Admitted>;
  /** Called when a connection or a tunnel is refused before any request on it has been read. */
  refused(context: Omit<RequestContext, 'decision'>): void;
  /** Called when a tunnel that was to be decrypted closes before any request in it has been read. */
  closedUnused(admitted: Admitted, origin: Origin): void;
  /** Called when a client ends the TLS handshake after seeing the proxy's certificate. */
  certificateRejected(admitted: Admitted, origin: Origin, cause: string): void;
  /** Runs the pipeline. Never rejects, and returns the refusal if there was one. */
  handle(exchange: Exchange): Promise<Refusal | undefined>;
}

/**
 * One HTTP server parses every request: those sent directly, those inside a tunnel, and those inside a tunnel's TLS.
 */
export class Listener {
  readonly server: Server;
  readonly #options: ListenerOptions;
  readonly #sockets = new Map<Duplex, Set<Http1Exchange>>();
  readonly #tunnels = new WeakMap<Duplex, Tunnel>();
  /** The sockets of tunnels in which no request has begun. */
  readonly #unused = new WeakSet<Duplex>();
  /** Refused connections to a tunnel host. They are decrypted only so that the client can be told why. */
  readonly #refused = new WeakMap<Duplex, Refusal>();
  readonly #parse: (socket: Socket) => void;
  #keepsAlive = true;

  constructor(options: ListenerOptions) {
    this.#options = options;
    this.server = createServer({
      headersTimeout: HEAD_TIMEOUT_MS,
      keepAliveTimeout: IDLE_TIMEOUT_MS,
      // An upload has no time limit.
      requestTimeout: 0,
      maxHeaderSize: 64 * 1024,
      keepAlive: true,
      keepAliveInitialDelay: 60_000,
    });
    // Otherwise Node silently drops the headers past its limit on their number. `maxHeaderSize` still bounds their
    // size.
    this.server.maxHeadersCount = 0;
    // The server's built-in listener starts parsing a socket as HTTP. Take it off, and call it only for sockets that we
    // accept.
    const [parse] = this.server.listeners('connection') as [(socket: Socket) => void];
    this.#parse = parse.bind(this.server);
    this.server.removeAllListeners('connection').on('connection', (socket) => this.#accept(socket));
    this.server.on('request', (request, response) => this.#begin(request, response, 'plain'));
    this.server.on('checkContinue', (request, response) => this.#begin(request, response, 'expects-continue'));
    this.server.on('upgrade', (request, _socket, rest) => this.#takeOver(request, rest, () => this.#upgrade(request)));
    this.server.on('connect', (request, _socket, rest) => this.#takeOver(request, rest, () => this.#connect(request)));
  }

  exchanges(): Exchange[] {
    return [...this.#sockets.values()].flatMap((exchanges) => [...exchanges]);
  }

  /** Makes each request from now on the last one on its connection. */
  stopKeepAlive(): void {
    this.#keepsAlive = false;
  }

  closeAll(): void {
    for (const socket of this.#sockets.keys()) socket.destroy();
  }

  #accept(socket: Socket): void {
    const refusal = this.#options.connections.accept(socket);
    if (!refusal) return this.#readHttp(socket);
    this.#track(socket);
    this.#refuse(socket, refusal);
    // Closing with an unread request would reset the connection, and the client would lose the response.
    socket.resume().end();
    setTimeout(() => socket.destroy(), LINGER_MS).unref();
  }

  #refuse(socket: Socket, refusal: Refusal, known: Pick<RequestContext, 'turn' | 'head'> = {}): number {
    const { status, phrase, headers, body } = refusalResponse(refusal, false);
    this.#options.refused({ ...known, refusal, status });
    socket.write(Buffer.concat([headOf(`HTTP/1.1 ${status} ${phrase}`, headers), Buffer.from(body)]));
    return status;
  }

  #track(socket: Duplex): void {
    if (this.#sockets.has(socket)) return;
    const exchanges = new Set<Http1Exchange>();
    this.#sockets.set(socket, exchanges);
    socket.on('error', () => socket.destroy());
    socket.once('close', () => {
      this.#sockets.delete(socket);
      // Node emits no `close` for a pipelined response that was still waiting for the socket.
      for (const exchange of exchanges) exchange.finish();
    });
  }

  #begin(request: IncomingMessage, response: ServerResponse, kind: RequestKind): void {
    const exchanges = this.#sockets.get(request.socket);
    if (!exchanges || exchanges.size >= MAX_PIPELINED) return void request.socket.destroy();
    const tunnel = this.#tunnels.get(request.socket);
    if (tunnel) this.#unused.delete(tunnel.socket);
    const exchange = new Http1Exchange(request, response, tunnel, kind);
    if (!this.#keepsAlive) response.shouldKeepAlive = false;
    const refusal = this.#refused.get(request.socket);
    if (!refusal) return void this.#handle(exchange, exchanges);
    // The client's next try must be a new CONNECT, which is decided afresh.
    const { status, phrase, headers, body } = refusalResponse(refusal, true);
    response.writeHead(status, phrase, [...headers.flat(), 'Connection', 'close']).end(body);
  }

  #handle(exchange: Http1Exchange, exchanges: Set<Http1Exchange>): Promise<Refusal | undefined> {
    exchanges.add(exchange);
    exchange.whenOver(() => exchanges.delete(exchange));
    return this.#options.handle(exchange);
  }

  /** Runs `work` on a socket that Node has stopped parsing. `rest` is what the client sent after the request's head. */
  #takeOver({ socket }: IncomingMessage, rest: Buffer, work: () => Promise<void> | void): void {
    // An earlier response is still being written, and would be interleaved with anything that we write now.
    if (this.#sockets.get(socket)?.size !== 0) return void socket.destroy();
    socket.pause();
    if (rest.length > 0) socket.unshift(rest);
    Promise.resolve()
      .then(work)
      .catch(() => socket.destroy());
  }

  #readHttp(socket: Socket): void {
    if (socket.destroyed) return;
    this.#parse(socket);
    this.#track(socket);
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
    // Any other upgrade, such as to h2c, would carry requests that the proxy cannot read. A server may decline an
    // upgrade, and the client then continues in HTTP/1.1. So parse the request again without its Upgrade header.
    const declined = pairsOf(request.rawHeaders).filter(([name]) => name.toLowerCase() !== 'upgrade');
    socket.unshift(headOf(`${method} ${url} HTTP/${httpVersion}`, declined));
    this.#readHttp(socket);
  }

  async #connect(request: IncomingMessage): Promise<void> {
    const { socket } = request;
    let admitted: Admitted | undefined;
    const target = parseAuthority(request.url ?? '');
    try {
      if (this.#tunnels.has(socket)) throw new Refusal('operation_not_allowed', 'Not sent: tunnels do not nest.');
      admitted = await this.#options.admit(receivedHeadOf(request), socket.remoteAddress);
      if (admitted.turn) this.#options.connections.claim(socket, admitted.turn.agent);
      if (target?.port === undefined) throw ambiguous('host_mismatch', 'CONNECT needs a valid host and a port.');
    } catch (error) {
      if (!(error instanceof Refusal)) throw error;
      const head = target?.port && tunnelHead({ scheme: 'https', hostname: target.hostname, port: target.port });
      const known = admitted?.turn && head ? { turn: admitted.turn, head } : {};
      // git sends its credential only after a 407, and on the same connection.
      return this.#refuse(socket, error, known) === 407 ? this.#readHttp(socket) : socket.destroySoon();
    }

    socket.write('HTTP/1.1 200 Connection established\r\n\r\n');
    const origin: Origin = { scheme: 'https', hostname: target.hostname, port: target.port };
    const { turn } = admitted;
    const isPassthrough = turn !== undefined && origin.hostname !== INTERNAL_HOST && isTunnelled(turn.manifest, origin);
    if (!isPassthrough) this.#noticeIfUnused(socket, admitted, origin);
    const first = await peek(socket, HEAD_TIMEOUT_MS, (seen) => !isPassthrough || holdsFirstRecord(seen));
    if (!first) return void socket.destroy();
    if (!isPassthrough) return this.#intercept(socket, admitted, origin, first);

    const fault = await helloFault(first, origin.hostname);
    if (fault) this.#options.refused({ turn, head: tunnelHead(origin), refusal: fault });
    const refusal = fault ?? (await this.#passThrough(request, { credential: admitted.credential, origin, socket }));
    if (refusal) await this.#intercept(socket, admitted, origin, first, refusal);
  }

  #noticeIfUnused(socket: Socket, admitted: Admitted, origin: Origin): void {
    this.#unused.add(socket);
    socket.once('close', () => this.#unused.has(socket) && this.#options.closedUnused(admitted, origin));
  }

  /** Sends an undecrypted tunnel through the pipeline, as one exchange that lasts as long as its socket. */
  async #passThrough(request: IncomingMessage, tunnel: Tunnel): Promise<Refusal | undefined> {
    const { socket } = request;
    const exchanges = this.#sockets.get(socket);
    if (!exchanges || socket.readableEnded) return void socket.destroy();
    // The response has no socket, so nothing written to it can corrupt the client's TLS handshake.
    const exchange = new Http1Exchange(request, new ServerResponse(request), tunnel, 'tunnel');
    const leave = (): void => exchange.abort();
    socket.once('end', leave);
    const refusal = await this.#handle(exchange, exchanges);
    socket.off('end', leave);
    if (!refusal) return undefined;
    exchange.upgrade?.release();
    exchange.finish();
    return refusal;
  }

  /** Parses what follows a CONNECT as HTTP/1. If it is TLS, decrypts it with a certificate from the proxy's CA. */
  async #intercept(
    socket: Socket,
    admitted: Admitted,
    target: Origin,
    first: Buffer,
    refusal?: Refusal,
  ): Promise<void> {
    const origin: Origin = { ...target, scheme: isTls(first) ? 'https' : 'http' };
    const cannotRead = (what: string): undefined => {
      if (refusal) return;
      const cause = new Error(`${what}. Countersign reads HTTP/1.1 alone: put the host in the agent's tunnel_hosts`);
      const unreadable = new Refusal('operation_not_allowed', `Not sent: ${cause.message}.`, {}, { cause });
      this.#options.refused({ turn: admitted.turn, head: tunnelHead(origin), refusal: unreadable });
    };
    if (first.toString('latin1', 0, HTTP_2_PREFACE.length) === HTTP_2_PREFACE) {
      cannotRead('the client speaks HTTP/2 without TLS, and must use TLS');
      return void socket.destroy();
    }

    const secureContext = isTls(first) && (await this.#options.authority.contextFor(bare(origin.hostname)));
    if (socket.destroyed) return;
    const choose = ({ protocols }: { protocols: string[] }): string | undefined =>
      HTTP_1.find((protocol) => protocols.includes(protocol)) ??
      cannotRead(`the client offers only ${protocols.includes('h2') ? 'HTTP/2, as gRPC does' : 'other protocols'}`);
    const options = secureContext && { isServer: true, secureContext, ALPNCallback: choose, ...SOCKET_BUFFERS };
    const inner = options ? new TLSSocket(socket, options) : socket;
    if (inner instanceof TLSSocket)
      onCertificateRejected(inner, (cause) => this.#options.certificateRejected(admitted, origin, cause));
    this.#tunnels.set(inner, { credential: admitted.credential, origin, socket });
    if (refusal) this.#refused.set(inner, refusal);
    this.#readHttp(inner);
  }
}
