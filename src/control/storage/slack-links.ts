/** Ends the link between a person and their Slack user. */
import type { AuditDetails } from './audit-actions.js';
import type { Change } from './audited.js';

/** Also ends a link that the person has started and not confirmed. */
export async function endSlackLink(
  { sql, workspace, audit }: Change,
  personId: string,
  cause: AuditDetails['person.slack_unlinked']['cause'],
): Promise<void> {
  const [ended] = await sql.query<AuditDetails['person.slack_linked']>(
    `with started as (delete from slack_link_codes where workspace = $1 and person_id = $2)
     delete from slack_links where workspace = $1 and person_id = $2 returning team_id, user_id, user_name`,
    [workspace, personId],
  );
  if (ended) await audit('person.slack_unlinked', personId, { ...ended, cause });
}
