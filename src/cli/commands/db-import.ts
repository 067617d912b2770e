/** The `db import` command: loads an export into the database. */
import { createReadStream } from 'node:fs';
import { LATEST_VERSION } from '../../db/schema-version.js';
import { openExport } from '../../db/transfer/format.js';
import { importStore } from '../../db/transfer/import.js';
import { withStore } from '../command-store.js';
import { showProgress, sizeOf } from '../progress.js';

export async function dbImport(path: string, config: string | undefined): Promise<void> {
  // Open the export before the store, so that an invalid file does not leave a new store behind.
  const file = await (path === '-' ? openExport(process.stdin, 'The input') : openExport(createReadStream(path), path));
  const { exported_at, schema_version } = file.header;

  await withStore({ command: 'import', config, mayCreate: true }, async ({ database, isEmbedded }) => {
    const { leftOut } = await importStore(database, file, showProgress('Importing'));
    const tables = file.header.tables.filter(({ name }) => !leftOut.includes(name));
    const target = isEmbedded ? 'the embedded store' : 'PostgreSQL';
    console.log(`Imported ${sizeOf({ ...file.header, tables })} into ${target}, as they stood at ${exported_at}.`);
    if (schema_version < LATEST_VERSION)
      console.log(`Migrated from schema version ${schema_version} to ${LATEST_VERSION}.`);
    if (leftOut.length > 0) console.log(`Left out, as no part of Countersign's schema: ${leftOut.join(', ')}.`);
  });
}
