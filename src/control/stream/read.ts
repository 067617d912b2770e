/**
 * Reads a workspace's event stream: its sealed entries in order, and a checkpoint after the last entry of each seal.
 * Positions commit in order and have no gaps, so a reader that remembers one never skips an event.
 */
import { hash } from 'node:crypto';
import type { Sql } from '../../db/database.js';
import { claimsOf } from '../../db/seals/format.js';
import type { StreamEvent } from './event.js';
import { type Facts, NOBODY, SOURCES } from './sources.js';

export const MAX_ENTRIES = 500;

/**
 * These tables' keys are counters, which can repeat after a restore from a backup, so their events' ids include the
 * row's time. No other id does, because an approval's time is corrected when the clock steps back.
 */
const COUNTED = new Set<string | null>(['answers', 'audit_log']);

interface Seal {
  last: number;
  jws: string;
}

interface Entry {
  position: number;
  source: string;
  key: string;
}

export interface Batch {
  events: StreamEvent[];
  /** The position to read on from. */
  position: number;
}

/** Returns the seal that covers a position. */
export async function sealAt(sql: Sql, workspace: string, position: number): Promise<string | undefined> {
  const text = 'select jws from seals where workspace = $1 and last_position >= $2 order by last_position limit 1';
  return (await sql.query<{ jws: string }>(text, [workspace, position]))[0]?.jws;
}

/** Reads the events of up to `limit` entries that come after a position. */
export async function readEvents(sql: Sql, workspace: string, after: number, limit: number): Promise<Batch> {
  const seals = await sql.query<Seal>(
    `select last_position::float8 as last, jws from seals where workspace = $1 and last_position > $2
       and last_position <= coalesce((select min(last_position) from seals where workspace = $1 and last_position >= $3), $3)
     order by last_position`,
    [workspace, after, after + limit],
  );
  if (seals.length === 0) return { events: [], position: after };
  const end = Math.min(after + limit, seals.at(-1)!.last);
  const entries = await loadEntries(sql, workspace, after, end);

  const events: StreamEvent[] = [];
  let position = after;
  const add = (facts: Facts, ...identity: unknown[]): void => {
    const id = `evt_${hash('sha256', JSON.stringify([workspace, ...identity])).slice(0, 32)}`;
    events.push(Object.assign({ id, type: facts.type, at: facts.at, workspace, position }, facts));
  };
  for (const { last, jws } of seals) {
    const { number, sealed_at } = claimsOf(jws);
    const at = new Date(sealed_at);
    while (position < Math.min(last, end)) {
      const { source = null, key = null, facts } = entries.get(++position) ?? {};
      if (facts) add(facts, source, key, COUNTED.has(source) ? facts.at : null);
      else add({ type: 'entry.missing', at, ...NOBODY, source, key }, jws, position);
    }
    if (position === last) add({ type: 'checkpoint', at, ...NOBODY, number, entries: last, seal: jws }, jws);
  }
  return { events, position };
}

/** Returns entries by position. One has no `facts` if its row has been deleted, which only the database's owner can do. */
async function loadEntries(
  sql: Sql,
  workspace: string,
  after: number,
  end: number,
): Promise<Map<number, Entry & { facts: Facts | undefined }>> {
  const entries = await sql.query<Entry>(
    'select position::float8, source, key from seal_entries where workspace = $1 and position > $2 and position <= $3',
    [workspace, after, end],
  );
  const facts = new Map<string, Map<string, Facts>>();
  for (const [table, load] of Object.entries(SOURCES)) {
    const keys = entries.filter(({ source }) => source === table).map(({ key }) => key);
    if (keys.length > 0) facts.set(table, await load(sql, workspace, keys));
  }
  return new Map(
    entries.map(({ position, source, key }) => [
      position,
      { position, source, key, facts: facts.get(source)?.get(key) },
    ]),
  );
}
