import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { SHIPPED_SKILLS } from '#src/config/samples.js';

/** A ready skill's files by name, as they ship but for their hosts. */
export function shippedFiles(skill, host) {
  const folder = join(SHIPPED_SKILLS, skill);
  const files = Object.fromEntries(readdirSync(folder).map((name) => [name, readFileSync(join(folder, name), 'utf8')]));
  return { ...files, 'SKILL.md': files['SKILL.md'].replace(/^hosts: .*/m, `hosts: ["${host}"]`) };
}
