import { decodeJwt } from 'jose/jwt/decode';
import { LRUCache } from 'lru-cache';
import type { Manifest } from '../../engine/manifest/manifest.js';
import { Refusal } from '../../engine/refusal.js';
import { DAY_MS } from '../../engine/time.js';
import { type TradeIn, type TurnClaims, turnClaims } from '../../protocol/messages.js';
import type { ControlClient } from './client.js';

const RENEW_AFTER_MS = 10_000;
const STALE_AFTER_MS = 30_000;
const RETRY_AFTER_MS = 1000;
const KEEP_WHILE_AWAY_MS = DAY_MS;

export interface Turn {
  tradeIn: TradeIn;
  claims: TurnClaims;
  manifest: Manifest;
  /** Names the agent among all workspaces, for what each agent has a share of. */
  agent: string;
}

/** Its times are on the monotonic clock, so that setting the machine's clock back keeps no revoked key alive. */
interface Known {
  turn: Turn;
  askedAt: number;
  staleAt: number;
  /** The date at which the credential as presented expires. The proxy's own trade-ins do not move this. */
  expiryDate: number;
  expiresAt: number;
  failedAt: number;
}

export function turnEnded(): Refusal {
  return new Refusal('proxy_auth_required', 'Not sent: this turn has ended or its token has expired. Get a new token.');
}

/** What each credential stands for, as control last said. Turn tokens and agent keys are treated alike. */
export class Turns {
  readonly #control: ControlClient;
  readonly #known = new LRUCache<string, Known>({ max: 10_000 });
  readonly #asking = new Map<string, { startedAt: number; answer: Promise<Turn>; next?: Promise<Turn> }>();
  readonly #manifests: LRUCache<string, Manifest>;
  /** What control said before this moment may be out of date. */
  #expiredAt = -Infinity;

  constructor(control: ControlClient) {
    this.#control = control;
    this.#manifests = new LRUCache({
      max: 200,
      ignoreFetchAbort: true,
      fetchMethod: (root) => control.manifest(root),
    });
  }

  /** `address` is the client's. It stands in for the agent, in the queue for control, until the credential is known. */
  async current(credential: string, address?: string): Promise<Turn> {
    const known = this.#known.get(credential);
    const now = performance.now();
    if (!known || now - known.askedAt > KEEP_WHILE_AWAY_MS) return this.#ask(credential, address);
    if (Date.now() >= known.expiryDate) throw turnEnded();
    // The two clocks disagree, so only control can say.
    if (now >= known.expiresAt) return this.#ask(credential);

    const controlIsAway = now - known.failedAt < RENEW_AFTER_MS;
    if ((now < known.staleAt && known.askedAt > this.#expiredAt) || controlIsAway) {
      if ((controlIsAway || now - known.askedAt >= RENEW_AFTER_MS) && now - known.failedAt >= RETRY_AFTER_MS) {
        // Nobody waits for this answer. It leaves its mark on what is known, for the next request to find.
        this.#ask(credential).catch(() => undefined);
      }
      return known.turn;
    }
    return this.#ask(credential).catch((error: unknown) => {
      if (error instanceof Refusal && error.code === 'control_unavailable') return known.turn;
      throw error;
    });
  }

  /** From a trade-in that starts after this call. One already under way may predate the change we are asking about. */
  renewed(credential: string): Promise<Turn> {
    const asking = this.#asking.get(credential);
    if (!asking) return this.#ask(credential);
    const again = (): Promise<Turn> => this.#ask(credential);
    return (asking.next ??= asking.answer.then(again, again));
  }

  /** Has every credential traded in again before its next use. */
  expireAll(): void {
    this.#expiredAt = performance.now();
  }

  #ask(credential: string, address = ''): Promise<Turn> {
    const under = this.#asking.get(credential);
    if (under && under.startedAt <= this.#expiredAt) return this.renewed(credential);
    const asking = under ?? {
      startedAt: performance.now(),
      answer: this.#tradeIn(credential, address).finally(() => this.#asking.delete(credential)),
    };
    this.#asking.set(credential, asking);
    return asking.answer;
  }

  async #tradeIn(credential: string, address: string): Promise<Turn> {
    const askedAt = performance.now();
    try {
      const tradeIn = await this.#control.tradeIn(credential, this.#known.peek(credential)?.turn.agent ?? address);
      // Control has verified the credential, and this token comes straight from control.
      const claims = turnClaims.parse(decodeJwt(tradeIn.token));
      const manifest = await this.#manifests.forceFetch(claims.root);
      const turn = { tradeIn, claims, manifest, agent: `${manifest.workspace}/${manifest.agent_id}` };
      const expiryDate = tradeIn.rolls_in_ms === null ? turnClaims.parse(decodeJwt(credential)).exp * 1000 : Infinity;
      this.#known.set(credential, {
        turn,
        askedAt,
        staleAt: askedAt + Math.min(STALE_AFTER_MS, tradeIn.rolls_in_ms ?? Infinity),
        expiryDate,
        expiresAt: performance.now() + expiryDate - Date.now(),
        failedAt: -Infinity,
      });
      return turn;
    } catch (error) {
      const known = this.#known.peek(credential);
      if (known && error instanceof Refusal && error.code === 'control_unavailable') known.failedAt = performance.now();
      else this.#known.delete(credential);
      throw error;
    }
  }
}
