/**
 * kubectl trusts only the CA that its configuration names for a cluster. Of several files, the first that has a cluster
 * decides, so one is put first that has the same clusters with the proxy's CA added. It holds no user's credentials.
 */
import { readFileSync } from 'node:fs';
import { homedir } from 'node:os';
import { delimiter, dirname, join, resolve } from 'node:path';
import { parseDocument } from 'yaml';
import { z } from 'zod';

const clusterSchema = z.looseObject({
  'certificate-authority': z.string().optional(),
  'certificate-authority-data': z.string().optional(),
});
const fileSchema = z.object({ clusters: z.array(z.object({ name: z.string(), cluster: clusterSchema })) });
type Named = z.infer<typeof fileSchema>['clusters'][number];

/** Gives the variable that names the files, if any cluster needs the CA. `save` gives the new file's path. */
export function kubeconfigsWith(ca: string, env: NodeJS.ProcessEnv, save: (text: string) => string): NodeJS.ProcessEnv {
  const files = env.KUBECONFIG ? env.KUBECONFIG.split(delimiter) : [join(homedir(), '.kube', 'config')];
  const all = files.flatMap((file) => clustersIn(file, ca));
  const clusters = all.filter(({ name }, index) => all.findIndex((each) => each.name === name) === index);
  if (clusters.length === 0) return {};
  return {
    KUBECONFIG: [save(JSON.stringify({ apiVersion: 'v1', kind: 'Config', clusters })), ...files].join(delimiter),
  };
}

/** A file that cannot be read is left for kubectl to complain of. */
function clustersIn(file: string, ca: string): Named[] {
  try {
    return fileSchema.parse(parseDocument(readFileSync(file, 'utf8')).toJS()).clusters.map(({ name, cluster }) => {
      const { 'certificate-authority': path, 'certificate-authority-data': data, ...rest } = cluster;
      const theirs = data ? Buffer.from(data, 'base64') : path && readFileSync(resolve(dirname(file), path));
      if (!theirs) return { name, cluster };
      const both = Buffer.from(`${theirs.toString()}\n${ca}`).toString('base64');
      return { name, cluster: { ...rest, 'certificate-authority-data': both } };
    });
  } catch {
    return [];
  }
}
