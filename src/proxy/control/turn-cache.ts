/** Caches what each credential may do, so that an ungated request needs no call to control. */
import { decodeJwt } from 'jose/jwt/decode';
import { LRUCache } from 'lru-cache';
import type { Manifest } from '../../engine/manifest/manifest.js';
import { Refusal } from '../../engine/refusal.js';
import { DAY_MS } from '../../engine/time.js';
import { agentKeyOf, type RefreshedTurn, type TurnClaims, turnClaims } from '../../protocol/messages.js';
import { type ControlClient, isControlAway } from './client.js';

const RENEW_AFTER_MS = 10_000;
const STALE_AFTER_MS = 30_000;
const RETRY_AFTER_MS = 1000;
const KEEP_WHILE_AWAY_MS = DAY_MS;

type Source = Pick<ControlClient, 'refresh' | 'manifest'>;

export interface Turn {
  issued: RefreshedTurn;
  claims: TurnClaims;
  manifest: Manifest;
  /** Identifies the agent across workspaces. It is the key for each per-agent limit and queue. */
  agent: string;
  /** When control was asked for it, on the monotonic clock. */
  askedAt: number;
}

/** Times are on the monotonic clock, so that setting the machine's clock back cannot keep a revoked key working. */
interface CacheEntry {
  turn: Turn;
  staleAt: number;
  /** The date at which the credential as presented expires. The proxy's own refreshes do not move this. */
  expiryDate: number;
  expiresAt: number;
  failedAt: number;
}

export function turnEnded(): Refusal {
  return new Refusal('proxy_auth_required', 'Not sent: this turn has ended or its token has expired. Get a new token.');
}

/** Maps each credential to the turn that control last gave for it. Turn tokens and agent keys are treated alike. */
export class TurnCache {
  readonly #control: Source;
  readonly #cached = new LRUCache<string, CacheEntry>({ max: 10_000 });
  readonly #inFlight = new Map<string, { startedAt: number; answer: Promise<Turn>; next?: Promise<Turn> }>();
  readonly #manifests: LRUCache<string, Manifest>;
  /** An entry fetched before these times is out of date. They are for all agents, for one agent, and the latest of either. */
  #allExpiredAt = -Infinity;
  readonly #agentExpiredAt = new Map<string, number>();
  #lastExpiredAt = -Infinity;
  #suspended = { agents: new Set<string>(), heardAt: -Infinity };
  #lastUsedAt = -Infinity;
  #onUsed: (() => void) | undefined;

  constructor(control: Source) {
    this.#control = control;
    this.#manifests = new LRUCache({
      max: 200,
      ignoreFetchAbort: true,
      fetchMethod: (root) => control.manifest(root),
    });
  }

  /** Until the credential is known, the client's `address` takes the agent's place in the queue of calls to control. */
  async current(credential: string, address?: string): Promise<Turn> {
    const cached = this.#cached.get(credential);
    const now = performance.now();
    if (!cached || now - cached.turn.askedAt > KEEP_WHILE_AWAY_MS) return this.#ask(credential, address);
    if (Date.now() >= cached.expiryDate) throw turnEnded();
    // The two clocks disagree, so only control can say.
    if (now >= cached.expiresAt) return this.#ask(credential);

    const expiredAt = this.#agentExpiredAt.get(cached.turn.agent) ?? this.#allExpiredAt;
    // News of a change shows that control is back.
    const controlIsAway = now - cached.failedAt < RENEW_AFTER_MS && cached.failedAt > expiredAt;
    if ((now < cached.staleAt && cached.turn.askedAt > expiredAt) || controlIsAway) {
      if ((controlIsAway || now - cached.turn.askedAt >= RENEW_AFTER_MS) && now - cached.failedAt >= RETRY_AFTER_MS) {
        // Refreshes in the background. The result goes into the cache, for the next request.
        this.#ask(credential).catch(() => undefined);
      }
      return cached.turn;
    }
    return this.#ask(credential).catch((error: unknown) => {
      if (isControlAway(error)) return cached.turn;
      throw error;
    });
  }

  /** Gives the result of a refresh that starts after this call. One already under way could have missed a change. */
  renewed(credential: string): Promise<Turn> {
    const inFlight = this.#inFlight.get(credential);
    if (!inFlight) return this.#ask(credential);
    const again = (): Promise<Turn> => this.#ask(credential);
    return (inFlight.next ??= inFlight.answer.then(again, again));
  }

  /** Makes every credential refresh before its next use. */
  expireAll(): void {
    this.#allExpiredAt = this.#lastExpiredAt = performance.now();
    this.#agentExpiredAt.clear();
  }

  /** The same, for the credentials of some agents. */
  expire(agents: string[]): void {
    for (const agent of agents) this.#agentExpiredAt.set(agent, (this.#lastExpiredAt = performance.now()));
  }

  /** Takes control's list of every agent that is suspended now. */
  noteSuspended(agents: string[]): void {
    this.#suspended = { agents: new Set(agents), heardAt: performance.now() };
  }

  /**
   * A turn from before control's last list cannot know of a suspension in it. Such a turn is still used if its refresh
   * was already under way, or if control has gone away since.
   */
  isSuspended({ manifest, agent, askedAt }: Turn): boolean {
    return manifest.suspended ?? (askedAt <= this.#suspended.heardAt && this.#suspended.agents.has(agent));
  }

  /**
   * Resolves once the cache may hold something that it would use without control's answer, as it does in an outage. For
   * one caller at a time.
   */
  async whenInUse(): Promise<void> {
    if (performance.now() - this.#lastUsedAt < KEEP_WHILE_AWAY_MS) return;
    await new Promise<void>((resolve) => (this.#onUsed = resolve));
  }

  #ask(credential: string, address = ''): Promise<Turn> {
    const under = this.#inFlight.get(credential);
    if (under && under.startedAt <= this.#lastExpiredAt) return this.renewed(credential);
    const inFlight = under ?? {
      startedAt: performance.now(),
      answer: this.#refresh(credential, address).finally(() => this.#inFlight.delete(credential)),
    };
    this.#inFlight.set(credential, inFlight);
    return inFlight.answer;
  }

  async #refresh(credential: string, address: string): Promise<Turn> {
    const askedAt = performance.now();
    try {
      const issued = await this.#control.refresh(credential, this.#cached.peek(credential)?.turn.agent ?? address);
      // Control has verified the credential, and this token comes straight from control.
      const claims = turnClaims.parse(decodeJwt(issued.token));
      const manifest = await this.#manifests.forceFetch(claims.root);
      const turn = { issued, claims, manifest, agent: agentKeyOf(manifest), askedAt };
      const expiryDate = issued.rolls_in_ms === null ? turnClaims.parse(decodeJwt(credential)).exp * 1000 : Infinity;
      this.#cached.set(credential, {
        turn,
        staleAt: askedAt + Math.min(STALE_AFTER_MS, issued.rolls_in_ms ?? Infinity),
        expiryDate,
        expiresAt: performance.now() + expiryDate - Date.now(),
        failedAt: -Infinity,
      });
      this.#noteUse();
      return turn;
    } catch (error) {
      const cached = this.#cached.peek(credential);
      if (cached && isControlAway(error)) {
        cached.failedAt = performance.now();
        // The old entry now serves without a refresh for a while, so a change must be able to expire it.
        this.#noteUse();
      } else {
        this.#cached.delete(credential);
      }
      throw error;
    }
  }

  #noteUse(): void {
    this.#lastUsedAt = performance.now();
    this.#onUsed?.();
  }
}
