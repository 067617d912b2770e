import { join, relative } from 'node:path';
import { Faults } from '#src/config/errors.js';
import { loadConfiguration } from '#src/config/load-all.js';
import { folderWith } from './folders.js';

export const HEAD = '---\nname: pay\nhosts: [pay.example.com]\n---\n\nMoves money.\n';

/** An operation's file, whose block begins on line 2 and whose `lines` begin on line 3. */
export const gatePage = (...lines) =>
  `---\napproval:\n${lines.map((line) => `  ${line}\n`).join('')}---\n\nCharges a card.\n`;

export const REQUIRED = ['requires: charge', 'matches: POST /accounts/{account}/charges', 'binds: [account, pence]'];

/** The files of one skill, `pay`. */
export const skillWith = (files) =>
  Object.fromEntries(
    Object.entries({ 'SKILL.md': HEAD, ...files }).map(([path, text]) => [`skills/pay/${path}`, text]),
  );

const operatorFolder = (files) => folderWith({ 'countersign.yaml': '', ...files });

export const load = (files) => loadConfiguration(join(operatorFolder(files), 'countersign.yaml'));

export const loadSkill = (files) => load(skillWith(files)).skills[0];

/** Each fault as `file:line: cause`, with the file named from the configuration's folder. */
export function faultsOf(files) {
  const folder = operatorFolder(files);
  try {
    loadConfiguration(join(folder, 'countersign.yaml'));
    return [];
  } catch (error) {
    if (!(error instanceof Faults)) throw error;
    return error.faults.map(({ file, line, cause }) => `${relative(folder, file)}:${line}: ${cause}`);
  }
}

/** Asserts that there is exactly one fault, and that it begins with `expected`. */
export function hasFault(t, files, expected) {
  const faults = faultsOf(files).map((fault) => (fault.startsWith(expected) ? expected : fault));
  t.strictSame(faults, [expected], expected);
}
