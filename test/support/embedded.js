import { cpSync, existsSync, mkdirSync, mkdtempSync, readFileSync, renameSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { setFlagsFromString } from 'node:v8';
import { openEmbedded } from '#src/db/embedded.js';
import { migrate } from '#src/db/migrate.js';
import { FUNCTIONS, MIGRATIONS, sqlIn } from '#src/db/schema-version.js';
import { digestOf } from '#src/engine/digest.js';
import { BRIEF_RUN } from './processes.js';

const ROOT = fileURLToPath(new URL('../../', import.meta.url));

setFlagsFromString(BRIEF_RUN.join(' '));

/** A first start takes seconds, so a migrated store is made once for each schema, and copied. */
export async function copyEmbeddedStore(dataDir) {
  const schema = [MIGRATIONS, FUNCTIONS].map(sqlIn);
  const { dependencies } = JSON.parse(readFileSync(join(ROOT, 'package.json'), 'utf8'));
  const cache = join(ROOT, 'node_modules/.cache/countersign');
  const template = join(cache, digestOf([schema, dependencies['@electric-sql/pglite']]));

  if (!existsSync(template)) {
    mkdirSync(cache, { recursive: true });
    const draft = mkdtempSync(join(cache, 'draft-'));
    const database = await openEmbedded(draft);
    await migrate(database);
    await database.close();
    // Another test file may have made it meanwhile.
    if (!existsSync(template)) renameSync(join(draft, 'store'), template);
    rmSync(draft, { recursive: true });
  }
  cpSync(template, join(dataDir, 'store'), { recursive: true });
}
