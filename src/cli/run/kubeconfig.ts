/**
 * Adds the proxy's CA to a copy of a kubeconfig. Kubernetes clients trust only the CA that the kubeconfig names for a
 * cluster, and no environment variable adds another.
 */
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

/** Returns the file's text, with `ca` added to each cluster that names a CA, or undefined if none does. */
export function kubeconfigWith(ca: string, file: string): string | undefined {
  const config = read(file);
  let hasChanged = false;
  for (const named of config?.clusters ?? []) {
    const { 'certificate-authority': path, 'certificate-authority-data': data, ...rest } = named.cluster;
    // The agent may have written this path, and we read it outside the sandbox. So copy only certificates from it.
    const inFile = path ? certificatesInFile(resolve(dirname(file), path)) : [];
    const theirs = data ? certificatesIn(Buffer.from(data, 'base64').toString()) : inFile;
    if (theirs.length === 0) continue;
    named.cluster = { ...rest, 'certificate-authority-data': btoa(pemOf(theirs) + ca) };
    hasChanged = true;
  }
  return hasChanged ? JSON.stringify(config, null, 2) : undefined;
}

/** Returns undefined for an unreadable or invalid file. kubectl will report the problem itself. */
function read(file: string): z.infer<typeof fileSchema> | undefined {
  try {
    return statSync(file).isFile() ? fileSchema.parse(parseDocument(readFileSync(file, 'utf8')).toJS()) : undefined;
  } catch {
    return undefined;
  }
}
