/** Answers a CONNECT, and then either decrypts what follows or passes it through unread. */
import { type IncomingMessage, ServerResponse } from 'node:http';
import type { Socket } from 'node:net';
import type { Duplex } from 'node:stream';
import { TLSSocket } from 'node:tls';
import { isTcpHost, isTunnelled, tunnelHead } from '../../engine/matching/tunnels.js';
import { bare, type Origin, parseAuthority } from '../../engine/network/hosts.js';
import { ambiguous, Refusal } from '../../engine/refusal.js';
import { INTERNAL_HOST, TCP_HEADER } from '../../protocol/messages.js';
import type { Turn } from '../control/turn-cache.js';
import { CONNECTED } from '../io/raw-headers.js';
import { peek, SOCKET_BUFFERS } from '../io/sockets.js';
import type { RequestContext } from '../request-context.js';
import { onCertificateRejected } from '../tls/certificate-rejection.js';
import type { CertificateAuthority } from '../tls/certificates.js';
import { helloFault, holdsFirstRecord, isTls } from './client-hello.js';
import type { ConnectionLimits } from './connection-limits.js';
import type { ReceivedHead, Tunnel } from './exchange.js';
import { Http1Exchange, receivedHeadOf, soleResponseTo } from './http1-exchange.js';

export const HEAD_TIMEOUT_MS = 60_000;
/** In order of preference. */
const PROTOCOLS = ['h2', 'http/1.1', 'http/1.0'];
/**
 * Over HTTP/2, curl 7.88 asks git for more of a push after its end, if flow control held back the last few bytes. git
 * then blocks on its own pipe, where nothing that a server sends can wake it.
 */
const PROTOCOLS_FOR_GIT = ['http/1.1', 'h2', 'http/1.0'];
/** How the preface of HTTP/2 begins. */
const HTTP_2_START = 'PRI ';
/** A method and a space, or as much of them as has arrived. */
const HTTP_START = /^[\r\n]*[A-Z_-]*( |$)/;

/** Who sent a CONNECT. `turn` is undefined if control could not be asked. */
export interface Admitted {
  credential: string;
  turn: Turn | undefined;
}

export interface ConnectOptions {
  authority: CertificateAuthority;
  connections: ConnectionLimits;
  /** Throws a Refusal if a CONNECT may not open a tunnel. */
  admit(head: ReceivedHead, address: string | undefined): Promise<Admitted>;
  /** Called when a connection or a tunnel is refused before any request on it has been read. */
  refused(context: Omit<RequestContext, 'decision'>): void;
  /** Called when a tunnel that was to be decrypted closes before any request in it has been read. */
  closedUnused(admitted: Admitted, origin: Origin): void;
  /** Called when the client of such a tunnel sends neither HTTP nor TLS. `what` says what it did. */
  notHttp(admitted: Admitted, origin: Origin, what: string): void;
  /** Called when a client ends the TLS handshake after seeing the proxy's certificate. */
  certificateRejected(admitted: Admitted, origin: Origin, cause: string): void;
}

/** What a CONNECT needs from the listener that accepted its connection. */
export interface Serving {
  /** Parses what comes next on the socket as HTTP/1. */
  readHttp(socket: Socket): void;
  readHttp2(socket: Socket, tunnel: Intercepted): void;
  /** Writes a refusal to the socket, and returns its status. */
  refuse(socket: Socket, refusal: Refusal, known: Pick<RequestContext, 'turn' | 'head'>): number;
  /** Runs the pipeline, and returns the refusal if there was one. */
  handle(exchange: Http1Exchange): Promise<Refusal | undefined>;
}

/** A tunnel whose requests the proxy reads. */
export interface Intercepted extends Tunnel {
  /** Set for a refused connection to a tunnel host, which is decrypted only so that the client can be told why. */
  refusal: Refusal | undefined;
}

export class ConnectHandler {
  readonly #options: ConnectOptions;
  readonly #serving: Serving;
  readonly #tunnels = new WeakMap<Duplex, Intercepted>();
  /** The sockets of tunnels in which no request has begun. */
  readonly #unused = new WeakSet<Duplex>();

  constructor(options: ConnectOptions, serving: Serving) {
    this.#options = options;
    this.#serving = serving;
  }

  /** Call this when a request begins on a socket. Returns the tunnel that the socket is in, if any. */
  use(socket: Duplex): Intercepted | undefined {
    const tunnel = this.#tunnels.get(socket);
    if (tunnel) this.#unused.delete(tunnel.socket);
    return tunnel;
  }

  async connect(request: IncomingMessage): Promise<void> {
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
      return this.#serving.refuse(socket, error, known) === 407 ? this.#serving.readHttp(socket) : socket.destroySoon();
    }

    const origin: Origin = { scheme: 'https', hostname: target.hostname, port: target.port };
    const { credential, turn } = admitted;
    const tunnel = { credential, origin, socket };
    const isInternal = origin.hostname === INTERNAL_HOST;
    const manifest = isInternal ? undefined : turn?.manifest;
    const wantsTcp = !isInternal && TCP_HEADER in request.headers;
    if (wantsTcp || (manifest && isTcpHost(manifest, origin))) return this.#passTcp(request, tunnel, turn);

    socket.write(CONNECTED);
    const isPassthrough = manifest !== undefined && isTunnelled(manifest, origin);
    if (!isPassthrough) this.#noticeIfUnused(socket, admitted, origin);
    const first = await peek(socket, HEAD_TIMEOUT_MS, (seen) => !isPassthrough || holdsFirstRecord(seen));
    if (!first) {
      if (!isPassthrough) this.#options.notHttp(admitted, origin, 'sent nothing, as if the server were to speak first');
      return void socket.destroy();
    }
    if (!isPassthrough) return this.#intercept(request, admitted, origin, first);

    const fault = await helloFault(first, origin.hostname);
    if (fault) this.#options.refused({ turn, head: tunnelHead(origin), refusal: fault });
    const refusal = fault ?? (await this.#passThrough(request, tunnel));
    if (refusal) await this.#intercept(request, admitted, origin, first, refusal);
  }

  #noticeIfUnused(socket: Socket, admitted: Admitted, origin: Origin): void {
    this.#unused.add(socket);
    socket.once('close', () => this.#unused.has(socket) && this.#options.closedUnused(admitted, origin));
  }

  /** The pipeline answers this CONNECT, since nothing inside the connection could carry a refusal. */
  async #passTcp(request: IncomingMessage, tunnel: Tunnel, turn: Turn | undefined): Promise<void> {
    const { socket } = request;
    if (socket.destroyed || socket.readableEnded) return void socket.destroy();
    socket.on('error', (refusal) => {
      if (refusal instanceof Refusal) this.#options.refused({ turn, head: tunnelHead(tunnel.origin), refusal });
    });
    await this.#serving.handle(new Http1Exchange(request, soleResponseTo(request), tunnel, 'tcp'));
  }

  /** Sends an undecrypted tunnel through the pipeline, as one exchange that lasts as long as its socket. */
  async #passThrough(request: IncomingMessage, tunnel: Tunnel): Promise<Refusal | undefined> {
    const { socket } = request;
    if (socket.destroyed || socket.readableEnded) return void socket.destroy();
    // The response has no socket, so nothing written to it can corrupt the client's TLS handshake.
    const exchange = new Http1Exchange(request, new ServerResponse(request), tunnel, 'tunnel');
    const refusal = await this.#serving.handle(exchange);
    if (!refusal) return undefined;
    exchange.upgrade?.release();
    exchange.finish();
    return refusal;
  }

  /** Parses what follows a CONNECT as HTTP. If it is TLS, decrypts it with a certificate from the proxy's CA. */
  async #intercept(
    { socket, headers }: IncomingMessage,
    admitted: Admitted,
    target: Origin,
    first: Buffer,
    refusal?: Refusal,
  ): Promise<void> {
    const origin: Origin = { ...target, scheme: isTls(first) ? 'https' : 'http' };
    if (!refusal && !isTls(first) && !HTTP_START.test(first.toString('latin1', 0, 32)))
      this.#options.notHttp(admitted, target, 'speaks neither HTTP nor TLS');

    const tunnel = { credential: admitted.credential, origin, socket, refusal };
    const serve = (inner: Socket, isHttp2: boolean): void => {
      this.#tunnels.set(inner, tunnel);
      if (isHttp2) this.#serving.readHttp2(inner, tunnel);
      else this.#serving.readHttp(inner);
    };
    if (!isTls(first)) return serve(socket, first.toString('latin1', 0, HTTP_2_START.length) === HTTP_2_START);

    const secureContext = await this.#options.authority.contextFor(bare(origin.hostname));
    if (socket.destroyed) return;
    const preferred = headers['user-agent']?.startsWith('git/') ? PROTOCOLS_FOR_GIT : PROTOCOLS;
    const choose = ({ protocols }: { protocols: string[] }): string | undefined => {
      const chosen = preferred.find((protocol) => protocols.includes(protocol));
      if (!chosen && !refusal) this.#options.notHttp(admitted, target, 'offers no version of HTTP inside its TLS');
      return chosen;
    };
    const options = { isServer: true, secureContext, ALPNCallback: choose, ...SOCKET_BUFFERS };
    const inner = new TLSSocket(socket, options);
    onCertificateRejected(inner, (cause) => this.#options.certificateRejected(admitted, origin, cause));
    const close = (): void => void inner.destroy();
    const timer = setTimeout(close, HEAD_TIMEOUT_MS);
    inner
      .on('error', close)
      .once('end', close)
      .once('close', () => clearTimeout(timer));
    inner.once('secure', () => {
      clearTimeout(timer);
      serve(inner.off('end', close), inner.alpnProtocol === 'h2');
    });
  }
}
