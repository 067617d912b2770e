/** Handles the `/countersign link` command, in which a Slack user enters the code that the console gave them. */
import { z } from 'zod';
import { digest } from '../../engine/digest.js';
import type { Context } from '../context.js';
import type { SlackUser } from './link-routes.js';

export const commandPayload = z.object({
  text: z.string(),
  team_id: z.string(),
  team_domain: z.string(),
  user_id: z.string(),
  user_name: z.string(),
});

/** Returns the reply, which only that user sees. The first user to enter a code keeps it. */
export async function runCommand(
  { database, publicUrl }: Context,
  workspaces: string[],
  { text, team_id, team_domain, user_id, user_name }: z.infer<typeof commandPayload>,
): Promise<string> {
  const page = `${publicUrl()}/account`;
  const code = /\blink\W+([0-9a-f]{24})\b/.exec(text.toLowerCase())?.[1];
  if (!code) return `To answer approvals in Slack, choose “Link Slack” at ${page} and send the command that it shows.`;

  const user: SlackUser = { team_id, user_id, team_name: team_domain, user_name };
  const [started] = await database.query<{ workspace: string; email: string }>(
    `update slack_link_codes set slack_user = $3 from people p
     where code_hash = $1 and workspace = any ($2) and expires_at > clock() and p.id = person_id
       and (slack_user is null or slack_user = $3) returning workspace, p.email`,
    [digest(code), workspaces, JSON.stringify(user)],
  );
  if (!started) return `That code is wrong, has expired or was entered by someone else. Get a new one at ${page}`;
  return `One step is left. Go back to Countersign, and confirm that you are ${started.email} in ${started.workspace}.`;
}
