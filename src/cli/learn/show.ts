/** Puts a draft into words for the terminal. */
import { relative } from 'node:path';
import type { Draft } from '../../config/learning/draft.js';
import { gatesOf } from '../../engine/gate.js';
import { reveal } from '../../engine/hidden-characters.js';

export function linesOf({ file, before, after, copies, files }: Draft): string[] {
  const indented = (lines: string[]): string[] => lines.map((line) => `    ${line}`.trimEnd());
  const sections = [
    ...(before === after ? [] : [[`Change ${shortPath(file)}:`, ...indented(differences(before, after))]]),
    ...copies.map(({ folder, skill }) => [
      `Copy the ready skill ${skill.id} to ${shortPath(folder)}. Its SKILL.md says what it assumes.`,
      ...indented([
        `hosts: ${skill.hosts.join(', ')}`,
        `gates: ${[...new Set(gatesOf(skill).map(({ requires }) => requires))].join(', ')}`,
      ]),
    ]),
    ...Object.entries(files).map(([path, text]) => [
      `Add ${shortPath(path)}:`,
      ...indented(text.trimEnd().split('\n')),
    ]),
  ];
  return sections.flatMap((lines) => [...lines.map(reveal), '']);
}

function shortPath(path: string): string {
  const short = relative(process.cwd(), path);
  return short.startsWith('..') ? path : short;
}

/** The lines that go and come, each marked. No other line is shown, since the file may hold a password. */
function differences(before: string, after: string): string[] {
  const [old, next] = [before, after].map((text) =>
    text
      .replace(/^\uFEFF/, '')
      .trimEnd()
      .split(/\r\n?|\n/),
  ) as [string[], string[]];
  const lines: string[] = [];
  let done = 0;
  for (const line of old) {
    const at = next.indexOf(line, done);
    // A blank line matches too many others to show where the two texts meet again.
    if (at === -1 || (line.trim() === '' && at > done)) {
      if (line.trim() !== '') lines.push(`- ${line}`);
      continue;
    }
    lines.push(...next.slice(done, at).map((added) => `+ ${added}`));
    done = at + 1;
  }
  return [...lines, ...next.slice(done).map((added) => `+ ${added}`)].filter((line) => line.trim() !== '+');
}
