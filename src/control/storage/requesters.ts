/** Decides who the requester is: the person for whom an agent acts in a turn, or with a key. */
import { emailAddress } from '../../config/environment.js';
import { one } from '../../db/database.js';
import type { Change } from './audited.js';

export const requestedBy = emailAddress
  .nullish()
  .describe("The e-mail address of the person for whom the agent acts. By default, the caller or the API key's maker.");

/**
 * An API key is trusted to name the requester in place of its maker. A person who names someone else is a requester
 * too, or they could approve their own request by giving another address.
 */
export async function requestersOf({ sql, actor }: Change, named: string | null | undefined): Promise<string[]> {
  if (named && actor.kind !== 'person') return [named];
  const { behind } = await one(sql.query<{ behind: string[] }>('select people_behind($1) as behind', [actor.id]));
  return [...new Set([...(named ? [named] : []), ...behind])];
}
