import { fileURLToPath } from 'node:url';

/** One folder a release, each written by `npm run fixture:store` and never changed afterwards. */
export const STORES = fileURLToPath(new URL('../fixtures/stores/', import.meta.url));

/** Fields that are stored, and so no later version may change. What is worked out when it is read may improve. */
const LISTS = {
  '/v1/records': ['id', 'at', 'via', 'policy_id', 'turn_id', 'path', 'bound', 'outcome'],
  '/v1/approvals': ['id', 'status', 'path', 'bound', 'note'],
  '/v1/approval-policies': ['id', 'version', 'mode', 'conditions', 'per_day'],
  '/v1/policy-proposals': ['id', 'why'],
  '/v1/decisions': ['id', 'event_id', 'verdict', 'rules_version'],
  '/v1/rule-bundles': ['version'],
  '/v1/people': ['id', 'email', 'role_ids'],
  '/v1/keys': ['id', 'authorities'],
  '/v1/agents': ['id', 'skills'],
  '/v1/turns': ['id', 'opened_at'],
};

/** What the API lists for a workspace. */
export async function listedBy(api) {
  const listed = {};
  for (const [path, fields] of Object.entries(LISTS)) {
    listed[path] = (await api.list(path)).map((item) =>
      Object.fromEntries(fields.map((name) => [name, item[name] ?? null])),
    );
  }
  return listed;
}
