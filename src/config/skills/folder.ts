/** Reads skills from their folders, including other files there, in case one holds a gate that would be ignored. */
import { readdirSync, readFileSync, statSync } from 'node:fs';
import { basename, join, posix } from 'node:path';
import type { Skill } from '../../engine/gate.js';
import { fault, mapAll } from '../errors.js';
import { readTextFile } from '../text-file.js';
import { isProtoFile } from './proto/files.js';
import { parseSkill, rejectStrayGate } from './skill.js';

/** This file records an import's suggestions. It is skipped, because the gates in it are not meant to take effect. */
export const IMPORT_RECORD = 'openapi-import.json';

/** The names of the backup files that editors and merges leave behind. */
const BACKUP = /^#(.*)#$|^(.*)(?:~|\.(?:bak|backup|old|orig|rej|save|swp|tmp))$/i;
/** A larger file is assumed to be data. No gate's frontmatter is anywhere near this size. */
const MAX_MISNAMED_BYTES = 2 ** 20;

export function loadSkills(skillsDir: string): Skill[] {
  return loadSkillFolders(skillsDir).map(({ skill }) => skill);
}

export function loadSkillFolders(skillsDir: string): { folder: string; skill: Skill }[] {
  const folders = new Map<string, string>();
  return mapAll(entriesOf(skillsDir), ({ name, isFolder }) => {
    const path = join(skillsDir, name);
    if (!isFolder) return rejectStrayGate(path, textOf(path) ?? '', "a gate belongs in a skill's folder");
    const skill = parseSkill(path, filesOf(path));
    const twin = folders.get(skill.id);
    if (twin) throw fault(join(path, 'SKILL.md'), 1, `the skill in ${twin} is also named "${skill.id}"`);
    folders.set(skill.id, path);
    return [{ folder: path, skill }];
  }).flat();
}

/** Returns the text of each file in one skill's folder, by relative path. */
export function filesOf(folder: string): Record<string, string> {
  const files = new Map(filesBelow(folder, ''));
  const pages = new Set([...files].flatMap(([path, text]) => (isPage(path) ? text : [])));
  // Skip a backup only if its original exists. Otherwise it may hold the only copy of a gate.
  const isRedundantBackup = (path: string, text: string): boolean => {
    const [isBackup, wrapped, suffixed] = BACKUP.exec(posix.basename(path)) ?? [];
    return !!isBackup && (pages.has(text) || files.has(posix.join(posix.dirname(path), wrapped ?? suffixed ?? '')));
  };
  return Object.fromEntries(
    [...files].filter(([path, text]) => path !== IMPORT_RECORD && !isRedundantBackup(path, text)),
  );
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

/**
 * Reads an operation's file as strict UTF-8. Reads any other file leniently, so that a misplaced gate is found whatever
 * its encoding.
 */
function textOf(file: string): string | undefined {
  if (isPage(file)) return readTextFile(file);
  return orFault(file, () => {
    const stats = statSync(file);
    const isText = stats.isFile() && (stats.size <= MAX_MISNAMED_BYTES || isProtoFile(file));
    return isText ? readFileSync(file, 'utf8').replace(/[\0\uFFFD]/g, '') : undefined;
  });
}

/**
 * Follows symbolic links and skips hidden names, so that a mounted Kubernetes ConfigMap loads. It keeps names like
 * `.charge.md`, which may hide a gate.
 */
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
