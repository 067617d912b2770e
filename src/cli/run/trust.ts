/** Has the agent's clients trust the proxy's CA beside the roots that they trusted before. */
import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { BUNDLE_VARIABLES, TRUST_FILES, trustVariables, wgetrcFor } from '../../config/client-variables.js';
import { SYSTEM_BUNDLES } from '../../sandbox/linux/mounts.js';
import { javaKeyStoreOf } from './java-key-store.js';
import { kubeconfigsWith } from './kubeconfig.js';

const PYTHON_HOOK = fileURLToPath(new URL('../../../src/cli/run/python', import.meta.url));
const CERTIFICATE = /-----BEGIN CERTIFICATE-----([^-]+)-----END CERTIFICATE-----/g;

/** Writes the files into `folder`, and gives the variables that name them. `ours` is the server's bundle. */
export function trustIn(folder: string, ours: string, env: NodeJS.ProcessEnv): NodeJS.ProcessEnv {
  const files = [...SYSTEM_BUNDLES, ...BUNDLE_VARIABLES.flatMap((name) => env[name] || [])].filter(existsSync);
  const texts = [...new Set(files)].map((file) => readFileSync(file, 'latin1'));
  const found = [...[...texts, ours].join('\n').matchAll(CERTIFICATE)].map(([, body]) => body!.replace(/\s/g, ''));
  const certificates = [...new Set(found)];
  const pemOf = (body: string): string =>
    `-----BEGIN CERTIFICATE-----\n${body.replace(/.{1,64}/g, '$&\n')}-----END CERTIFICATE-----\n`;

  const write = (name: string, content: string | Buffer): string => {
    writeFileSync(join(folder, name), content);
    return join(folder, name);
  };
  write(TRUST_FILES.bundle, certificates.map(pemOf).join(''));
  write(TRUST_FILES.wgetrc, wgetrcFor(folder));
  // The proxy's CA comes last in its bundle, and is followed by the next one during a rotation.
  const own = found.slice(-2).map(pemOf).join('');
  const keyStore = write('cacerts', javaKeyStoreOf(certificates.map((body) => Buffer.from(body, 'base64'))));

  return {
    ...trustVariables(folder),
    ...kubeconfigsWith(own, env, (text) => write('kubeconfig', text)),
    JAVA_TOOL_OPTIONS: `${env.JAVA_TOOL_OPTIONS ?? ''} -Djavax.net.ssl.trustStore="${keyStore}"`.trim(),
    PYTHONPATH: [PYTHON_HOOK, ...(env.PYTHONPATH ? [env.PYTHONPATH] : [])].join(delimiter),
    PROXY_CA_FILE: write(TRUST_FILES.ca, own),
  };
}
