/** Reads and writes a git configuration file. Text is held as Latin-1, which keeps every byte. */
import { spawnSync } from 'node:child_process';

/** The settings that everyday git commands write. None of them names a program or a file to include. */
const HARMLESS = new RegExp(
  `^(?:${[
    String.raw`core\.(?:repositoryformatversion|filemode|bare|logallrefupdates|ignorecase|precomposeunicode|symlinks)`,
    String.raw`core\.(?:autocrlf|eol|sparsecheckout\w*)|index\.sparse|user\.(?:name|email)|commit\.gpgsign`,
    String.raw`remote\..+\.(?:url|pushurl|fetch|push|mirror|tagopt|promisor|partialclonefilter)`,
    String.raw`branch\..+\.(?:remote|pushremote|merge|rebase|description)|submodule\.(?:.+\.)?(?:url|active)`,
    String.raw`extensions\.\w+|pull\.(?:rebase|ff)|push\.default`,
    String.raw`branch\..+\.(?:vscode-merge-base|gh-merge-base|github-pr-[\w-]+)|remote\..+\.gh-resolved`,
    String.raw`init\.defaultbranch|lfs\.repositoryformatversion|gc\.auto|advice\.\w+`,
  ].join('|')})$`,
);

export interface Setting {
  key: string;
  value: string;
}

export const isHarmless = ({ key }: Setting): boolean => HARMLESS.test(key);

/** Parses a configuration with git itself. Returns undefined if git rejects it. */
export function settingsIn(text: string, git: string): Setting[] | undefined {
  const args = ['config', '--file', '-', '--no-includes', '--list', '--null'];
  const { status, stdout } = spawnSync(git, args, { cwd: '/', env: {}, input: Buffer.from(text, 'latin1') });
  if (status !== 0) return undefined;
  const found = stdout.toString('latin1').matchAll(/([^\n\0]+)(?:\n([^\0]*))?\0/g);
  return [...found].map(([, key = '', value = 'true']) => ({ key, value }));
}

export function textOf(settings: Setting[]): string {
  const quoted = (text: string): string => `"${text.replace(/["\\]/g, '\\$&').replaceAll('\n', '\\n')}"`;
  const lines = settings.map(({ key, value }) => {
    const [section, ...between] = key.split('.');
    const name = between.pop();
    return `[${section}${between.length > 0 ? ` ${quoted(between.join('.'))}` : ''}]\n\t${name} = ${quoted(value)}\n`;
  });
  return lines.join('');
}
