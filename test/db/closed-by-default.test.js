import t from 'tap';
import { migrate, migrateTo } from '#src/db/migrate.js';
import { needsPostgres, startPostgres } from '../support/postgres.js';

const HEADS = {
  open: '---\nname: open\nunlisted: allow\n---\n',
  'open-as-saved': '\uFEFF---\r\nname: x\r\nunlisted:  "Allow" # reviewed\r\n---\r\n',
  'open-in-one-line': '---\n{ name: x, unlisted: allow }\n---\n',
  silent: '---\nname: silent\n---\n',
  'in-a-comment': '---\nname: x\n# unlisted: allow\n---\n',
  'in-a-description': '---\ndescription: |\n  unlisted: allow\n---\n',
  'in-its-prose': '---\nname: x\n---\nunlisted: allow\n---\n',
};

await t.test('a skill stored under schema 8 stays open only if it said so', needsPostgres(), async (t) => {
  const database = (await startPostgres()).connect(t);
  await database.transaction((sql) => migrateTo(sql, 8));
  await database.query(`insert into workspaces (name) values ('main')`);
  for (const [id, head] of Object.entries(HEADS)) {
    const [content, files] = [{ id, prose: 'a\\b', version: 'v1' }, { 'SKILL.md': head }].map((each) =>
      JSON.stringify(each),
    );
    await database.query(
      `with stored as (insert into skill_versions (owner, skill_id, version, content, files, actor)
         values ('main', $1, 'v1', $2, $3, '{}'))
       insert into workspace_skills values ('main', $1, 'v1')`,
      [id, content, files],
    );
  }

  await migrate(database);
  const rows = await database.query(`select content, s.version from workspace_skills s
    join skill_versions v on (v.owner, v.skill_id, v.version) = (s.workspace, s.id, s.version)`);
  t.strictSame(
    Object.fromEntries(rows.map(({ content, version }) => [content.id, content.version === version && content])),
    Object.fromEntries(
      rows.map(({ content: { id }, version }) => [
        id,
        { ...(id.startsWith('open') && { unlisted: 'allow' }), id, prose: 'a\\b', version },
      ]),
    ),
  );
  t.equal(rows.length, Object.keys(HEADS).length);
});
