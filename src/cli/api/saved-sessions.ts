/** Keeps the sessions that `countersign login` receives, one for each control, in a file that only the user can read. */
import { randomUUID } from 'node:crypto';
import { chmodSync, existsSync, mkdirSync, readFileSync, renameSync, writeFileSync } from 'node:fs';
import { homedir } from 'node:os';
import { join } from 'node:path';
import { z } from 'zod';
import { SetupError } from '../../config/errors.js';
import { attempt } from '../../sandbox/attempt.js';

const savedSession = z.object({ control: z.url(), secret: z.string().regex(/^[\w-]+$/), email: z.string() });
export type SavedSession = z.infer<typeof savedSession>;

/** No XDG variable moves it, so that `run` hides the same folder that a `login` in another shell writes. */
export const sessionFolder = (home = homedir()): string => join(home, '.countersign-login');

const sessionFile = (): string => join(sessionFolder(), 'sessions.json');

/** One spelling for each control's address. */
export function controlAddress(url: string): string {
  const { origin, pathname } = new URL(url);
  return origin + pathname.replace(/\/+$/, '');
}

/** The latest login comes first. */
export function savedSessions(): SavedSession[] {
  if (!existsSync(sessionFile())) return [];
  const text = readFileSync(sessionFile(), 'utf8');
  const sessions = attempt(() => savedSession.array().parse(JSON.parse(text.trim())));
  if (!sessions) throw new SetupError(`${sessionFile()} is damaged. Delete it, and run "countersign login".`);
  return sessions;
}

/** The session that this control issued, which may have ended since. Send its `secret` nowhere else. */
export function savedSessionFor(controlUrl: string): SavedSession | undefined {
  return savedSessions().find(({ control }) => control === controlAddress(controlUrl));
}

export function saveSession(session: SavedSession): void {
  write([session, ...savedSessions().filter(({ control }) => control !== session.control)]);
}

export function forgetSession({ secret }: SavedSession): void {
  write(savedSessions().filter((each) => each.secret !== secret));
}

/** The folder itself is never replaced or removed, since a running sandbox hides it with a mount. */
function write(sessions: SavedSession[]): void {
  mkdirSync(sessionFolder(), { recursive: true, mode: 0o700 });
  chmodSync(sessionFolder(), 0o700);
  const fresh = join(sessionFolder(), randomUUID());
  writeFileSync(fresh, `${JSON.stringify(sessions, null, 2)}\n`, { mode: 0o600, flag: 'wx' });
  renameSync(fresh, sessionFile());
}
