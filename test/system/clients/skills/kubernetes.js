/** Kubernetes's official Node client, which finds the cluster in the kubeconfig. */
import { PassThrough, Readable } from 'node:stream';
import { text } from 'node:stream/consumers';
import { setTimeout } from 'node:timers/promises';
import * as k8s from '@kubernetes/client-node';

export function connect() {
  const config = new k8s.KubeConfig();
  config.loadFromDefault();
  const [core, apps] = [k8s.CoreV1Api, k8s.AppsV1Api].map((api) => config.makeApiClient(api));
  const as = (type) => k8s.setHeaderOptions('Content-Type', type);
  async function echoByExec(...what) {
    const output = new PassThrough();
    await new k8s.Exec(config).exec(...what, output, null, Readable.from(['typed']), false);
    if ((await text(output)) !== 'typed') throw new Error('the input did not come back');
  }
  return {
    core,
    apps,
    echoByExec,
    async echoOnceApproved(...what) {
      while (await echoByExec(...what).catch((error) => /403/.test(error.message) || Promise.reject(error)))
        await setTimeout(50);
    },
    scale: (request) => apps.patchNamespacedDeploymentScale(request, as(k8s.PatchStrategy.MergePatch)),
    apply: (request) => core.patchNamespacedConfigMap(request, as(k8s.PatchStrategy.ServerSideApply)),
  };
}
