/** Finds control, and calls its API as the person who ran `countersign login` or with COUNTERSIGN_API_KEY. */
import { isIP } from 'node:net';
import type { z } from 'zod';
import { readEnvironment } from '../../config/environment.js';
import { SetupError } from '../../config/errors.js';
import { findConfiguration, loadSettings } from '../../config/load.js';
import type { sessionView } from '../../control/people/sessions.js';
import { bare } from '../../engine/network/hosts.js';
import { isLoopback } from '../../sandbox/exits.js';
import { controlUrlOf } from '../../server/listen.js';
import { askLocally } from '../../server/local-socket.js';
import { CommandError } from './output.js';
import { type Call, callControl, ControlError } from './control-api.js';
import { controlAddress, type SavedSession, savedSessionFor, savedSessions } from './saved-sessions.js';

export type Session = z.infer<typeof sessionView>;

export interface ClientFlags {
  config?: string | undefined;
  control?: string | undefined;
  workspace?: string | undefined;
  json?: boolean | undefined;
}

export interface Client {
  controlUrl: string;
  /** Undefined for an API key, which has only one. */
  workspace: string | undefined;
  /** The person's e-mail address, or undefined for an API key. */
  email: string | undefined;
  /** Throws a ControlError unless control answers with success. */
  call<T>(method: Call['method'], path: string, body?: unknown): Promise<T>;
}

/** Uses COUNTERSIGN_API_KEY if it is set, as in CI, and otherwise the saved session. */
export async function connect(flags: ClientFlags): Promise<Client> {
  const { apiKey } = readEnvironment(process.env);
  if (apiKey === undefined) return connectAsPerson(flags);
  return clientFor(await findControl(flags), apiKey, flags.workspace, undefined);
}

/** For what only a person may do. It ignores COUNTERSIGN_API_KEY. */
export async function connectAsPerson(flags: ClientFlags): Promise<Client> {
  const { control, secret } = await chosenSession(flags);
  const { email, workspaces } = await callControl<Session>(control, {
    method: 'GET',
    path: '/v1/session',
    bearer: secret,
  }).catch((error: unknown) => {
    if (!isUnauthenticated(error)) throw error;
    throw new CommandError('unauthenticated', `Your session at ${control} has ended. ${signInAt(control)}`);
  });
  const ids = workspaces.map(({ id }) => id);
  const workspace = flags.workspace ?? (ids.length === 1 ? ids[0] : undefined);
  if (workspace === undefined || !ids.includes(workspace))
    throw new CommandError('invalid_request', `Choose one of your workspaces with --workspace: ${ids.join(', ')}.`);
  return clientFor(control, secret, workspace, email);
}

function clientFor(controlUrl: string, bearer: string, workspace?: string, email?: string): Client {
  const call: Client['call'] = (method, path, body) =>
    callControl(controlUrl, { method, path, bearer, workspace, body });
  return { controlUrl, workspace, email, call };
}

export const isUnauthenticated = (error: unknown): boolean =>
  error instanceof ControlError && error.code === 'unauthenticated';

const signInAt = (control: string | undefined): string =>
  `Run "countersign login${control === undefined ? '' : ` --control ${control}`}".`;

/** The session for the control that is named, or else that of the latest login. */
export async function chosenSession(flags: ClientFlags): Promise<SavedSession> {
  const isNamed = (flags.control ?? readEnvironment(process.env).controlUrl ?? flags.config) !== undefined;
  const control = isNamed ? await findControl(flags) : undefined;
  const session = control === undefined ? savedSessions()[0] : savedSessionFor(control);
  if (!session) throw new CommandError('unauthenticated', `You are not signed in. ${signInAt(control)}`);
  requirePrivateConnection(session.control);
  return session;
}

/** From --control, COUNTERSIGN_CONTROL_URL or the configuration, in that order. */
export async function findControl({ control, config }: ClientFlags): Promise<string> {
  if (control !== undefined && !/^https?:$/.test(URL.parse(control)?.protocol ?? ''))
    throw new CommandError('invalid_request', '--control must be an http or https URL.');
  return controlAddress(control ?? readEnvironment(process.env).controlUrl ?? (await configuredControl(config)));
}

export async function configuredControl(config: string | undefined): Promise<string> {
  const otherwise = 'For a server elsewhere, give its address with --control.';
  let file: string;
  try {
    file = findConfiguration(config);
  } catch (error) {
    throw new SetupError(`${(error as Error).message} ${otherwise}`);
  }
  const { control, data_dir } = loadSettings(file).settings;
  if (control.public_url !== undefined) return control.public_url;
  if (control.listen.port !== 0) return controlUrlOf(control).origin;
  return (await askLocally({ dataDir: data_dir, config }, { command: 'address' }, otherwise)).controlUrl;
}

/** A name under `.localhost` does not count, since some resolvers ask the network for it. */
export function requirePrivateConnection(controlUrl: string): void {
  const { protocol, hostname } = new URL(controlUrl);
  if (protocol === 'https:' || hostname === 'localhost' || (isIP(bare(hostname)) && isLoopback(hostname))) return;
  throw new CommandError(
    'invalid_request',
    `${controlUrl} is plain HTTP, so others on the network could read your session. Use https, or a tunnel to localhost.`,
  );
}
