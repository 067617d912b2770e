/**
 * Defines the routes by which a person links their Slack user.
 *
 * The console gives a code, the person enters it in Slack, and the console then asks them to confirm who did. No step
 * starts in Slack, so nobody can send an admin something that would link the sender to the admin's account. The last
 * step means that a code which leaks links nobody.
 */
import { randomBytes } from 'node:crypto';
import { z } from 'zod';
import { strict } from '../../config/value-schemas.js';
import { one, type Sql } from '../../db/database.js';
import { digest } from '../../engine/digest.js';
import type { Caller } from '../auth/callers.js';
import { route, type Route } from '../http/route.js';
import { ApiError } from '../responses/errors.js';
import { audited, type Change } from '../storage/audited.js';
import { endSlackLink } from '../storage/slack-links.js';
import { slackSettings } from './settings.js';

const slackUserView = z.object({
  team_id: z.string(),
  user_id: z.string(),
  team_name: z.string(),
  user_name: z.string(),
});
export type SlackUser = z.infer<typeof slackUserView>;

export const slackLinkView = z.object({
  available: z.boolean().describe('Whether the workspace has a Slack app.'),
  linked: slackUserView.extend({ linked_at: z.date() }).nullable(),
  pending: z
    .object({ expires_at: z.date(), entered_by: slackUserView.nullable() })
    .nullable()
    .describe('A code that has not expired, and the Slack user who has entered it.'),
});
type Link = z.infer<typeof slackLinkView>;

export const slackCodeView = z.object({
  command: z.string().describe('What to send in Slack. It is shown only once.'),
  expires_at: z.date(),
});

function personIn({ actor }: Caller): string {
  if (actor.kind === 'person') return actor.id;
  throw new ApiError('forbidden', 'Only a person who is signed in has a Slack user. An API key has none.');
}

/** A link would outlast a command line's session, so whoever stole that session could go on answering. */
function requireConsole({ isCommandLine }: Caller): void {
  if (isCommandLine)
    throw new ApiError('forbidden', 'A session at the command line cannot link Slack. Use the console.');
}

async function readLink(sql: Sql, workspace: string, personId: string): Promise<Link> {
  const [linked = null] = await sql.query<Link['linked']>(
    'select team_id, user_id, team_name, user_name, linked_at from slack_links where workspace = $1 and person_id = $2',
    [workspace, personId],
  );
  const [pending = null] = await sql.query<Link['pending']>(
    `select expires_at, slack_user as entered_by from slack_link_codes
     where workspace = $1 and person_id = $2 and expires_at > clock()`,
    [workspace, personId],
  );
  return { available: (await slackSettings(sql, workspace)).isOn, linked, pending };
}

/** It replaces the person's earlier link, and the Slack user's, because its owner has just proved control of both. */
async function link(changing: Change, personId: string, user: SlackUser): Promise<void> {
  const { sql, workspace, audit } = changing;
  const { team_id, user_id, team_name, user_name } = user;
  const holders = await sql.query<{ id: string }>(
    'select person_id as id from slack_links where (workspace, team_id, user_id) = ($1, $2, $3)',
    [workspace, team_id, user_id],
  );
  for (const { id } of [...holders, { id: personId }]) await endSlackLink(changing, id, 'replaced');
  await sql.query(
    `insert into slack_links (workspace, person_id, team_id, user_id, team_name, user_name)
     values ($1, $2, $3, $4, $5, $6)`,
    [workspace, personId, team_id, user_id, team_name, user_name],
  );
  await audit('person.slack_linked', personId, { team_id, user_id, user_name });
}

export const slackLinkRoutes: Route[] = [
  route(
    { at: 'GET /v1/slack-link', summary: "Read one's own link to a Slack user", needs: [], answer: slackLinkView },
    ({ context, caller }) => readLink(context.database, caller.workspace, personIn(caller)),
  ),

  route(
    {
      at: 'POST /v1/slack-link/code',
      summary: 'Start to link a Slack user, with a code to enter in Slack within ten minutes',
      needs: ['approvals:answer'],
      body: strict({}),
      answer: slackCodeView,
      status: 201,
    },
    async ({ context: { database }, caller }) => {
      requireConsole(caller);
      if (!(await slackSettings(database, caller.workspace)).isOn) {
        throw new ApiError('conflict', 'This workspace has no Slack app. The operator sets one up under slack_app.');
      }
      // Hexadecimal, because Slack's editor reads underscores as formatting.
      const code = randomBytes(12).toString('hex');
      const { expires_at } = await one(
        database.query<{ expires_at: Date }>(
          `insert into slack_link_codes values ($1, $2, $3, clock() + interval '10 minutes')
           on conflict (workspace, person_id) do update
           set code_hash = excluded.code_hash, expires_at = excluded.expires_at, slack_user = null returning expires_at`,
          [caller.workspace, caller.actor.id, digest(code)],
        ),
      );
      return { command: `/countersign link ${code}`, expires_at };
    },
  ),

  route(
    {
      at: 'PUT /v1/slack-link',
      summary: 'Confirm that the Slack user who entered the code is oneself',
      needs: ['approvals:answer'],
      body: strict({ team_id: z.string(), user_id: z.string() }),
      answer: slackLinkView,
    },
    ({ context, caller, body }) =>
      audited(context, caller, async (changing) => {
        requireConsole(caller);
        const { sql, workspace, actor } = changing;
        const user = (await readLink(sql, workspace, actor.id)).pending?.entered_by;
        if (user?.team_id !== body.team_id || user.user_id !== body.user_id) {
          throw new ApiError('conflict', 'That Slack user has not entered your code, or it has expired. Start again.');
        }
        await link(changing, actor.id, user);
        return readLink(sql, workspace, actor.id);
      }),
  ),

  route(
    {
      at: 'DELETE /v1/slack-link',
      summary: "Unlink one's own Slack user, and cancel any code",
      needs: [],
      answer: slackLinkView,
    },
    ({ context, caller }) => {
      const id = personIn(caller);
      return audited(context, caller, async (changing) => {
        await endSlackLink(changing, id, 'asked');
        return readLink(changing.sql, caller.workspace, id);
      });
    },
  ),
];
