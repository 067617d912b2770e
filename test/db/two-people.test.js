import t from 'tap';
import { loadRouting } from '#src/control/storage/routing.js';
import { migrate, migrateTo } from '#src/db/migrate.js';
import { needsPostgres, startPostgres } from '../support/postgres.js';

await t.test('a route for high risk that was stored under schema 8 keeps its roles', needsPostgres(), async (t) => {
  const database = (await startPostgres()).connect(t);
  await database.transaction((sql) => migrateTo(sql, 8));
  await database.query(`insert into workspaces (name, high_risk_role_ids) values ('main', '{admin}'), ('other', '{}')`);
  await migrate(database);
  const [main, other] = [await loadRouting(database, 'main'), await loadRouting(database, 'other')];
  t.hasStrict(main.routes.high, { role_ids: ['admin'], approvers: 1, exclude_requester: false });
  t.strictSame([main.routes.low, other.routes.high], [other.routes.low, other.routes.low]);
});
