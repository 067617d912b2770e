/** Ways to spoil the product for one run, to show that the check can fail. None is a switch in the product. */
import { cpSync, readFileSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { folderWith } from '../support/folders.js';

const ROOT = fileURLToPath(new URL('../../', import.meta.url));
const ROW_LOCK = / for no key update( of \w+)?/g;

const moved = (what) => new Error(`test/faults/breaks.js no longer finds ${what}: bring it up to date`);

async function removeLocks(sql) {
  const functions = await sql.query(
    `select pg_get_functiondef(oid) as text from pg_proc where pronamespace = 'public'::regnamespace and prosrc ~ $1`,
    [ROW_LOCK.source],
  );
  if (!functions.some(({ text }) => /from policies[^;]* for no key update/.test(text)))
    throw moved("the ledger's lock on policies");
  for (const { text } of functions) await sql.script(text.replace(ROW_LOCK, ''));
}

const POOL_QUERIES = '...sqlOver(pool),';
const ANSWER_THEN_COMMIT = `query(...question) {
  if (!question[0].includes('ledger_spend')) return sqlOver(pool).query(...question);
  return new Promise((answer, fail) => this.transaction((sql) => sql.query(...question).then(answer)).catch(fail));
},`;

/** A copy of the build whose ledger answers before it commits. Only a fault at that commit can tell the difference. */
function sendEarly() {
  const copy = folderWith();
  for (const name of ['dist', 'package.json']) cpSync(join(ROOT, name), join(copy, name), { recursive: true });
  for (const name of ['node_modules', 'src']) symlinkSync(join(ROOT, name), join(copy, name));
  rmSync(join(copy, 'dist/packed'), { recursive: true, force: true });
  const file = join(copy, 'dist/db/postgres.js');
  const parts = readFileSync(file, 'utf8').split(POOL_QUERIES);
  if (parts.length !== 2) throw moved(`one "${POOL_QUERIES}" in dist/db/postgres.js`);
  writeFileSync(file, parts.join(POOL_QUERIES + ANSWER_THEN_COMMIT));
  return join(copy, 'dist/cli/main.js');
}

/** `shows` is the kind of violation that must follow, and `soonestBy` the fault that brings it out soonest. */
export const BREAKS = {
  'no-lock': { inDatabase: removeLocks, shows: 'over_cap', soonestBy: 'stall a spend before COMMIT' },
  'early-send': { controlBin: sendEarly, shows: 'unrecorded', soonestBy: 'cut a spend before COMMIT' },
};
