import { readdirSync, readFileSync, statSync } from 'node:fs';
import { join, posix } from 'node:path';
import type { Skill } from '../../engine/gate.js';
import { fault, mapAll } from '../faults.js';
import { readTextFile } from '../text-file.js';
import { parseSkill, rejectStrayGate } from './skill.js';

/** Not operations, but where a gate ends up when an editor or a person picks the wrong ending. */
const MISNAMED = /\.(markdown|mdx|txt|ya?ml)$|^[^.]+$/i;

export function loadSkills(skillsDir: string): Skill[] {
  const folders = new Map<string, string>();
  return mapAll(entriesOf(skillsDir), ({ name, isFolder }): Skill[] => {
    const path = join(skillsDir, name);
    if (!isFolder) {
      return rejectStrayGate(path, textOf(path, name) ?? '', "a gate belongs in a skill's folder");
    }
    const skill = parseSkill(path, filesOf(path));
    const twin = folders.get(skill.id);
    if (twin) throw fault(join(path, 'SKILL.md'), 1, `the skill in ${twin} is also named "${skill.id}"`);
    folders.set(skill.id, path);
    return [skill];
  }).flat();
}

/** The texts in one skill's folder, by their paths below it. */
export function filesOf(folder: string): Record<string, string> {
  return Object.fromEntries(filesBelow(folder, ''));
}

function filesBelow(root: string, folder: string): [path: string, text: string][] {
  return mapAll(entriesOf(join(root, folder)), ({ name, isFolder }): [string, string][] => {
    const path = posix.join(folder, name);
    if (isFolder) return filesBelow(root, path);
    const text = textOf(join(root, path), name);
    return text === undefined ? [] : [[path, text]];
  }).flat();
}

/** The text of a file that is an operation, or might have been meant as one. */
function textOf(file: string, name: string): string | undefined {
  if (/\.md$/i.test(name)) return readTextFile(file);
  return MISNAMED.test(name) ? readFileSync(file, 'utf8') : undefined;
}

/** Follows links and passes over dot files, which is how Kubernetes mounts a ConfigMap. */
function entriesOf(folder: string): { name: string; isFolder: boolean }[] {
  try {
    return readdirSync(folder)
      .filter((name) => !name.startsWith('.'))
      .toSorted()
      .map((name) => ({ name, isFolder: statSync(join(folder, name)).isDirectory() }));
  } catch (error) {
    const { path, code } = error as NodeJS.ErrnoException;
    throw fault(path ?? folder, 1, `cannot be read (${code})`);
  }
}
