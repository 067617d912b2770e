/** Keeps one agent's connections to one origin, and chooses the HTTP version for each request. */
import type { Socket } from 'node:net';
import type { TLSSocket } from 'node:tls';
import type { Scheme } from '../../engine/network/hosts.js';
import { Http1Connection, type Http1Owner } from './http1-connection.js';
import { Http2Connection } from './http2-connection.js';
import type { UpstreamHandler, WireHead } from './transport.js';

const HTTP_1 = ['http/1.1'];
const EITHER = ['h2', 'http/1.1'];

const REMEMBER_VERSION_MS = 60_000;

type Version = 'http1' | 'http2';

export interface Pool {
  /** Finds or opens a connection for one request. `isHttp2` is the agent's version. */
  open(head: WireHead, isHttp2: boolean, handler: UpstreamHandler): void;
  /** Lets the requests in progress finish. */
  close(): void;
}

export interface PoolOptions {
  scheme: Scheme;
  /** Opens a connection. Over TLS, it offers these protocols. */
  connect(protocols: string[]): Promise<Socket>;
  keepAliveMs: number;
  isHttp1Only: boolean;
  onHttp2(): void;
}

/**
 * Upstream gets the agent's own version if it speaks that, as it would on a direct connection, and otherwise the other.
 */
export class OriginPool implements Pool, Http1Owner {
  readonly keepAliveMs: number;
  readonly #options: PoolOptions;
  /** The most recently used is last. */
  #idle: Http1Connection[] = [];
  #sessions: Http2Connection[] = [];
  /** A connection that may turn out to be HTTP/2, and so serve every request that waits for it. */
  #negotiating: Promise<void> | undefined;
  /** Set for a while when upstream has been found to speak only one version. */
  #only: Version | undefined;
  #forgetting: NodeJS.Timeout | undefined;
  #isClosed = false;

  constructor(options: PoolOptions) {
    this.#options = options;
    this.keepAliveMs = options.keepAliveMs;
    if (options.isHttp1Only) this.#only = 'http1';
  }

  open(head: WireHead, isHttp2: boolean, handler: UpstreamHandler): void {
    const again = (): void => this.open(head, isHttp2, handler);
    const fail = (error: Error): void => {
      handler.onError(error);
      handler.onClose();
    };

    if (this.#only === 'http1' || (!isHttp2 && this.#only !== 'http2')) {
      const idle = this.#idle.pop();
      if (idle) return idle.open(head, handler, again);
      const use = (connection: Http1Connection | undefined): void =>
        connection ? connection.open(head, handler, fail) : again();
      return void this.#connectHttp1().then(use, fail);
    }

    const session = this.#sessions.find(({ hasRoom }) => hasRoom);
    if (session) return session.open(head, handler);
    if (this.#negotiating) return void this.#negotiating.then(again, fail);
    const use = (connection: Http1Connection | Http2Connection): void => {
      this.#negotiating = undefined;
      if (connection instanceof Http1Connection) return connection.open(head, handler, fail);
      if (connection.isClosed) return fail(new Error('upstream closed the connection'));
      connection.open(head, handler);
      if (this.#isClosed) setImmediate(() => connection.close());
    };
    this.#negotiating = this.#connectEither().then(use);
    this.#negotiating.catch((error: Error) => {
      this.#negotiating = undefined;
      fail(error);
    });
  }

  onIdle(connection: Http1Connection): void {
    if (this.#isClosed) connection.close();
    else this.#idle.push(connection);
  }

  onClosed(connection: Http1Connection): void {
    this.#idle = this.#idle.filter((each) => each !== connection);
  }

  close(): void {
    this.#isClosed = true;
    for (const connection of [...this.#idle.splice(0), ...this.#sessions.splice(0)]) connection.close();
  }

  #noteOnly(version: Version): void {
    this.#only = version;
    clearTimeout(this.#forgetting);
    this.#forgetting = setTimeout(() => (this.#only = undefined), REMEMBER_VERSION_MS).unref();
  }

  /**
   * Offers HTTP/1.1 alone. A server that does not confirm it is either too old to negotiate or speaks only HTTP/2, and
   * a second connection finds out which. Undefined if it speaks only HTTP/2.
   */
  async #connectHttp1(): Promise<Http1Connection | undefined> {
    if (this.#only === 'http1' || this.#options.scheme === 'http')
      return new Http1Connection(await this.#options.connect(HTTP_1), this);
    const socket = await this.#options.connect(HTTP_1).catch((error: NodeJS.ErrnoException) => {
      if (error.code !== 'ERR_SSL_TLSV1_ALERT_NO_APPLICATION_PROTOCOL') throw error;
    });
    if (socket && protocolOf(socket)) return new Http1Connection(socket, this);
    socket?.destroy();
    if (this.#only === 'http2') return undefined;
    const connection = await this.#connectEither();
    if (connection instanceof Http1Connection) return connection;
    this.#noteOnly('http2');
    return undefined;
  }

  /** Without TLS there is nothing to negotiate with. The proxy then tries HTTP/2, as the agent did, and falls back. */
  async #connectEither(): Promise<Http1Connection | Http2Connection> {
    const { scheme } = this.#options;
    const socket = await this.#options.connect(EITHER);
    if (scheme === 'https' && protocolOf(socket) !== 'h2') {
      this.#noteOnly('http1');
      return new Http1Connection(socket, this);
    }
    try {
      const connection = await Http2Connection.over(socket, scheme, () => this.#noteOnly('http1'));
      this.#options.onHttp2();
      this.#sessions = [...this.#sessions.filter(({ isClosed }) => !isClosed), connection];
      return connection;
    } catch (error) {
      if (scheme === 'https') throw error;
      const connection = new Http1Connection(await this.#options.connect(HTTP_1), this);
      this.#noteOnly('http1');
      return connection;
    }
  }
}

function protocolOf(socket: Socket): string | false | null {
  return (socket as TLSSocket).alpnProtocol;
}
