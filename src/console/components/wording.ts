/** Functions that format names and counts for display. */
import type { Money } from '../api/wire.js';

interface Act {
  requires: string;
  money?: Money | null;
  /** Null for a gate on a whole host. */
  skill_id?: string | null;
}

/** Describes an act, such as `payout of €120.00`. It uses only text from the skill's author and the API. */
export function actOf({ requires, money, skill_id }: Act): string {
  if (skill_id === null) return requires === 'write' ? 'writing to a host that no skill names' : 'access to a new host';
  if (requires === 'unlisted') return 'an unlisted write';
  return inWords(requires) + (money ? ` of ${money.display}` : '');
}

export function capitalised(text: string): string {
  return text.charAt(0).toUpperCase() + text.slice(1);
}

export function inWords(name: string): string {
  return name.replaceAll(/[-_]/g, ' ');
}

/** "another person", or "2 more people". */
export function morePeople(count: number): string {
  return count > 1 ? `${count} more people` : 'another person';
}

export function counted(count: number, noun: string): string {
  return `${count} ${noun}${count === 1 ? '' : 's'}`;
}
