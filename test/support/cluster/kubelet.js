/**
 * Stands in for a kubelet and a runtime. Each container runs as its pod's spec says: command, variables, mounts, user,
 * capabilities and read-only root, in the pod's own network. The Countersign image is this checkout's build, and any
 * other image is this machine's programs.
 */
import { addPodNetwork, OUTSIDE } from './network.js';
import { chmodSync, statSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { request } from 'undici';
import { folderWith } from '../folders.js';
import { spawnProgram } from '../processes.js';
import { eventually } from '../waiting.js';

const CHECKOUT = fileURLToPath(new URL('../../..', import.meta.url));
const ENTRYPOINT = ['node', '/run/image/app/dist/cli/main.js'];
const PATH = '/run/image/bin:/usr/sbin:/usr/bin:/sbin:/bin';

const quoted = (word) => `'${word.replaceAll("'", `'\\''`)}'`;

async function secretData(namespace, name, optional) {
  const { data = {} } = await namespace
    .get(`secrets/${name}`)
    .catch((error) => (optional ? {} : Promise.reject(error)));
  return Object.fromEntries(Object.entries(data).map(([key, value]) => [key, Buffer.from(value, 'base64').toString()]));
}

async function filesOf(namespace, pod, { secret, configMap, projected, serviceAccountToken }) {
  const chosen = (data, items) => (items ? Object.fromEntries(items.map(({ key, path }) => [path, data[key]])) : data);
  if (secret) return chosen(await secretData(namespace, secret.secretName, secret.optional), secret.items);
  if (configMap) return chosen((await namespace.get(`configmaps/${configMap.name}`)).data, configMap.items);
  if (serviceAccountToken) {
    const { audience, expirationSeconds, path } = serviceAccountToken;
    const boundObjectRef = { apiVersion: 'v1', kind: 'Pod', name: pod.metadata.name, uid: pod.metadata.uid };
    const spec = { audiences: audience && [audience], expirationSeconds, boundObjectRef };
    const { status } = await namespace.create(`serviceaccounts/${pod.spec.serviceAccountName}/token`, { spec });
    return { [path]: status.token };
  }
  const sources = await Promise.all((projected?.sources ?? []).map((source) => filesOf(namespace, pod, source)));
  return Object.assign({}, ...sources);
}

async function variablesOf(namespace, { env = [], envFrom = [] }) {
  const variables = { PATH };
  for (const { secretRef } of envFrom) Object.assign(variables, await secretData(namespace, secretRef.name));
  for (const { name, value = '', valueFrom: { secretKeyRef: from } = {} } of env) {
    const expand = (whole, other) => (other === undefined ? '$' : (variables[other] ?? whole));
    variables[name] = from
      ? (await secretData(namespace, from.name, from.optional))[from.key]
      : value.replace(/\$\$|\$\((\w+)\)/g, expand);
  }
  return Object.entries(variables).flatMap(([name, value]) => (value === undefined ? [] : `${name}=${value}`));
}

/** Gives a pod its network and its volumes. Nothing in it runs yet. */
export async function schedule(t, cluster, pod) {
  const namespace = cluster.within(pod.metadata.namespace);
  const { items: services } = await cluster.api('GET', '/api/v1/services');
  const selects = ({ spec: { selector } }) =>
    selector && Object.entries(selector).every(([label, value]) => pod.metadata.labels?.[label] === value);
  const { address, namespaceFile } = addPodNetwork(services.filter(selects).map(({ spec }) => spec.clusterIP));
  const names = services.map(({ metadata, spec }) => `${spec.clusterIP} ${metadata.name}.${metadata.namespace}.svc`);
  const hosts = join(
    folderWith({ hosts: ['127.0.0.1 localhost', `${OUTSIDE.address} ${OUTSIDE.name}`, ...names, ''].join('\n') }),
    'hosts',
  );

  const volumes = {};
  for (const volume of pod.spec.volumes ?? []) {
    volumes[volume.name] = folderWith(await filesOf(namespace, pod, volume));
    chmodSync(volumes[volume.name], volume.emptyDir ? 0o777 : 0o755);
  }
  const containerNamed = (name) =>
    [...(pod.spec.initContainers ?? []), ...pod.spec.containers].find((each) => each.name === name);

  async function spawnIn(container, command) {
    const { runAsUser, capabilities, readOnlyRootFilesystem } = {
      ...pod.spec.securityContext,
      ...container.securityContext,
    };
    const bind = (from, to, readOnly) => [
      statSync(from).isDirectory() ? `mkdir -p ${to}` : `mkdir -p ${dirname(to)}; touch ${to}`,
      `mount -n --bind ${readOnly ? '-o ro' : ''} ${quoted(from)} ${to}`,
    ];
    const setUp = [
      // Every mount is below /run, which is new here, so that none makes a folder on the machine.
      'mount -n -t tmpfs -o mode=755 tmpfs /run',
      `mount -n --bind ${quoted(hosts)} /etc/hosts`,
      ...bind(CHECKOUT, '/run/image/app', true),
      ...bind(process.execPath, '/run/image/bin/node', true),
      ...(container.volumeMounts ?? []).flatMap(({ name, mountPath, subPath = '', readOnly }) => {
        if (!/^(\/var)?\/run\//.test(mountPath)) throw new Error(`${mountPath} is not below /run`);
        return bind(join(volumes[name], subPath), mountPath, readOnly);
      }),
      ...(readOnlyRootFilesystem ? ['mount -n -o remount,bind,ro /'] : []),
      `cd ${container.workingDir ?? '/'}`,
      'exec "$@"',
    ];
    const kept = ['-all', ...(capabilities.add ?? []).map((name) => `+${name.toLowerCase()}`)].join(',');
    const steps = [
      [`--net=${namespaceFile}`, 'unshare', '--mount', 'sh', '-ec', setUp.join('\n'), 'sh'],
      ['setpriv', `--reuid=${runAsUser}`, `--regid=${runAsUser}`, '--clear-groups', '--no-new-privs'],
      [`--bounding-set=${kept}`, 'env', '-i', ...(await variablesOf(namespace, container)), ...command],
    ];
    return spawnProgram(t, 'nsenter', steps.flat());
  }

  const scheduled = {
    address,
    volumes,
    exec: async (name, ...command) => (await spawnIn(containerNamed(name), command)).exited,

    /** Waits until the container passes its start-up probe or, if it has none, until it has succeeded. */
    async start(name) {
      const container = containerNamed(name);
      const running = await spawnIn(container, [...(container.command ?? ENTRYPOINT), ...(container.args ?? [])]);
      const failed = () => new Error(`${name} exited: ${running.stderr}${running.lines.join('\n')}`);
      if (!container.startupProbe) {
        if ((await running.exited).code !== 0) throw failed();
        return running;
      }
      const { path, port } = container.startupProbe.httpGet;
      const number = container.ports.find((each) => each.name === port)?.containerPort ?? port;
      await eventually(`${name} passes its start-up probe`, async () => {
        if (running.isOver) throw failed();
        const answer = await request(`http://${address}:${number}${path}`, { reset: true }).catch(() => undefined);
        await answer?.body.dump();
        return answer?.statusCode === 200;
      });
      return running;
    },

    /** Starts the init containers in their order, and gives them by name. */
    async initialise() {
      const started = {};
      for (const { name } of pod.spec.initContainers) started[name] = await scheduled.start(name);
      return started;
    },
  };
  return scheduled;
}
