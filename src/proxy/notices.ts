/** Keeps each credential's recent failures that clients report badly, so that `run` can show them to the user. */
import { LRUCache } from 'lru-cache';
import { digest } from '../engine/digest.js';
import type { Notice } from '../protocol/messages.js';

const MAX_NOTICES = 20;

export class Notices {
  readonly #byCredential = new LRUCache<string, Notice[]>({ max: 1000, ttl: 60_000 });

  add(credential: string, notice: Notice): void {
    const others = this.of(credential).filter(({ kind, host }) => kind !== notice.kind || host !== notice.host);
    this.#byCredential.set(digest(credential), [...others, notice].slice(-MAX_NOTICES));
  }

  of(credential: string): Notice[] {
    return this.#byCredential.get(digest(credential)) ?? [];
  }
}
