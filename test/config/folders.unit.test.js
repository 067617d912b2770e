import fs, { symlinkSync } from 'node:fs';
import { syncBuiltinESMExports } from 'node:module';
import { join } from 'node:path';
import t from 'tap';
import { folderFault } from '#src/config/folders.js';
import { loadConfiguration } from '#src/config/load-all.js';
import { folderWith } from '../support/folders.js';

function load(text, files = {}) {
  const folder = folderWith({ 'countersign.yaml': `# A comment\n${text}\n`, plain: '', ...files });
  symlinkSync('gone', join(folder, 'dangling'));
  symlinkSync('loop', join(folder, 'loop'));
  return loadConfiguration(join(folder, 'countersign.yaml'));
}

await t.test('a path that cannot be a folder is a fault, at its line', async (t) => {
  for (const key of ['data_dir', 'trust_dir', 'secrets_dir']) {
    for (const [path, cause] of [
      ['plain', 'plain is a file'],
      ['plain/below/further', 'plain is a file'],
      ['dangling', 'leads nowhere'],
      ['dangling/below', 'leads nowhere'],
      ['loop', 'ELOOP'],
      ['"a\\0b"', 'zero byte'],
    ]) {
      t.throws(() => load(`${key}: ${path}`), new RegExp(`countersign.yaml:2: ${key}: .*${cause}`));
    }
  }
  t.throws(() => load('skills_dir: plain'), /:2: skills_dir: .*plain is a file/);
});

await t.test('the default folders are checked too, and one that does not exist yet is no fault', async (t) => {
  t.throws(() => load('{}', { '.countersign': '' }), /data_dir: .* is a file/);
  t.throws(() => load('{}', { skills: '' }), /skills_dir: .* is a file/);
  t.match(load('data_dir: not/yet').settings.data_dir, /not\/yet$/);
});

await t.test('a folder that another replica makes during the check is accepted', async (t) => {
  const path = join(folderWith(), 'data');
  const { statSync } = fs;
  fs.statSync = (asked) => {
    try {
      return statSync(asked);
    } finally {
      fs.mkdirSync(path, { recursive: true });
    }
  };
  syncBuiltinESMExports();
  t.teardown(() => {
    fs.statSync = statSync;
    syncBuiltinESMExports();
  });
  t.equal(folderFault(path), undefined);
});
