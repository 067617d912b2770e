/** Reads what the operator allows in Slack from the database, so that every replica agrees during a rollout. */
import { one, type Sql } from '../../db/database.js';

/** SQL for whether the operator lets high risk be answered in Slack, in the workspace `$1`. */
export const ALLOWS_HIGH_RISK = `(select coalesce(operator->'workspaces'->$1::text ? 'slack_high_risk', false) from deployment)`;

export function slackSettings(sql: Sql, workspace: string): Promise<{ isOn: boolean; allowsHighRisk: boolean }> {
  return one(
    sql.query(
      `select coalesce(operator->'workspaces'->$1::text->'notifications' ? 'slack_app', false) as "isOn",
         ${ALLOWS_HIGH_RISK} as "allowsHighRisk" from deployment`,
      [workspace],
    ),
  );
}
