/** Lets ssh work behind `run`, for an agent that has TCP hosts. */
import { readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { attempt } from '../../sandbox/attempt.js';
import { realOf } from '../../sandbox/paths.js';
import type { Substitute } from '../../sandbox/sandbox.js';

const COUNTERSIGN = fileURLToPath(new URL('../main.js', import.meta.url));
const INCLUDED = '/etc/ssh/ssh_config.d';

const quoted = (word: string): string => `'${word.replaceAll("'", String.raw`'\''`)}'`;

/** Where connections do not reach the proxy by themselves, git's ssh gets `countersign connect` as its ProxyCommand. */
export function gitSshCommand(): string {
  const program = [process.execPath, COUNTERSIGN].map((path) => quoted(path.replaceAll('%', '%%'))).join(' ');
  return `ssh -o ${quoted(`ProxyCommand=${program} connect %h %p`)}`;
}

/**
 * ssh stops at an included file that is neither root's nor the user's, and in the sandbox root's files seem to be
 * nobody's. So the agent gets copies that are the user's.
 */
export function sshSubstitutes(folder: string, isVisible: (file: string) => boolean): Substitute[] {
  const files = (attempt(() => readdirSync(INCLUDED)) ?? []).map((name) => realOf(join(INCLUDED, name)));
  return files.filter(isVisible).flatMap((path, index) => {
    const text = attempt(() => readFileSync(path));
    if (!text) return [];
    const source = join(folder, `ssh-${index}.conf`);
    writeFileSync(source, text, { mode: 0o600 });
    return { path, source };
  });
}
