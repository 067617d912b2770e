/** Kubernetes' clients trust only the CA that their configuration names for a cluster, and no variable adds another. */
import { readFileSync, statSync } from 'node:fs';
import { homedir } from 'node:os';
import { delimiter, dirname, join, resolve } from 'node:path';
import { parseDocument } from 'yaml';
import { z } from 'zod';
import { certificatesIn, certificatesInFile, pemOf } from './pem.js';

const clusterSchema = z.looseObject({
  'certificate-authority': z.string().optional(),
  'certificate-authority-data': z.string().optional(),
});
const fileSchema = z.looseObject({ clusters: z.array(z.looseObject({ cluster: clusterSchema })) });

export function kubeconfigsOf({ KUBECONFIG = '' }: NodeJS.ProcessEnv): string[] {
  return [...KUBECONFIG.split(delimiter).filter(Boolean), join(homedir(), '.kube', 'config')];
}

/** The file's text, with `ca` added to each cluster that names a CA. Undefined if none does. */
export function kubeconfigWith(ca: string, file: string): string | undefined {
  const config = read(file);
  let hasChanged = false;
  for (const named of config?.clusters ?? []) {
    const { 'certificate-authority': path, 'certificate-authority-data': data, ...rest } = named.cluster;
    // The agent may have written the path, and this reads it outside the sandbox. So only certificates are copied.
    const inFile = path ? certificatesInFile(resolve(dirname(file), path)) : [];
    const theirs = data ? certificatesIn(Buffer.from(data, 'base64').toString()) : inFile;
    if (theirs.length === 0) continue;
    named.cluster = { ...rest, 'certificate-authority-data': btoa(pemOf(theirs) + ca) };
    hasChanged = true;
  }
  return hasChanged ? JSON.stringify(config, null, 2) : undefined;
}

/** A file that cannot be read is left for kubectl to complain of. */
function read(file: string): z.infer<typeof fileSchema> | undefined {
  try {
    return statSync(file).isFile() ? fileSchema.parse(parseDocument(readFileSync(file, 'utf8')).toJS()) : undefined;
  } catch {
    return undefined;
  }
}
