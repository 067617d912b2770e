/** Reads skills from their folders. A file that is not an operation is read too, in case it was meant as one. */
import { readdirSync, readFileSync, statSync } from 'node:fs';
import { basename, join, posix } from 'node:path';
import type { Skill } from '../../engine/gate.js';
import { fault, mapAll } from '../faults.js';
import { readTextFile } from '../text-file.js';
import { parseSkill, rejectStrayGate } from './skill.js';

/** What an import suggested, which is full of gates that are not meant to count. */
export const IMPORT_RECORD = 'openapi-import.json';

/** What an editor or a merge leaves beside a file. */
const BACKUP = /^#(.*)#$|^(.*)(?:~|\.(?:bak|backup|old|orig|rej|save|swp|tmp))$/i;
/** A larger file is data. No gate's frontmatter comes near it. */
const MAX_MISNAMED_BYTES = 2 ** 20;

export function loadSkills(skillsDir: string): Skill[] {
  const folders = new Map<string, string>();
  return mapAll(entriesOf(skillsDir), ({ name, isFolder }): Skill[] => {
    const path = join(skillsDir, name);
    if (!isFolder) return rejectStrayGate(path, textOf(path) ?? '', "a gate belongs in a skill's folder");
    const skill = parseSkill(path, filesOf(path));
    const twin = folders.get(skill.id);
    if (twin) throw fault(join(path, 'SKILL.md'), 1, `the skill in ${twin} is also named "${skill.id}"`);
    folders.set(skill.id, path);
    return [skill];
  }).flat();
}

/** The texts in one skill's folder, by their paths below it. */
export function filesOf(folder: string): Record<string, string> {
  const files = new Map(filesBelow(folder, ''));
  const pages = new Set([...files].flatMap(([path, text]) => (isPage(path) ? text : [])));
  // A backup whose original has gone may hold the only copy of a gate.
  const isSpare = (path: string, text: string): boolean => {
    const [isBackup, wrapped, suffixed] = BACKUP.exec(posix.basename(path)) ?? [];
    return !!isBackup && (pages.has(text) || files.has(posix.join(posix.dirname(path), wrapped ?? suffixed ?? '')));
  };
  return Object.fromEntries([...files].filter(([path, text]) => path !== IMPORT_RECORD && !isSpare(path, text)));
}

function filesBelow(root: string, folder: string): [path: string, text: string][] {
  return mapAll(entriesOf(join(root, folder)), ({ name, isFolder }): [string, string][] => {
    const path = posix.join(folder, name);
    if (isFolder) return filesBelow(root, path);
    const [file, text] = [join(root, path), textOf(join(root, path))];
    if (text === undefined) return [];
    if (name.startsWith('.')) return rejectStrayGate(file, text, 'a file whose name starts with a dot is skipped');
    return [[path, text]];
  }).flat();
}

function isPage(path: string): boolean {
  return /\.md$/i.test(path) && !basename(path).startsWith('.');
}

/** The text of a file that is an operation, or might have been meant as one, in whatever encoding. */
function textOf(file: string): string | undefined {
  if (isPage(file)) return readTextFile(file);
  return orFault(file, () => {
    const stats = statSync(file);
    const isText = stats.isFile() && stats.size <= MAX_MISNAMED_BYTES;
    return isText ? readFileSync(file, 'utf8').replace(/[\0\uFFFD]/g, '') : undefined;
  });
}

/** Follows links, and passes over hidden names but for `.charge.md`. That is how Kubernetes mounts a ConfigMap. */
function entriesOf(folder: string): { name: string; isFolder: boolean }[] {
  return orFault(folder, () =>
    readdirSync(folder)
      .filter((name) => !name.startsWith('.') || /^\.[^#._].*\.md$/i.test(name))
      .toSorted()
      .map((name) => ({ name, isFolder: statSync(join(folder, name)).isDirectory() })),
  );
}

function orFault<T>(file: string, read: () => T): T {
  try {
    return read();
  } catch (error) {
    const { path, code } = error as NodeJS.ErrnoException;
    throw fault(path ?? file, 1, `cannot be read (${code})`);
  }
}
