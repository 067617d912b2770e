/** Resolves a host, and keeps only the addresses that an agent may reach. */
import type { LookupAddress } from 'node:dns';
import { isIP } from 'node:net';
import { networkInterfaces } from 'node:os';
import { setTimeout } from 'node:timers/promises';
import { LRUCache } from 'lru-cache';
import { type AddressRules, isInternalName, isPublicAddress, judgeAddress } from '../../engine/network/addresses.js';
import { bare, guards, hostOf, type Origin, splitPattern, urlOf } from '../../engine/network/hosts.js';
import { Refusal } from '../../engine/refusal.js';
import { beginLookup, type Lookup, ResolverFailure } from './resolver.js';

const RESOLVED_TTL_MS = 10_000;
/**
 * How long to wait for DNS behind a corporate proxy. Some such networks never answer for outside names, and every
 * request would wait for DNS to time out.
 */
const PROXIED_DNS_WAIT_MS = 2000;
const UNRESOLVED_TTL_MS = 60_000;

export interface GuardOptions {
  /** CIDR ranges and host patterns. */
  allowPrivate: string[];
  own(origin: Origin): Promise<AddressRules['own']>;
}

export class AddressGuard {
  readonly #options: GuardOptions;
  readonly #isProxied: (origin: Origin) => boolean;
  /** By origin, for every agent. */
  readonly #resolved = new LRUCache<string, Promise<LookupAddress[]>>({ max: 1000, ttl: RESOLVED_TTL_MS });
  /**
   * Look-ups that are in progress or got no answer. They are keyed by agent and origin, since no other agent should
   * wait for them or rely on them.
   */
  readonly #unresolved = new LRUCache<string, Promise<LookupAddress[]>>({ max: 10_000, ttl: UNRESOLVED_TTL_MS });

  constructor(options: GuardOptions, isProxied: (origin: Origin) => boolean) {
    this.#options = options;
    this.#isProxied = isProxied;
  }

  /** Empty only for a name that is left to the corporate proxy to resolve. */
  addressesOf(origin: Origin, agent: string): Promise<LookupAddress[]> {
    const key = urlOf(origin);
    return this.#resolved.get(key) ?? this.#lookUp(origin, agent, key);
  }

  #lookUp(origin: Origin, agent: string, key: string): Promise<LookupAddress[]> {
    const own = `${agent} ${key}`;
    const begun = this.#unresolved.get(own);
    if (begun) return begun;
    const addresses = this.#isProxied(origin) ? this.#resolveBehindProxy(origin, agent) : this.#resolve(origin, agent);
    this.#unresolved.set(own, addresses);
    addresses.then(
      ({ length }) => length > 0 && this.#resolved.set(key, addresses) && this.#unresolved.delete(own),
      () => this.#unresolved.delete(own),
    );
    return addresses;
  }

  async #resolve(origin: Origin, agent: string): Promise<LookupAddress[]> {
    const { addresses } = await lookUp(origin, agent);
    return this.#allowedAmong(origin, await addresses.catch(unresolved(origin)));
  }

  /**
   * The corporate proxy resolves the name again and picks the address itself, so this can refuse only what local DNS
   * reveals.
   */
  async #resolveBehindProxy(origin: Origin, agent: string): Promise<LookupAddress[]> {
    // The time limit starts when the look-up does. If it included time in the queue, a backlog would let names through
    // unchecked.
    const { addresses } = await lookUp(origin, agent);
    const answered = addresses.catch((cause: Error) =>
      cause instanceof ResolverFailure ? unresolved(origin)(cause) : [],
    );
    const found = await Promise.race([answered, setTimeout(PROXIED_DNS_WAIT_MS, [], { ref: false })]);
    if (found.length === 0) {
      if (!isInternalName(origin.hostname) || this.#isNamed(origin)) return [];
      throw notAllowed(origin, "is an internal name, and the proxy's egress.allow_private does not list it");
    }
    const allowed = await this.#allowedAmong(origin, found);
    if (allowed.length === found.length || !allowed.some(({ address }) => isPublicAddress(address))) return allowed;
    throw notAllowed(origin, 'has a private address beside its public ones, and egress.upstream_proxy could take it');
  }

  async #allowedAmong(origin: Origin, found: LookupAddress[]): Promise<LookupAddress[]> {
    const rules = {
      allowPrivate: this.#options.allowPrivate.filter(isRange),
      isNamed: this.#isNamed(origin),
      own: await this.#options.own(origin),
      local: Object.values(networkInterfaces()).flatMap((each) => each?.map(({ address }) => address) ?? []),
    };
    const verdicts = found.map(({ address }) => judgeAddress(address, origin.port, rules));
    const allowed = found.filter((_, index) => verdicts[index] === 'allowed');
    if (allowed.length > 0) return allowed;
    if (verdicts.includes('own')) throw notAllowed(origin, 'is Countersign itself, which no agent may reach');
    throw notAllowed(
      origin,
      rules.isNamed
        ? 'has a link-local or reserved address, which egress.allow_private must list as an address'
        : "has a private address, and the proxy's egress.allow_private does not list it",
    );
  }

  #isNamed(origin: Origin): boolean {
    return this.#options.allowPrivate.some((place) => !isRange(place) && guards(splitPattern(place), origin));
  }
}

function lookUp(origin: Origin, agent: string): Lookup | Promise<Lookup> {
  const name = bare(origin.hostname);
  const family = isIP(name);
  if (family !== 0) return { addresses: Promise.resolve([{ address: name, family }]) };
  return beginLookup(name, agent).catch(unresolved(origin));
}

function unresolved(origin: Origin): (cause: NodeJS.ErrnoException) => never {
  return (cause) => {
    const message = `Not sent: ${hostOf(origin)} could not be resolved (${cause.code}).`;
    throw new Refusal('upstream_unreachable', message, {}, { cause });
  };
}

function isRange(place: string): boolean {
  return place.includes('/');
}

function notAllowed(origin: Origin, what: string): Refusal {
  return new Refusal('address_not_allowed', `Not sent: ${hostOf(origin)} ${what}.`);
}
