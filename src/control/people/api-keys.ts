/** Defines the routes that create, list and revoke API keys. */
import { z } from 'zod';
import { strict } from '../../config/value-schemas.js';
import { one } from '../../db/database.js';
import { digest } from '../../engine/digest.js';
import { newId, newSecret } from '../../engine/ids.js';
import { KEY_AUTHORITIES, READ_PEOPLE } from '../auth/authorities.js';
import { requireToHold } from '../auth/callers.js';
import { route, type Route } from '../http/route.js';
import { found } from '../responses/errors.js';
import { pageOf, pageView, paging } from '../responses/page.js';
import { personView } from '../responses/views.js';
import { audited } from '../storage/audited.js';
import { endTurnsOpenedBy } from '../turns/openers.js';
import { manage } from './role-changes.js';

const authorities = z
  .array(z.enum(KEY_AUTHORITIES, `a key can hold only ${KEY_AUTHORITIES.join(', ')}; the rest take a person`))
  .min(1, 'must have at least one permission');

export const keyView = z.object({
  id: z.string(),
  name: z.string(),
  authorities,
  created_at: z.date(),
  revoked_at: z.date().nullable(),
  made_by: personView.nullable(),
  maker_has_left: z.boolean(),
});
type Key = z.infer<typeof keyView>;

const COLUMNS = `id, name, authorities, created_at, revoked_at, person(workspace, made_by) as made_by,
  (workspace, made_by) in (select workspace, person_id from members where role_ids = '{}') is true as maker_has_left`;

export const apiKeyRoutes: Route[] = [
  route(
    {
      at: 'POST /v1/keys',
      summary: 'Make an API key. It is shown this once',
      needs: ['people:manage'],
      body: strict({ name: z.string().trim().min(1, 'must not be empty').max(200), authorities }),
      answer: keyView.extend({ key: z.string() }),
      status: 201,
    },
    ({ context, caller, body }) =>
      manage(context, caller, async ({ sql, workspace, audit }, manager) => {
        requireToHold(manager, body.authorities);
        const key = newSecret('csk');
        const row = await one(
          sql.query<Key>(
            `insert into api_keys (id, workspace, name, authorities, secret_hash, made_by) values ($1, $2, $3, $4, $5, $6)
             returning ${COLUMNS}`,
            [newId('key'), workspace, body.name, body.authorities, digest(key), manager.actor.id],
          ),
        );
        await audit('key.created', row.id, body);
        return { ...row, key };
      }),
  ),

  route(
    { at: 'GET /v1/keys', summary: 'List API keys', ...READ_PEOPLE, query: strict(paging), answer: pageView(keyView) },
    async ({ context, caller, query: { cursor, limit } }) => {
      const rows = await context.database.query<Key & { seq: string }>(
        `select seq, ${COLUMNS} from api_keys where workspace = $1 and seq < $2 order by seq desc limit $3`,
        [caller.workspace, cursor, limit + 1],
      );
      return pageOf(rows, limit, (key) => key);
    },
  ),

  route(
    { at: 'GET /v1/keys/{id}', summary: 'Read an API key', ...READ_PEOPLE, answer: keyView },
    async ({ context, caller, id }) => {
      const [row] = await context.database.query<Key>(
        `select ${COLUMNS} from api_keys where workspace = $1 and id = $2`,
        [caller.workspace, id],
      );
      return found(row, 'key');
    },
  ),

  route(
    {
      at: 'DELETE /v1/keys/{id}',
      summary: 'Revoke an API key, and end the turns and runs that it opened',
      needs: ['people:manage'],
      answer: keyView,
    },
    ({ context, caller, id }) =>
      audited(context, caller, async (changing) => {
        const { sql, workspace, audit } = changing;
        const [row] = await sql.query<Key>(
          `update api_keys set revoked_at = coalesce(revoked_at, clock()) where workspace = $1 and id = $2 returning ${COLUMNS}`,
          [workspace, id],
        );
        const key = found(row, 'key');
        await audit('key.revoked', id, { name: key.name });
        if (key.authorities.includes('turns:open')) await endTurnsOpenedBy(changing, id);
        return key;
      }),
  ),
];
