import type { LookupAddress } from 'node:dns';
import { lookup } from 'node:dns/promises';
import type { LookupFunction } from 'node:net';
import { networkInterfaces } from 'node:os';
import { createSecureContext, rootCertificates, type SecureContext } from 'node:tls';
import { LRUCache } from 'lru-cache';
import { Pool } from 'undici';
import { type AddressRules, judgeAddress } from '../engine/addresses.js';
import { bare, hostOf, type Origin, urlOf } from '../engine/hosts.js';
import { Refusal } from '../engine/refusal.js';

const RESOLVE_AGAIN_MS = 10_000;
export const CONNECT_TIMEOUT_MS = 10_000;

export interface Egress {
  allowPrivate: string[];
  upstreamCas: string[];
  silenceMs: number;
  own(origin: Origin): Promise<AddressRules['own']>;
}

/** An origin whose addresses have been checked. */
export interface Upstream {
  pool: Pool;
  /** For any other way of connecting. Its `lookup` gives the checked addresses and never asks DNS again. */
  dial: { lookup: LookupFunction; autoSelectFamily: true; secureContext?: SecureContext };
  silenceMs: number;
}

export class Upstreams {
  readonly #egress: Egress;
  #trust: SecureContext | undefined;
  readonly #resolved = new LRUCache<string, Promise<LookupAddress[]>>({ max: 1000, ttl: RESOLVE_AGAIN_MS });
  readonly #upstreams = new LRUCache<string, Upstream & { addresses: LookupAddress[] }>({
    max: 1000,
    // Lets what is under way finish.
    dispose: ({ pool }) => void pool.close().catch(() => undefined),
  });

  constructor(egress: Egress) {
    this.#egress = egress;
  }

  /** Call this only for an allowed host: a look-up is itself a message to whoever runs the name. */
  async check(origin: Origin): Promise<void> {
    await this.#addressesOf(origin);
  }

  /** Use the result at once: a pool is closed when enough other origins have been used since. */
  async reach(origin: Origin): Promise<Upstream> {
    const addresses = await this.#addressesOf(origin);
    const known = this.#upstreams.get(urlOf(origin));
    if (known) return Object.assign(known, { addresses });

    const dial: Upstream['dial'] = {
      lookup: (_hostname, _options, callback) => process.nextTick(callback, null, upstream.addresses),
      autoSelectFamily: true,
      ...(origin.scheme === 'https' && { secureContext: this.#trusted() }),
    };
    const { silenceMs } = this.#egress;
    const pool = new Pool(urlOf(origin), {
      // Stated, so that NODE_TLS_REJECT_UNAUTHORIZED in the environment cannot switch verification off.
      connect: { ...dial, rejectUnauthorized: true, timeout: CONNECT_TIMEOUT_MS },
      allowH2: false,
      headersTimeout: silenceMs,
      bodyTimeout: 0,
      maxHeaderSize: 256 * 1024,
    });
    const upstream = { pool, dial, silenceMs, addresses };
    this.#upstreams.set(urlOf(origin), upstream);
    return upstream;
  }

  close(): void {
    this.#upstreams.clear();
  }

  #trusted(): SecureContext {
    const { upstreamCas } = this.#egress;
    return (this.#trust ??= createSecureContext(
      upstreamCas.length > 0 ? { ca: [...rootCertificates, ...upstreamCas] } : {},
    ));
  }

  #addressesOf(origin: Origin): Promise<LookupAddress[]> {
    const key = urlOf(origin);
    let addresses = this.#resolved.get(key);
    if (!addresses) {
      addresses = this.#resolve(origin);
      addresses.catch(() => this.#resolved.delete(key));
      this.#resolved.set(key, addresses);
    }
    return addresses;
  }

  async #resolve(origin: Origin): Promise<LookupAddress[]> {
    const host = hostOf(origin);
    const found = await lookup(bare(origin.hostname), { all: true }).catch((cause: NodeJS.ErrnoException) => {
      throw new Refusal(
        'upstream_unreachable',
        `Not sent: ${host} could not be resolved (${cause.code}).`,
        {},
        { cause },
      );
    });
    const rules = {
      allowPrivate: this.#egress.allowPrivate,
      own: await this.#egress.own(origin),
      local: Object.values(networkInterfaces()).flatMap((each) => each?.map(({ address }) => address) ?? []),
    };
    const verdicts = found.map(({ address }) => judgeAddress(address, origin.port, rules));
    const allowed = found.filter((_, index) => verdicts[index] === 'allowed');
    if (allowed.length > 0) return allowed;
    const what = verdicts.includes('own')
      ? 'is Countersign itself, which no agent may reach'
      : 'has a private address, and egress.allow_private does not list it';
    throw new Refusal('address_not_allowed', `Not sent: ${host} ${what}.`);
  }
}
