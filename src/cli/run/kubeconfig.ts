/**
 * kubectl trusts only the CA that its configuration names for a cluster. Of several files, the first that has a cluster
 * decides, so one is put first that has the same clusters with the proxy's CA added. It holds no user's credentials.
 */
import { readFileSync } from 'node:fs';
import { homedir } from 'node:os';
import { delimiter, dirname, join, resolve } from 'node:path';
import { parseDocument } from 'yaml';
import { z } from 'zod';
import { certificatesIn, certificatesInFile, pemOf } from './pem.js';

const clusterSchema = z.looseObject({
  'certificate-authority': z.string().optional(),
  'certificate-authority-data': z.string().optional(),
});
const fileSchema = z.object({ clusters: z.array(z.object({ name: z.string(), cluster: clusterSchema })) });
type Named = z.infer<typeof fileSchema>['clusters'][number];

/** Gives the variable that names the files, if any cluster needs the CA. `save` gives the new file's path. */
export function kubeconfigsWith(ca: string, env: NodeJS.ProcessEnv, save: (text: string) => string): NodeJS.ProcessEnv {
  const files = env.KUBECONFIG ? env.KUBECONFIG.split(delimiter) : [join(homedir(), '.kube', 'config')];
  const all = files.flatMap((file) => clustersIn(file).map((named) => ({ file, ...named })));
  const clusters = all
    .filter(({ name }, index) => all.findIndex((each) => each.name === name) === index)
    .flatMap(({ file, name, cluster }) => {
      const { 'certificate-authority': path, 'certificate-authority-data': data, ...rest } = cluster;
      // The agent may have written the path, and this reads it outside the sandbox. So only certificates are copied.
      const named = path ? certificatesInFile(resolve(dirname(file), path)) : [];
      const theirs = data ? certificatesIn(Buffer.from(data, 'base64').toString()) : named;
      if (theirs.length === 0) return [];
      return { name, cluster: { ...rest, 'certificate-authority-data': btoa(pemOf(theirs) + ca) } };
    });
  if (clusters.length === 0) return {};
  return {
    KUBECONFIG: [save(JSON.stringify({ apiVersion: 'v1', kind: 'Config', clusters })), ...files].join(delimiter),
  };
}

/** A file that cannot be read is left for kubectl to complain of. */
function clustersIn(file: string): Named[] {
  try {
    return fileSchema.parse(parseDocument(readFileSync(file, 'utf8')).toJS()).clusters;
  } catch {
    return [];
  }
}
