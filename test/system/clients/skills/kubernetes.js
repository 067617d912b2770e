/** Kubernetes's official Node client, which finds the cluster in the kubeconfig. */
import { PassThrough, Readable } from 'node:stream';
import { text } from 'node:stream/consumers';
import * as k8s from '@kubernetes/client-node';

export function connect() {
  const config = new k8s.KubeConfig();
  config.loadFromDefault();
  const [core, apps] = [k8s.CoreV1Api, k8s.AppsV1Api].map((api) => config.makeApiClient(api));
  const as = (type) => k8s.setHeaderOptions('Content-Type', type);
  return {
    core,
    apps,
    async echoByExec(...what) {
      const output = new PassThrough();
      await new k8s.Exec(config).exec(...what, output, null, Readable.from(['typed']), false);
      if ((await text(output)) !== 'typed') throw new Error('the input did not come back');
    },
    scale: (request) => apps.patchNamespacedDeploymentScale(request, as(k8s.PatchStrategy.MergePatch)),
    apply: (request) => core.patchNamespacedConfigMap(request, as(k8s.PatchStrategy.ServerSideApply)),
  };
}
