/** Builds the environment variables that make HTTP clients use the proxy and trust its CA. */
import { join } from 'node:path';

/** The files that an agent may read. The CA's private key is not one of them. */
export const TRUST_FILES = { ca: 'ca.pem', bundle: 'ca-bundle.pem', wgetrc: 'wgetrc' } as const;

/** These variables replace the system's root certificates, so they must name the full bundle and not only our CA. */
export const BUNDLE_VARIABLES = [
  'SSL_CERT_FILE',
  'REQUESTS_CA_BUNDLE',
  'CURL_CA_BUNDLE',
  'GIT_SSL_CAINFO',
  'NODE_EXTRA_CA_CERTS',
  'npm_config_cafile',
  'DENO_CERT',
  'PIP_CERT',
  'AWS_CA_BUNDLE',
  'HTTPLIB2_CA_CERTS',
  'GRPC_DEFAULT_SSL_ROOTS_FILE_PATH',
  'CARGO_HTTP_CAINFO',
];

/**
 * Sets each variable in upper and lower case, because some clients read only one. `direct` lists the hosts that bypass
 * the proxy, and replaces any inherited list.
 */
export function proxyVariables(proxyUrl: string, direct: string[] = []): Record<string, string> {
  const upper = Object.entries({ HTTPS_PROXY: proxyUrl, HTTP_PROXY: proxyUrl, NO_PROXY: direct.join(',') });
  return {
    ...Object.fromEntries(upper),
    ...Object.fromEntries(upper.map(([name, value]) => [name.toLowerCase(), value])),
    NODE_USE_ENV_PROXY: '1',
  };
}

/** `folder` is the folder that contains the `TRUST_FILES`. */
export function trustVariables(folder: string): Record<string, string> {
  return {
    ...Object.fromEntries(BUNDLE_VARIABLES.map((name) => [name, join(folder, TRUST_FILES.bundle)])),
    WGETRC: join(folder, TRUST_FILES.wgetrc),
  };
}

/** wget has no variable for a CA. It only has one that names a settings file, so this builds that file's text. */
export function wgetrcFor(folder: string): string {
  return `ca_certificate = ${join(folder, TRUST_FILES.bundle)}\n`;
}
