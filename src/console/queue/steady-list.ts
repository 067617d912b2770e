/** Keeps the queue's rows where they are while the server's list changes, so that nothing moves under a finger. */
import { useState } from 'react';
import { type ApiError, withQuery } from '../api/client.js';
import { useGet } from '../api/hooks.js';
import type { Item, Listing } from './words.js';

export interface SteadyList {
  /** The server's newest answer, which has the true counts. */
  latest: Listing | undefined;
  error: ApiError | null;
  /** The rows on show, as they were when they were taken. Undefined until they have loaded. */
  rows: Item[] | undefined;
  /** The cursor of the page after `rows`. */
  next: string | null;
  /** A word for each row that is no longer waiting, by id. */
  closed: Map<string, string>;
  /** A row as the server has it now. What the user can do with it changes as other people answer. */
  liveOf: (row: Item) => Item;
  /** The items that `refresh` would add, and how many of them are new. */
  unshown: Item[];
  arrived: number;
  /** Whether `refresh` would change anything. */
  isStale: boolean;
  refresh: () => void;
  /** Marks a row that the user has just answered. It keeps its place. */
  close: (id: string, word: string) => void;
  /** Takes away rows that the user has just answered together, and fills the page again. */
  remove: (ids: string[]) => void;
}

export function useSteadyList(path: string): SteadyList {
  const { data: latest, error } = useGet<Listing>(path, { live: true, fresh: true });
  const [taken, setTaken] = useState<Listing & { path: string; isBehind?: boolean }>();
  const [closed, setClosed] = useState(new Map<string, string>());
  const close = (ids: string[], word: string): void =>
    setClosed((before) => new Map([...before, ...ids.map((id) => [id, word] as const)]));

  const shown = taken?.path === path ? taken : undefined;
  const waiting = latest?.items.filter(({ id }) => !closed.has(id)) ?? [];
  const refresh = (): void => setTaken(latest && { ...latest, items: waiting, path });
  const hasCaughtUp = shown?.isBehind && waiting.length === latest?.items.length;
  if (latest && (!shown || hasCaughtUp || (shown.items.length === 0 && waiting.length > 0))) refresh();

  // A row that has left the server's page may only have been pushed onto the next one, so ask about it by id.
  const current = new Map(latest?.items.map((item) => [item.id, item]));
  const missing =
    (latest && shown?.items.map(({ id }) => id).filter((id) => !current.has(id) && !closed.has(id))) ?? [];
  const byId = missing.length > 0 ? withQuery('/v1/queue', { id: missing.join(), limit: missing.length }) : null;
  const elsewhere = useGet<Listing>(byId, { live: true, fresh: true }).data;
  for (const item of elsewhere?.items ?? []) current.set(item.id, item);
  const gone = elsewhere ? missing.filter((id) => !current.has(id)) : [];
  if (gone.length > 0) close(gone, 'Closed');

  const unshown = waiting.filter(({ id }) => !shown?.items.some((item) => item.id === id));
  const hasChanged = (item: Item): boolean =>
    closed.has(item.id) || JSON.stringify(current.get(item.id) ?? item) !== JSON.stringify(item);
  return {
    latest,
    error,
    rows: shown?.items,
    next: shown?.next ?? null,
    closed,
    liveOf: (row) => current.get(row.id) ?? row,
    unshown,
    arrived: unshown.filter(({ at }) => shown && at >= shown.as_of).length,
    isStale: unshown.length > 0 || Boolean(shown?.items.some(hasChanged)),
    refresh,
    close: (id, word) => close([id], word),
    remove(ids) {
      close(ids, 'Closed');
      setTaken(
        (before) => before && { ...before, isBehind: true, items: before.items.filter(({ id }) => !ids.includes(id)) },
      );
    },
  };
}
