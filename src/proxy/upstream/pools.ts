/**
 * Keeps a pool of upstream connections for each agent and origin, and dials only addresses that the guard has checked.
 */
import type { LookupAddress } from 'node:dns';
import type { Socket } from 'node:net';
import type { SecureContext } from 'node:tls';
import { LRUCache } from 'lru-cache';
import { isDirect, type Network } from '../../egress/network.js';
import { trustWith } from '../../egress/trust.js';
import { type Origin, urlOf } from '../../engine/network/hosts.js';
import { valuesOf } from '../../engine/request/head.js';
import { dialTcp, secure } from '../io/sockets.js';
import { AddressGuard, type GuardOptions } from './address-guard.js';
import { CorporateProxy } from './corporate-proxy.js';
import { OriginPool, type Pool } from './origin-pool.js';
import type { Outgoing } from '../io/outgoing.js';

export interface Egress extends GuardOptions, Network {
  silenceMs: number;
  /** Called for each HTTP/2 connection that is opened. */
  onHttp2(): void;
}

/** The ways to connect to an origin that the address guard has accepted. None of them resolves its name again. */
export interface Upstream {
  pool: Pool;
  /** Opens a connection outside the pool, without starting TLS. */
  dial(signal?: AbortSignal): Promise<Socket>;
  /** Opens a connection outside the pool, with verified TLS for https. */
  connect(signal?: AbortSignal): Promise<Socket>;
  silenceMs: number;
}

interface CachedUpstream {
  upstream: Upstream;
  checked: { addresses: LookupAddress[] };
}

/** These schemes authenticate the whole connection rather than one request. */
const CONNECTION_AUTH = /(^|,)\s*(NTLM|Negotiate|Kerberos|Nego2)\b/i;
/** Such a login takes several requests on one HTTP/1.1 connection, and is lost when that connection closes. */
const LOGGED_IN = { isHttp1Only: true, keepAliveMs: 60_000 };
/** Many servers close an idle connection after five seconds, and a request that meets that close is lost. */
const SHARED = { isHttp1Only: false, keepAliveMs: 4000 };

/** Lets the requests in progress finish. */
function close({ upstream }: CachedUpstream): void {
  upstream.pool.close();
}

export class UpstreamPools {
  readonly #egress: Egress;
  readonly #guard: AddressGuard;
  readonly #corporate: CorporateProxy | undefined;
  #trust: SecureContext | undefined;
  /** By agent and origin. A server may remember who used a connection, so no two agents share one. */
  readonly #upstreams = new LRUCache<string, CachedUpstream>({ max: 1000, dispose: close });
  /**
   * Pools that have logged in, by client connection and then by agent and origin. Any request on one acts as the
   * logged-in user, so only that client connection may use it.
   */
  readonly #loggedIn = new WeakMap<Socket, LRUCache<string, CachedUpstream>>();

  constructor(egress: Egress) {
    this.#egress = egress;
    this.#corporate = egress.upstreamProxy && new CorporateProxy(egress.upstreamProxy, this.#trusted);
    this.#guard = new AddressGuard(egress, (origin) => this.#proxyFor(origin) !== undefined);
  }

  /**
   * Runs the address guard. Call this only for an allowed host, because a DNS query can carry data to whoever runs the
   * domain.
   */
  check(origin: Origin, agent: string): Promise<unknown> {
    return this.#guard.addressesOf(origin, agent);
  }

  /** Use the result at once, because the cache closes a pool when enough other origins have been used after it. */
  async reach({ head, certificate }: Outgoing, agent: string, client: Socket): Promise<Upstream> {
    const { origin, headers } = head;
    const addresses = await this.#guard.addressesOf(origin, agent);
    // A client certificate logs a whole connection in, so a request without it needs another connection.
    const key = `${agent} ${urlOf(origin)} ${certificate?.fingerprint ?? ''}`;
    const logsIn = valuesOf(headers, 'authorization').some((value) => CONNECTION_AUTH.test(value));
    const isPinned = logsIn || (this.#loggedIn.get(client)?.has(key) ?? false);
    const upstreams = isPinned ? this.#pinnedTo(client) : this.#upstreams;
    const cached = upstreams.get(key);
    if (cached) {
      cached.checked.addresses = addresses;
      return cached.upstream;
    }

    const checked = { addresses };
    const corporate = this.#proxyFor(origin);
    const tls = certificate ? () => certificate.context : this.#trusted;
    const dial: Upstream['dial'] = (signal) =>
      corporate ? corporate.tunnelTo(origin, signal) : dialTcp(origin, signal, checked.addresses);
    const options = {
      ...(isPinned ? LOGGED_IN : SHARED),
      scheme: origin.scheme,
      onHttp2: () => this.#egress.onHttp2(),
    };
    const pool = new OriginPool({
      ...options,
      connect: async (protocols) => secure(await dial(), origin, tls, undefined, protocols),
    });
    const upstream: Upstream = {
      pool: corporate && origin.scheme === 'http' ? corporate.relay(origin, options, pool) : pool,
      dial,
      connect: async (signal) => secure(await dial(signal), origin, tls, signal),
      silenceMs: this.#egress.silenceMs,
    };
    upstreams.set(key, { upstream, checked });
    return upstream;
  }

  #pinnedTo(client: Socket): LRUCache<string, CachedUpstream> {
    const cached = this.#loggedIn.get(client);
    if (cached) return cached;
    const pinned = new LRUCache<string, CachedUpstream>({ max: 8, dispose: close });
    this.#loggedIn.set(client, pinned);
    client.once('close', () => pinned.clear());
    return pinned;
  }

  close(): void {
    this.#upstreams.clear();
  }

  #proxyFor(origin: Origin): CorporateProxy | undefined {
    return isDirect(this.#egress, origin) ? undefined : this.#corporate;
  }

  readonly #trusted = (): SecureContext => (this.#trust ??= trustWith(this.#egress.upstreamCas));
}
