/**
 * Passes a configuration from the injector to a sidecar. The injector packs the files into an environment variable, and
 * the sidecar writes them out. A ConfigMap would not do, because a pod cannot mount one from another namespace. Nor
 * would an annotation, because anyone who may patch the pod could change it.
 */
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { z } from 'zod';
import { SetupError } from './errors.js';
import { name } from './value-schemas.js';

export const SIDECAR_FILES_VARIABLE = 'COUNTERSIGN_SIDECAR_FILES';

export const SIDECAR = {
  proxyPort: 7480,
  metricsPort: 7482,
  stateDir: '/run/countersign/state',
  uploadsDir: '/run/countersign/uploads',
  trustDir: '/run/countersign/trust',
  tokenDir: '/run/countersign/token',
  secretsDir: '/run/countersign/credentials',
} as const;

const CONFIGURATION = 'countersign.yaml';
const CONTROL_CA = 'control-ca.pem';

/** The keys of the operator's file that a proxy reads. The file's other keys stay out of agents' pods. */
export const sharedWithSidecars = z.object({
  limits: z.unknown().optional(),
  egress: z.looseObject({}).nullish(),
  credentials: z.unknown().optional(),
});

export function packSidecarFiles(
  shared: z.infer<typeof sharedWithSidecars>,
  { upstreamCas, controlCa }: { upstreamCas: string[]; controlCa: string | undefined },
  anyAddress: string,
): Record<string, string> {
  // A file of CAs can hold a key as well, and a pod's spec is no place for one.
  const certificatesIn = (pem: string): string =>
    (pem.match(/-----BEGIN CERTIFICATE-----[^-]+-----END CERTIFICATE-----/g) ?? []).join('\n');
  const cas = Object.fromEntries(upstreamCas.map((pem, index) => [`upstream-${index}.pem`, certificatesIn(pem)]));
  const settings = {
    ...shared,
    egress: { ...shared.egress, ca_files: Object.keys(cas) },
    ...(controlCa && { control: { ca_file: CONTROL_CA } }),
    data_dir: SIDECAR.stateDir,
    trust_dir: SIDECAR.trustDir,
    secrets_dir: SIDECAR.secretsDir,
    // The sidecar treats any client as the pod's agent, so it must listen only inside the pod.
    proxy: { listen: `127.0.0.1:${SIDECAR.proxyPort}` },
    metrics: { listen: `${anyAddress}:${SIDECAR.metricsPort}` },
  };
  return {
    [CONFIGURATION]: JSON.stringify(settings),
    ...cas,
    ...(controlCa && { [CONTROL_CA]: certificatesIn(controlCa) }),
  };
}

/** In an injected sidecar, writes its files and gives the configuration's path. Elsewhere, gives nothing. */
export function unpackSidecarFiles(variables: NodeJS.ProcessEnv): string | undefined {
  const packed = variables[SIDECAR_FILES_VARIABLE];
  if (!packed) return undefined;
  let files: Record<string, string>;
  try {
    files = z.record(name, z.string()).parse(JSON.parse(packed));
  } catch {
    throw new SetupError(`${SIDECAR_FILES_VARIABLE} is not as the injector writes it. Nothing else should set it.`);
  }
  for (const [file, text] of Object.entries(files)) writeFileSync(join(SIDECAR.stateDir, file), text);
  return join(SIDECAR.stateDir, CONFIGURATION);
}
