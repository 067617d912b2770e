/** Lists the keys that a person created, which keep working after they leave because programs depend on them. */
import { z } from 'zod';
import type { Sql } from '../../db/database.js';

export const keyMadeView = z.object({
  kind: z.enum(['api_key', 'agent_key']),
  id: z.string(),
  name: z.string().nullable(),
  agent_id: z.string().nullable().describe('For an agent key.'),
  created_at: z.date(),
  href: z.string().describe('A DELETE here revokes it.'),
});
type KeyMade = z.infer<typeof keyMadeView>;

/** Returns the unrevoked keys, including agent keys that were created with one of the person's API keys. */
export function keysMadeBy(sql: Sql, workspace: string, personId: string): Promise<KeyMade[]> {
  return sql.query<KeyMade>(
    `with own as (select * from api_keys where workspace = $1 and made_by = $2)
     select 'api_key' as kind, id, name, null as agent_id, created_at, '/v1/keys/' || id as href
     from own where revoked_at is null
     union all
     select 'agent_key', id, name, agent_id, created_at, '/v1/agents/' || agent_id || '/keys/' || id
     from agent_keys where workspace = $1 and revoked_at is null and (made_by = $2 or made_by in (select id from own))
     order by created_at desc, id`,
    [workspace, personId],
  );
}
