/** The `login` and `logout` commands, which start and end a person's session at the command line. */
import { spawn } from 'node:child_process';
import { setTimeout } from 'node:timers/promises';
import { isatty } from 'node:tty';
import type { z } from 'zod';
import type { loginStatusView, loginView } from '../../control/people/logins.js';
import { findProgram } from '../../sandbox/programs.js';
import {
  chosenSession,
  type ClientFlags,
  findControl,
  isUnauthenticated,
  requirePrivateConnection,
  type Session,
} from '../api/client.js';
import { callControl, type Received } from '../api/control-api.js';
import { forgetSession, type SavedSession, savedSessionFor, saveSession } from '../api/saved-sessions.js';
import { CommandError, print, type Result, timeInWords } from '../api/output.js';

const POLL_MS = 1000;

type Status = Received<z.infer<typeof loginStatusView>>;

export async function login(flags: ClientFlags & { browser: boolean }): Promise<Result> {
  const control = await findControl(flags);
  requirePrivateConnection(control);
  const earlier = savedSessionFor(control);
  const { secret, code, url } = await callControl<z.infer<typeof loginView>>(control, {
    method: 'POST',
    path: '/v1/logins',
  });
  print(process.stderr, [
    `To sign in to ${control}, open this page in a browser, on any device:`,
    `  ${url}`,
    'Type this code there. It works once, for ten minutes:',
    `  ${code}`,
  ]);
  if (flags.browser) openBrowser(url);

  const { expires_at } = await onceConfirmed(control, secret);
  const session = await callControl<Session>(control, { method: 'GET', path: '/v1/session', bearer: secret });
  const { email } = session;
  saveSession({ control, secret, email });
  if (earlier) await endSession(earlier);

  const workspaces = session.workspaces.map(({ id }) => id);
  const lines = [`Signed in to ${control} as ${email}, until ${timeInWords(expires_at)}.`];
  if (workspaces.length > 1)
    lines.push(`Give each command one of your workspaces with --workspace: ${workspaces.join(', ')}.`);
  return { json: { control, email, workspaces, expires_at }, lines };
}

export async function logout(flags: ClientFlags): Promise<Result> {
  const session = await chosenSession(flags);
  const { control, email } = session;
  // If control cannot be reached, the session stays saved, so that another `logout` can still end it.
  await endSession(session);
  forgetSession(session);
  return { json: { control, email }, lines: [`Signed ${email} out of ${control}.`] };
}

async function onceConfirmed(control: string, bearer: string): Promise<Status> {
  for (;;) {
    await setTimeout(POLL_MS);
    const login = await callControl<Status>(control, { method: 'GET', path: '/v1/logins/current', bearer }).catch(
      (error: unknown) => {
        if (!isUnauthenticated(error)) throw error;
        throw new CommandError('unauthenticated', 'Nobody confirmed the code in time. Run "countersign login" again.');
      },
    );
    if (login.status === 'confirmed') return login;
  }
}

async function endSession({ control, secret }: SavedSession): Promise<void> {
  await callControl(control, { method: 'DELETE', path: '/v1/session', bearer: secret }).catch((error: unknown) => {
    if (!isUnauthenticated(error)) throw error;
  });
}

/** The link is already printed, so a failure needs no message. */
function openBrowser(url: string): void {
  const { SSH_CONNECTION, DISPLAY, WAYLAND_DISPLAY } = process.env;
  const isMac = process.platform === 'darwin';
  const hasScreen = isatty(2) && !SSH_CONNECTION && (isMac || DISPLAY || WAYLAND_DISPLAY);
  const opener = hasScreen && /^https?:\/\//.test(url) && findProgram(isMac ? 'open' : 'xdg-open', []);
  if (!opener) return;
  spawn(opener, [url], { stdio: 'ignore', detached: true })
    .on('error', () => undefined)
    .unref();
}
