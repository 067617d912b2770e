import type { LookupAddress } from 'node:dns';
import type { LookupFunction, Socket } from 'node:net';
import { createSecureContext, rootCertificates, type SecureContext } from 'node:tls';
import { callbackify } from 'node:util';
import { LRUCache } from 'lru-cache';
import { type buildConnector, type Dispatcher, Pool } from 'undici';
import type { UpstreamProxy } from '../config/egress.js';
import { guards, type Origin, splitPattern, urlOf } from '../engine/hosts.js';
import { AddressGuard, type GuardOptions } from './address-guard.js';
import { CorporateProxy } from './corporate-proxy.js';
import { CONNECT_TIMEOUT_MS, dialTcp, secure, SOCKET_BUFFERS } from './sockets.js';

export interface Egress extends GuardOptions {
  upstreamCas: string[];
  upstreamProxy: UpstreamProxy | undefined;
  directHosts: string[];
  silenceMs: number;
}

/** An origin that the address guard has passed, and the ways to it. None of them asks DNS about it again. */
export interface Upstream {
  pool: Pick<Dispatcher, 'dispatch'> & { close(): Promise<void> };
  /** A connection of its own, with no TLS of ours on it. */
  dial(signal?: AbortSignal): Promise<Socket>;
  /** A connection of its own, with verified TLS for https. */
  connect(signal?: AbortSignal): Promise<Socket>;
  silenceMs: number;
}

export class Upstreams {
  readonly #egress: Egress;
  readonly #guard: AddressGuard;
  readonly #corporate: CorporateProxy | undefined;
  #trust: SecureContext | undefined;
  readonly #upstreams = new LRUCache<string, { upstream: Upstream; checked: { addresses: LookupAddress[] } }>({
    max: 1000,
    // Lets what is under way finish.
    dispose: ({ upstream }) => void upstream.pool.close().catch(() => undefined),
  });

  constructor(egress: Egress) {
    this.#egress = egress;
    this.#corporate = egress.upstreamProxy && new CorporateProxy(egress.upstreamProxy, this.#trusted);
    this.#guard = new AddressGuard(egress, (origin) => this.#proxyFor(origin) !== undefined);
  }

  /** Call this only for an allowed host: a look-up is itself a message to whoever runs the name. */
  check(origin: Origin): Promise<unknown> {
    return this.#guard.addressesOf(origin);
  }

  /** Use the result at once: a pool is closed when enough other origins have been used since. */
  async reach(origin: Origin): Promise<Upstream> {
    const addresses = await this.#guard.addressesOf(origin);
    const known = this.#upstreams.get(urlOf(origin));
    if (known) {
      known.checked.addresses = addresses;
      return known.upstream;
    }

    const checked = { addresses };
    const corporate = this.#proxyFor(origin);
    const upstream = corporate
      ? this.#through(corporate, origin)
      : this.#direct(origin, (_hostname, _options, callback) => process.nextTick(callback, null, checked.addresses));
    this.#upstreams.set(urlOf(origin), { upstream, checked });
    return upstream;
  }

  close(): void {
    this.#upstreams.clear();
  }

  #proxyFor(origin: Origin): CorporateProxy | undefined {
    return this.#egress.directHosts.some((host) => guards(splitPattern(host), origin)) ? undefined : this.#corporate;
  }

  #direct(origin: Origin, lookup: LookupFunction): Upstream {
    const pool = this.#pool(origin, {
      lookup,
      autoSelectFamily: true,
      ...(origin.scheme === 'https' && { secureContext: this.#trusted() }),
      // Stated, so that NODE_TLS_REJECT_UNAUTHORIZED in the environment cannot switch verification off.
      rejectUnauthorized: true,
      timeout: CONNECT_TIMEOUT_MS,
      ...SOCKET_BUFFERS,
    });
    return { ...this.#ways(origin, (signal) => dialTcp(origin, signal, lookup)), pool };
  }

  #through(corporate: CorporateProxy, origin: Origin): Upstream {
    const ways = this.#ways(origin, (signal) => corporate.tunnelTo(origin, signal));
    const isPlain = origin.scheme === 'http';
    const connect = callbackify(() => (isPlain ? corporate.connect() : ways.connect()));
    const pool = this.#pool(origin, (_options, done) =>
      connect((error, socket) => (error ? done(error, null) : done(null, socket))),
    );
    return { ...ways, pool: isPlain ? { dispatch: corporate.relay(origin, pool), close: () => pool.close() } : pool };
  }

  #ways(origin: Origin, dial: Upstream['dial']): Omit<Upstream, 'pool'> {
    const connect: Upstream['connect'] = async (signal) => secure(await dial(signal), origin, this.#trusted, signal);
    return { dial, connect, silenceMs: this.#egress.silenceMs };
  }

  #pool(origin: Origin, connect: buildConnector.BuildOptions | buildConnector.connector): Pool {
    return new Pool(urlOf(origin), {
      connect,
      allowH2: false,
      headersTimeout: this.#egress.silenceMs,
      bodyTimeout: 0,
      maxHeaderSize: 256 * 1024,
    });
  }

  readonly #trusted = (): SecureContext => {
    const { upstreamCas } = this.#egress;
    return (this.#trust ??= createSecureContext(
      upstreamCas.length > 0 ? { ca: [...rootCertificates, ...upstreamCas] } : {},
    ));
  };
}
