import { pino } from 'pino';
import { readEnvironment } from '#src/config/environment.js';
import { startService } from '#src/server/service.js';
import { signIn } from './api.js';
import { ADMIN, ADMIN_VARIABLES } from './deployment.js';
import { cardEvent, SAMPLE } from './rules.js';
import { CHARGE, PAY, REFUND, skillFiles } from './skills.js';
import { workspaceActions } from './workspace.js';

/** Text that a careless copy would change. */
const AWKWARD = 'tab\t line\n separator\u2028 "quoted" back\\slash \\N {a,b} é 🙂';

export const GRANTED = { path: '/charges/ch_1/refunds', body: { pence: 250 } };
export const DECLINED = { path: '/charges/ch_2/refunds', body: { pence: 900 } };

/** The skill's host has no port, so its gates and their policies stand whichever port an upstream gets. */
export const SKILLS = { payments: { hosts: ['localhost'], gates: { charge: CHARGE, refund: REFUND, pay: PAY } } };
export const workspacesFor = ({ host }) => ({ main: { agents: { billing: { skills: ['payments'], hosts: [host] } } } });

/** A role of `serve` in this process, on the embedded store unless `variables` name a server. */
export async function startInProcess(t, role, files, variables) {
  const service = await startService({
    role,
    file: files.file,
    environment: readEnvironment({ ...ADMIN_VARIABLES, ...variables }),
    log: pino({ enabled: false }),
  });
  let stopping;
  const stop = () => (stopping ??= service.stop());
  t.teardown(stop);
  return { ...service.urls, sql: service.store, stop };
}

/** `serve`, with the admin signed in to the workspace `main`. */
export async function serveMain(t, files, upstream, variables) {
  const service = await startInProcess(t, 'serve', files, variables);
  const admin = await signIn(service.control, ADMIN);
  return { ...service, ...workspaceActions({ name: 'main', admin, ...service, ca: files.ca(), upstream }) };
}

/**
 * Leaves something of every kind in a workspace. Its policy allows two charges a turn and five a day, and the key and
 * the turn that it gives have used one each. GRANTED has an unused grant, and DECLINED a standing decline.
 */
export async function liveIn(w) {
  const { admin } = w;
  await admin.post('/v1/roles', { id: 'reader', authorities: ['read'] });
  const { email, password } = await w.person('approver');
  await admin.post('/v1/people', { email: 'invited@example.com', name: 'Invited', role_ids: ['reader'] });
  const apiKey = await admin.post('/v1/keys', { name: 'Reports', authorities: ['read'] });
  await admin.post('/v1/skills', { files: skillFiles({ name: 'own', hosts: ['own.example'], prose: AWKWARD }) });
  await admin.post('/v1/agents', { id: 'own', skills: ['own'] });
  await admin.put('/v1/approval-bands', { currency: 'GBP', bands: { low: 7000 } });
  await admin.post('/v1/rule-bundles', SAMPLE);
  const decision = await admin.post('/v1/events', cardEvent({ vendor: 'Café "Zoë"', amount: 900_000, mcc: '4511' }));
  await admin.post(`/v1/decisions/${decision.id}/review`, { mark: 'fine', note: AWKWARD });

  const conditions = [{ field: 'account', op: 'in', value: ['a', 'nul\u0000', AWKWARD] }];
  await w.policy({ agent_id: 'billing', per_turn: 2, per_day: 5, conditions });
  await w.policy({ agent_id: 'billing', requires: 'pay' });
  const proposed = { selector: 'act', requires: 'archive', per_turn: 1, per_day: 1 };
  await admin.post('/v1/policy-proposals', { policy: proposed, why: AWKWARD });

  const [keyed, turn] = [await w.withKey(), await w.inTurn()];
  await keyed.post('/payments', '{"payee":"Acme","country":"US","invoice":12345678901234567890.10,"cents":1200}');
  await admin.post(`/v1/records/${(await w.records())[0].id}/dispute`, { reason: AWKWARD });
  await keyed.post('/charges', { account: AWKWARD, pence: 100 });
  await turn.post('/charges', { account: 'a', pence: 200 });
  await w.approve(await keyed.post(GRANTED.path, GRANTED.body));
  await w.decline(await keyed.post(DECLINED.path, DECLINED.body), { note: AWKWARD });
  await keyed.post('/charges/ch_3/refunds', { pence: 1 });
  return { agentKey: keyed.credential, token: turn.credential, apiKey: apiKey.key, person: { email, password } };
}

/** Every table's rows as text, in a fixed order, and where each sequence stands. */
export function contentsOf(database) {
  return database.transaction(async (sql) => {
    await sql.script("set local timezone = 'UTC'");
    const contents = {};
    for (const { relname, relkind } of await sql.query(`select relname, relkind::text from pg_class
      where relnamespace = 'public'::regnamespace and relkind in ('r', 'S') and relname <> 'schema_version'`)) {
      const row = relkind === 'S' ? 'row(last_value, is_called)' : 'row(whole.*)';
      const rows = await sql.query(`select ${row}::text as text from ${relname} whole`);
      contents[relname] = rows.map(({ text }) => text).toSorted();
    }
    return contents;
  });
}
