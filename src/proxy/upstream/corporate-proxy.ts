/** Connects through `egress.upstream_proxy`, the corporate proxy that some networks require for outside traffic. */
import { once } from 'node:events';
import { type IncomingMessage, request } from 'node:http';
import type { Socket } from 'node:net';
import type { SecureContext } from 'node:tls';
import type { UpstreamProxy } from '../../config/egress.js';
import { basicAuthorization } from '../../egress/network.js';
import { hostOf, type Origin, urlOf } from '../../engine/network/hosts.js';
import { Refusal } from '../../engine/refusal.js';
import { type Header, valuesOf } from '../../engine/request/head.js';
import { dialTcp, secure, withConnectTimeout } from '../io/sockets.js';
import { OriginPool, type Pool, type PoolOptions } from './origin-pool.js';
import { codeOf, NeverArrived } from './send-result.js';
import type { WireHead } from './transport.js';

const CORPORATE_PROXY = "the network's own proxy (egress.upstream_proxy)";

/** The errors that Squid reports before it has sent anything upstream. */
const BEFORE_SENDING = /^ERR_(ACCESS_DENIED|CACHE_ACCESS_DENIED|FORWARDING_DENIED|DNS_FAIL|CONNECT_FAIL)$/;

/**
 * The corporate proxy's own responses never reach the agent. Its error pages can repeat our request, including the
 * password.
 */
export class CorporateProxy {
  readonly #origin: Origin;
  readonly #login: Header[];
  readonly #trust: () => SecureContext;

  constructor({ origin, user, password }: UpstreamProxy, trust: () => SecureContext) {
    this.#origin = origin;
    this.#login = user === '' ? [] : [['Proxy-Authorization', basicAuthorization(user, password)]];
    this.#trust = trust;
  }

  /** Opens a connection to the corporate proxy itself. */
  async connect(signal?: AbortSignal): Promise<Socket> {
    try {
      return await secure(await dialTcp(this.#origin, signal), this.#origin, this.#trust, signal);
    } catch (error) {
      throw failure('could not be reached', error as Error);
    }
  }

  /**
   * Opens a tunnel with CONNECT. It sends the host's name rather than an address, since such proxies allow and deny by
   * name.
   */
  async tunnelTo(origin: Origin, signal?: AbortSignal): Promise<Socket> {
    const socket = await this.connect(signal);
    const path = `${origin.hostname}:${origin.port}`;
    const headers = { Host: path, Connection: 'keep-alive', ...Object.fromEntries(this.#login) };
    const pending = request({ method: 'CONNECT', path, headers, createConnection: () => socket }).end();
    const answered = once(pending, 'connect') as Promise<[IncomingMessage, Socket, Buffer]>;
    const [{ statusCode = 0 }, , rest] = await withConnectTimeout(socket, answered, signal).catch((error: Error) => {
      throw failure(`did not connect to ${hostOf(origin)}`, error);
    });
    if (statusCode >= 200 && statusCode < 300) {
      // A server that speaks first, as SSH does, may have begun already.
      socket.unshift(rest);
      return socket;
    }
    socket.destroy();
    throw this.#refusal(origin, statusCode);
  }

  /**
   * Sends plain HTTP with its full URL, over a pool of connections to the corporate proxy. Most allow CONNECT only to
   * port 443. HTTP/2 has no such form, so it goes through `tunnelled`.
   */
  relay(origin: Origin, options: Omit<PoolOptions, 'connect'>, tunnelled: Pool): Pool {
    const pool = new OriginPool({ ...options, isHttp1Only: true, connect: () => this.connect() });
    const throughProxy = (head: WireHead): WireHead => ({
      ...head,
      target: urlOf(origin) + (head.target === '*' ? '' : head.target),
      ifHttp1: [...head.ifHttp1, ...this.#login],
      checkResponse: ({ status, headers }) => status >= 300 && this.#rejectProxyResponse(origin, status, headers),
    });
    return {
      open(head, isHttp2, handler) {
        if (isHttp2) return tunnelled.open(head, isHttp2, handler);
        if (head.method !== 'TRACE') return pool.open(throughProxy(head), false, handler);
        const why = `${CORPORATE_PROXY} could answer a plain TRACE itself, and repeat Countersign's password in it`;
        handler.onError(new Refusal('operation_not_allowed', `Not sent: ${why}.`));
        handler.onClose();
      },
      close() {
        pool.close();
        tunnelled.close();
      },
    };
  }

  /** Throws if the response comes from the corporate proxy rather than upstream. */
  #rejectProxyResponse(origin: Origin, status: number, headers: Header[]): void {
    const squidError = valuesOf(headers, 'x-squid-error')[0]?.split(' ')[0];
    if (status === 407 || BEFORE_SENDING.test(squidError ?? '')) throw this.#refusal(origin, status);
    if (squidError === undefined) return;
    const what = `${CORPORATE_PROXY} answered ${status} in place of ${hostOf(origin)}`;
    const message = `No usable answer: ${what}. The request may have arrived: check before you send it again.`;
    throw new Refusal('upstream_unreachable', message, {}, { cause: new Error(what) });
  }

  #refusal(origin: Origin, status: number): Refusal {
    if (status === 407) {
      const what = this.#login.length > 0 ? "refuses Countersign's" : 'wants a';
      return neverArrived(`${what} user name and password (407). An operator must mend that`);
    }
    return neverArrived(
      `${status >= 500 ? 'could not connect' : 'refuses to connect'} to ${hostOf(origin)} (${status})`,
    );
  }
}

function neverArrived(what: string, code: Refusal['code'] = 'upstream_unreachable'): Refusal {
  return new NeverArrived(
    code,
    `Not sent: ${CORPORATE_PROXY} ${what}.`,
    {},
    { cause: new Error(`${CORPORATE_PROXY} ${what}`) },
  );
}

function failure(what: string, error: Error): Refusal {
  if (error instanceof Refusal) return error;
  const code = codeOf(error);
  return neverArrived(`${what} (${code})`, code === 'ETIMEDOUT' ? 'upstream_timeout' : 'upstream_unreachable');
}
