/** Accepts clients' connections, and turns each request into an `Exchange`. */
import { createServer, type IncomingMessage, type Server, type ServerResponse, STATUS_CODES } from 'node:http';
import type { Socket } from 'node:net';
import type { Duplex } from 'node:stream';
import type { Refusal } from '../../engine/refusal.js';
import { grpcLabelOf } from '../../engine/request/grpc-head.js';
import { withoutHeaders } from '../../engine/request/head.js';
import { isWebSocket, upgradeOf } from '../../engine/request/upgrades.js';
import { headOf } from '../io/raw-headers.js';
import { peek } from '../io/sockets.js';
import { asGrpcStatus } from '../refusals/grpc-status.js';
import { refusalResponse } from '../refusals/responses.js';
import type { RequestContext } from '../request-context.js';
import { ConnectHandler, type ConnectOptions, HEAD_TIMEOUT_MS, type Intercepted } from './connect.js';
import type { Exchange } from './exchange.js';
import { Http1Exchange, receivedHeadOf, type RequestKind, soleResponseTo } from './http1-exchange.js';
import type { Http2Exchange } from './http2-exchange.js';
import { Http2Server, MAX_HEAD_BYTES } from './http2-server.js';
import { type ParseError, refusalFor, statusFor } from './parse-errors.js';

const IDLE_TIMEOUT_MS = 10 * 60_000;
const LINGER_MS = 250;
const MAX_PIPELINED = 128;
const MAX_UPGRADE_BODY = 64 * 1024;

type Adapter = Http1Exchange | Http2Exchange;

export interface ListenerOptions extends ConnectOptions {
  /** Called for each connection that speaks HTTP/2. */
  onHttp2(): void;
  /** Runs the pipeline. Never rejects, and returns the refusal if there was one. */
  handle(exchange: Exchange): Promise<Refusal | undefined>;
}

/**
 * One server parses every HTTP/1 request: those sent directly, those inside a tunnel, and those inside a tunnel's TLS.
 * HTTP/2 comes only inside a tunnel.
 */
export class Listener {
  readonly server: Server;
  readonly #options: ListenerOptions;
  /**
   * Each socket's exchanges in progress. A Set that changes this often would keep its old members from the garbage
   * collector's quick pass, and that would cost a fifth of every request.
   */
  readonly #sockets = new Map<Duplex, Adapter[]>();
  readonly #connects: ConnectHandler;
  readonly #http2 = new Http2Server();
  readonly #parse: (socket: Socket) => void;
  #keepsAlive = true;

  constructor(options: ListenerOptions) {
    this.#options = options;
    this.#connects = new ConnectHandler(options, {
      readHttp: (socket) => this.#readHttp(socket),
      readHttp2: (socket, tunnel) => this.#readHttp2(socket, tunnel),
      refuse: (socket, refusal, known) => this.#refuse(socket, refusal, known),
      handle: (exchange) => this.#handle(exchange, this.#sockets.get(exchange.connection)),
    });
    this.server = createServer({
      headersTimeout: HEAD_TIMEOUT_MS,
      keepAliveTimeout: IDLE_TIMEOUT_MS,
      // An upload has no time limit.
      requestTimeout: 0,
      maxHeaderSize: MAX_HEAD_BYTES,
      keepAlive: true,
      keepAliveInitialDelay: 60_000,
    });
    // Otherwise Node silently drops the headers past its limit on their number. `maxHeaderSize` still bounds their
    // size.
    this.server.maxHeadersCount = 0;
    // Otherwise Node ends a request when its client closes its sending half.
    Object.assign(this.server, { httpAllowHalfOpen: true });
    // The server's built-in listener starts parsing a socket as HTTP. Take it off, and call it only for sockets that we
    // accept.
    const [parse] = this.server.listeners('connection') as [(socket: Socket) => void];
    this.#parse = parse.bind(this.server);
    this.server.removeAllListeners('connection').on('connection', (socket) => this.#accept(socket));
    this.server.on('request', (request, response) => this.#begin(request, response, 'plain'));
    this.server.on('checkContinue', (request, response) => this.#begin(request, response, 'expects-continue'));
    this.server.on('checkExpectation', (request, response) => this.#begin(request, response, 'plain'));
    this.server.on('clientError', (error, socket) => this.#rejectUnparsed(error, socket as Socket));
    this.server.on('upgrade', (request, _socket, rest) => this.#takeOver(request, rest, () => this.#upgrade(request)));
    this.server.on('connect', (request, _socket, rest) =>
      this.#takeOver(request, rest, () => this.#connects.connect(request)),
    );
  }

  exchanges(): Exchange[] {
    return [...this.#sockets.values()].flat();
  }

  /** Makes each request from now on the last one on its connection. */
  stopKeepAlive(): void {
    this.#keepsAlive = false;
    this.#http2.stopKeepAlive();
  }

  /** Closing an HTTP/2 connection loses what its client has not yet read. */
  whenDelivered(): Promise<void> {
    return this.#http2.whenDelivered();
  }

  closeAll(): void {
    for (const socket of this.#sockets.keys()) socket.destroy();
  }

  #accept(socket: Socket): void {
    const refusal = this.#options.connections.accept(socket);
    if (!refusal) return this.#readHttp(socket);
    this.#track(socket);
    this.#refuse(socket, refusal);
    closeAfterLinger(socket);
  }

  /** Node calls this again for each later read, and also for an error of the socket. */
  #rejectUnparsed(error: ParseError, socket: Socket): void {
    const inProgress = this.#sockets.get(socket) ?? [];
    if (socket.writableEnded && inProgress.length === 0 && refusalFor(error)) return;
    const status = statusFor(error);
    // A refusal says "Not sent", which a client would take to be about the request in progress.
    const refusal = socket.writable && inProgress.length === 0 && refusalFor(error);
    if (refusal) {
      this.#refuse(socket, refusal, { status });
      return closeAfterLinger(socket);
    }
    if (socket.writable && !inProgress.some(({ hasResponded }) => hasResponded))
      socket.write(headOf(`HTTP/1.1 ${status} ${STATUS_CODES[status]}`, [['Connection', 'close']]));
    socket.destroy();
  }

  #refuse(socket: Socket, refusal: Refusal, known: Pick<RequestContext, 'turn' | 'head' | 'status'> = {}): number {
    const { phrase, headers, body, ...response } = refusalResponse(refusal, false);
    const status = known.status ?? response.status;
    if (known.status) headers.push(['Connection', 'close']);
    this.#options.refused({ ...known, refusal, status });
    socket.write(Buffer.concat([headOf(`HTTP/1.1 ${status} ${phrase}`, headers), Buffer.from(body)]));
    return status;
  }

  #track(socket: Duplex): void {
    if (this.#sockets.has(socket)) return;
    const exchanges: Adapter[] = [];
    this.#sockets.set(socket, exchanges);
    socket.on('error', () => socket.destroy());
    socket.once('end', () => {
      for (const exchange of exchanges.slice()) if (exchange instanceof Http1Exchange) exchange.noteHalfClose();
    });
    socket.once('close', () => {
      this.#sockets.delete(socket);
      // Node emits no `close` for a pipelined response that was still waiting for the socket.
      for (const exchange of exchanges.slice()) exchange.finish();
    });
  }

  #begin(request: IncomingMessage, response: ServerResponse, kind: RequestKind): void {
    const exchanges = this.#sockets.get(request.socket);
    if (!exchanges || exchanges.length >= MAX_PIPELINED) return void request.socket.destroy();
    const tunnel = this.#connects.use(request.socket);
    const exchange = new Http1Exchange(request, response, tunnel, kind);
    if (!this.#keepsAlive) response.shouldKeepAlive = false;
    this.#serve(exchange, tunnel, exchanges);
  }

  #serve(exchange: Adapter, tunnel: Intercepted | undefined, exchanges: Adapter[]): void {
    if (!tunnel?.refusal) return void this.#handle(exchange, exchanges);
    // The client's next try must be a new CONNECT, which is decided afresh.
    exchange.closeAfterResponse();
    const response = refusalResponse(tunnel.refusal, true);
    const grpcLabel = grpcLabelOf(exchange.head.headers);
    exchange.respond(grpcLabel ? asGrpcStatus(response, tunnel.refusal, grpcLabel) : response);
  }

  #handle(exchange: Adapter, exchanges: Adapter[] = []): Promise<Refusal | undefined> {
    exchanges.push(exchange);
    exchange.whenOver(() => exchanges.splice(exchanges.indexOf(exchange), 1));
    return this.#options.handle(exchange);
  }

  /** Runs `work` on a socket that Node has stopped parsing. `rest` is what the client sent after the request's head. */
  #takeOver({ socket }: IncomingMessage, rest: Buffer, work: () => Promise<void> | void): void {
    // An earlier response is still being written, and would be interleaved with anything that we write now.
    if (this.#sockets.get(socket)?.length !== 0) return void socket.destroy();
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

  #readHttp2(socket: Socket, tunnel: Intercepted): void {
    this.#track(socket);
    const exchanges = this.#sockets.get(socket)!;
    const begin = (exchange: Http2Exchange): void => this.#serve(exchange, this.#connects.use(socket), exchanges);
    this.#http2.serve(socket, tunnel, begin, () => exchanges.length === 0);
    this.#options.onHttp2();
  }

  async #upgrade(request: IncomingMessage): Promise<void> {
    const { socket, httpVersion } = request;
    const { method, target, headers } = receivedHeadOf(request);
    const upgrade = upgradeOf(headers);
    // `readHead` rejects a WebSocket handshake that has a body.
    const length = isWebSocket({ method, upgrade }) ? 0 : upgradeBodyLength(request);
    if (upgrade === undefined || length === undefined) {
      // A server may decline an upgrade, and the client then continues in HTTP/1.1. So parse the request again without
      // its Upgrade header.
      socket.unshift(headOf(`${method} ${target} HTTP/${httpVersion}`, withoutHeaders(headers, ['upgrade'])));
      return this.#readHttp(socket);
    }
    if (length > 0) {
      // Node leaves the body of such a request on the socket. Docker's has the options of the command to run.
      if (!(await peek(socket, HEAD_TIMEOUT_MS, (seen) => seen.length >= length))) return void socket.destroy();
      request.unshift(socket.read(length));
    }
    this.#begin(request, soleResponseTo(request), 'protocol');
  }
}

/** Closing with an unread request would reset the connection, and the client would lose the response. */
function closeAfterLinger(socket: Socket): void {
  socket.resume().end();
  setTimeout(() => socket.destroy(), LINGER_MS).unref();
}

/** Undefined unless the body is short, has a stated length, and comes without being asked for. */
function upgradeBodyLength({ headers }: IncomingMessage): number | undefined {
  const length = Number(headers['content-length'] ?? 0);
  const isPlain = !headers['transfer-encoding'] && length <= MAX_UPGRADE_BODY && !(length > 0 && headers.expect);
  return isPlain ? length : undefined;
}
