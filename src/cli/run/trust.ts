/** Makes the agent's clients trust the proxy's CA, in addition to the roots that they already trust. */
import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { BUNDLE_VARIABLES, TRUST_FILES, trustVariables, wgetrcFor } from '../../config/client-variables.js';
import type { Substitute } from '../../sandbox/sandbox.js';
import { javaKeyStoreOf } from './java-key-store.js';
import { kubeconfigsOf, kubeconfigWith } from './kubeconfig.js';
import { certificatesIn, certificatesInFile, pemOf } from './pem.js';

const PYTHON_HOOK = fileURLToPath(new URL('../../../src/cli/run/python', import.meta.url));

/** Where Linux distributions keep the roots that their clients trust. */
const SYSTEM_BUNDLES = [
  '/etc/ssl/certs/ca-certificates.crt',
  '/etc/pki/tls/certs/ca-bundle.crt',
  '/etc/ssl/ca-bundle.pem',
  '/etc/ssl/cert.pem',
];

/** Writes the trust files into `folder`, and returns the variables that name them. `ours` is the server's bundle. */
export function trustIn(folder: string, ours: string, env: NodeJS.ProcessEnv): NodeJS.ProcessEnv {
  const files = new Set([...SYSTEM_BUNDLES, ...BUNDLE_VARIABLES.flatMap((name) => env[name] || [])]);
  const given = certificatesIn(ours);
  const certificates = [...new Set([...[...files].flatMap(certificatesInFile), ...given])];

  const write = (name: string, content: string | Buffer): string => {
    writeFileSync(join(folder, name), content);
    return join(folder, name);
  };
  write(TRUST_FILES.bundle, pemOf(certificates));
  write(TRUST_FILES.wgetrc, wgetrcFor(folder));
  const keyStore = write('cacerts', javaKeyStoreOf(certificates.map((body) => Buffer.from(body, 'base64'))));

  return {
    ...trustVariables(folder),
    JAVA_TOOL_OPTIONS: `${env.JAVA_TOOL_OPTIONS ?? ''} -Djavax.net.ssl.trustStore="${keyStore}"`.trim(),
    PYTHONPATH: [PYTHON_HOOK, ...(env.PYTHONPATH ? [env.PYTHONPATH] : [])].join(delimiter),
    PROXY_CA_FILE: write(TRUST_FILES.ca, pemOf(proxyCasIn(given))),
  };
}

/**
 * Returns replacements for the trust stores that no environment variable can override. Call it after `trustIn`. It
 * copies a kubeconfig only if the agent may read the original.
 */
export function trustSubstitutes(
  folder: string,
  env: NodeJS.ProcessEnv,
  mayRead: (file: string) => boolean,
): Substitute[] {
  const ca = readFileSync(join(folder, TRUST_FILES.ca), 'utf8');
  const kubeconfigs = kubeconfigsOf(env).flatMap((path, index) => {
    const [source, text] = [join(folder, `kubeconfig-${index}`), mayRead(path) && kubeconfigWith(ca, path)];
    if (!text) return [];
    writeFileSync(source, text, { mode: 0o600 });
    return { path, source };
  });
  return [
    ...SYSTEM_BUNDLES.filter(existsSync).map((path) => ({ path, source: join(folder, TRUST_FILES.bundle) })),
    ...kubeconfigs,
  ];
}

/**
 * Picks the proxy's CAs out of its bundle. They are the last certificate or, during a rotation, the last two. At other
 * times the second to last is an unrelated root, and a client that pins its CA must not be made to trust that.
 */
function proxyCasIn(bundle: string[]): string[] {
  const isOurs = (body: string): boolean => Buffer.from(body, 'base64').includes('Countersign CA');
  return [...bundle.slice(-2, -1).filter(isOurs), ...bundle.slice(-1)];
}
