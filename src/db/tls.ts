/**
 * Reads the TLS settings of a database URL as libpq does.
 *
 * pg's own parser differs: it verifies the certificate under `require`, and never falls back to a second attempt.
 */
import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import type { ConnectionOptions } from 'node:tls';
import { SetupError } from '../config/errors.js';

/** For each `sslmode`, whether each attempt uses TLS, in the order that they are tried. */
const ATTEMPTS = new Map([
  ['disable', [false]],
  ['allow', [false, true]],
  ['prefer', [true, false]],
  ['require', [true]],
  ['verify-ca', [true]],
  ['verify-full', [true]],
]);

export interface Transport {
  /** The URL without the TLS settings that were read here. */
  url: string;
  attempts: boolean[];
  /** Reads the files each time, since certificates are renewed. */
  tls(): ConnectionOptions;
}

export function transportOf(url: string, variables: NodeJS.ProcessEnv = process.env): Transport {
  const [, start = '', query] = /^([^?]*)\??(.*)$/s.exec(url) ?? [];
  const parameters = new URLSearchParams(query);
  const take = (name: string): string | undefined => {
    const value = parameters.getAll(name).at(-1) ?? variables[`PG${name.toUpperCase()}`];
    parameters.delete(name);
    return value || undefined;
  };
  // A container's user often has no home.
  const homes = variables.HOME ? [variables.HOME] : [];
  const fileFor = (name: string, usual: string): string | undefined =>
    take(name) ?? homes.map((home) => join(home, '.postgresql', usual)).find((path) => existsSync(path));

  if (['true', '1'].includes(take('ssl') ?? '') && !parameters.has('sslmode')) parameters.set('sslmode', 'require');
  const root = fileFor('sslrootcert', 'root.crt');
  const [cert, key] = [fileFor('sslcert', 'postgresql.crt'), fileFor('sslkey', 'postgresql.key')];
  const passphrase = take('sslpassword');
  const mode = take('sslmode') ?? (root === 'system' ? 'verify-full' : 'prefer');

  const attempts = ATTEMPTS.get(mode);
  const refuse = (cause: string): SetupError => new SetupError(`COUNTERSIGN_DATABASE_URL: ${cause}.`);
  if (!attempts) throw refuse(`sslmode must be one of ${[...ATTEMPTS.keys()].join(', ')}`);
  if (root === 'system' && mode !== 'verify-full') throw refuse('sslrootcert=system needs sslmode=verify-full');
  // `verify-ca` does not check the host name, so any certificate from a public CA would pass. It needs a private CA.
  if (mode === 'verify-ca' && !root) throw refuse('sslmode=verify-ca needs sslrootcert, the file of the CA');

  const isSocket = parameters.get('host')?.startsWith('/') || /^[^/]*\/\/([^/]*@)?%2f/i.test(start);
  return {
    url: parameters.size > 0 ? `${start}?${parameters.toString()}` : start,
    attempts: isSocket ? [false] : attempts,
    tls: () => ({
      rejectUnauthorized: mode === 'verify-full' || root !== undefined,
      ...(mode !== 'verify-full' && { checkServerIdentity: () => undefined }),
      ...(root && root !== 'system' && { ca: readFileSync(root) }),
      ...(cert && { cert: readFileSync(cert), key: key && readFileSync(key), passphrase }),
    }),
  };
}
