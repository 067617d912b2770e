/** Finds every reason to refuse a pod. */
import type { Injection } from '../config/injection.js';
import { SIDECAR } from '../config/sidecar.js';
import { TOKEN_AUDIENCE } from '../protocol/messages.js';
import { LOCK, SIDECAR_USER } from './egress-lock.js';
import type { Container, PodSpec, Volume } from './pod.js';
import { PRIVATE_VOLUMES, PROXY, TRUST } from './sidecar.js';

const REASONS = [
  'host_network',
  'shared_processes',
  'host_path',
  'node_dials',
  'privileged',
  'capability',
  'sidecar_user',
  'sidecar_secret',
  'reserved',
  'sidecar_changed',
  'unreadable',
] as const;

export interface Objection {
  reason: (typeof REASONS)[number];
  message: string;
}

export const OUR_CONTAINERS = [LOCK, PROXY];

/** The capabilities that the Baseline Pod Security Standard allows, except SETUID. Any other is refused. */
const HARMLESS_CAPABILITIES = new Set(
  'AUDIT_WRITE CHOWN DAC_OVERRIDE FOWNER FSETID KILL MKNOD NET_BIND_SERVICE SETFCAP SETGID SETPCAP SYS_CHROOT'.split(
    ' ',
  ),
);

type Check = [applies: unknown, reason: Objection['reason'], message: string];

function objectionsFrom(subject: string, checks: Check[]): Objection[] {
  return checks.flatMap(([applies, reason, message]) => (applies ? { reason, message: `${subject} ${message}` } : []));
}

/** Skips containers that have the lock's or the sidecar's name, because the patch replaces them. */
export function objectionsTo(spec: PodSpec, injection: Injection): Objection[] {
  const secret = injection.credentialsSecret;
  const containers = [
    ...(spec.initContainers ?? []).filter(({ name }) => !OUR_CONTAINERS.includes(name)),
    ...spec.containers,
    ...(spec.ephemeralContainers ?? []),
  ];
  const volumes = (spec.volumes ?? []).filter(({ name }) => ![...PRIVATE_VOLUMES, TRUST].includes(name));
  return [
    ...objectionsFrom('the pod', [
      [spec.hostNetwork, 'host_network', "sets hostNetwork, and the node's network cannot be locked"],
      [spec.hostPID, 'shared_processes', "sets hostPID, which shows it the sidecar's process"],
      [
        spec.shareProcessNamespace,
        'shared_processes',
        "sets shareProcessNamespace, which shows it the sidecar's process",
      ],
    ]),
    ...volumes.flatMap((volume) => objectionsFrom(`volume "${volume.name}"`, volumeChecks(volume, secret))),
    ...containers.flatMap((container) =>
      objectionsFrom(`container "${container.name}"`, [
        ...lockChecks(container, spec),
        ...handlerChecks(container),
        ...sidecarChecks(container, secret),
      ]),
    ),
  ];
}

/** The node mounts these from a server that the pod names, so the pod's writes would bypass the egress lock. */
const REMOTE_VOLUMES = 'nfs iscsi cephfs rbd glusterfs gitRepo quobyte scaleIO storageos azureFile flexVolume'.split(
  ' ',
);

function volumeChecks(volume: Volume, sidecarSecret: string): Check[] {
  const { hostPath, secret, projected } = volume;
  const sources = projected?.sources ?? [];
  const named = [
    secret?.secretName,
    volume.csi?.nodePublishSecretRef?.name,
    ...sources.map((source) => source.secret?.name),
  ];
  const hasToken = sources.some((source) => source.serviceAccountToken?.audience === TOKEN_AUDIENCE);
  return [
    [hostPath, 'host_path', "is a hostPath, which can lead to the sidecar's files or to the node's sockets"],
    ...REMOTE_VOLUMES.map((kind): Check => [
      volume[kind],
      'node_dials',
      `is of the kind ${kind}, whose server the node reaches from outside the egress lock: use a PersistentVolumeClaim`,
    ]),
    [hasToken, 'sidecar_secret', `holds a token for the audience "${TOKEN_AUDIENCE}", which is for the sidecar alone`],
    secretCheck(named, sidecarSecret),
  ];
}

function secretCheck(named: (string | undefined)[], secret: string): Check {
  return [named.includes(secret), 'sidecar_secret', `refers to the Secret "${secret}", which is for the sidecar alone`];
}

/** The egress lock filters by user id, so check which users a container could become, as well as its initial user. */
function lockChecks({ securityContext: own }: Container, spec: PodSpec): Check[] {
  const user = own?.runAsUser ?? spec.securityContext?.runAsUser ?? undefined;
  const added = (own?.capabilities?.add ?? []).map((name) => name.toUpperCase().replace(/^CAP_/, ''));
  // Do not strip the prefix here: containerd does not treat CAP_NET_RAW as NET_RAW, and would not drop it.
  const dropped = (own?.capabilities?.drop ?? []).map((name) => name.toUpperCase());
  // Runtimes grant SETUID and NET_RAW by default, and file capabilities can give them to any user.
  const keeps = (name: string): boolean => !dropped.includes('ALL') && !dropped.includes(name);
  const dropAll = 'set securityContext.capabilities.drop to [ALL]';
  return [
    [own?.privileged, 'privileged', 'is privileged, and so could undo the egress lock'],
    ...added.map((name): Check => [
      !HARMLESS_CAPABILITIES.has(name),
      'capability',
      `adds the capability ${name}, which could undo the egress lock`,
    ]),
    [user === SIDECAR_USER, 'sidecar_user', `runs as the sidecar's user, ${SIDECAR_USER}: choose another runAsUser`],
    [
      user === undefined,
      'sidecar_user',
      `leaves its user to its image, which could name the sidecar's: set securityContext.runAsUser`,
    ],
    [
      own?.allowPrivilegeEscalation !== false,
      'sidecar_user',
      "could become the sidecar's user through a setuid file: set securityContext.allowPrivilegeEscalation to false",
    ],
    [keeps('SETUID'), 'sidecar_user', `keeps SETUID, and so could become the sidecar's user: ${dropAll}`],
    [keeps('NET_RAW'), 'capability', `keeps NET_RAW, whose packets pass under the egress lock: ${dropAll}`],
  ];
}

/** The kubelet runs probes and hooks from the node, so even a `host` of `localhost` means the node, not the pod. */
function handlerChecks({ livenessProbe, readinessProbe, startupProbe, lifecycle }: Container): Check[] {
  const { postStart, preStop } = lifecycle ?? {};
  const handlers = {
    livenessProbe,
    readinessProbe,
    startupProbe,
    'lifecycle.postStart': postStart,
    'lifecycle.preStop': preStop,
  };
  return Object.entries(handlers).flatMap(([name, handler]) =>
    (['httpGet', 'tcpSocket'] as const).map((kind): Check => [
      handler?.[kind]?.host,
      'node_dials',
      `sets ${name}.${kind}.host, which the node would dial from outside the egress lock: leave it out`,
    ]),
  );
}

function sidecarChecks(container: Container, secret: string): Check[] {
  const mounts = container.volumeMounts ?? [];
  const volumes = [...mounts, ...(container.volumeDevices ?? [])].map(({ name }) => name);
  const ports = (container.ports ?? []).filter(({ protocol = 'TCP' }) => protocol === 'TCP');
  const named = [
    ...(container.env ?? []).map(({ valueFrom }) => valueFrom?.secretKeyRef?.name),
    ...(container.envFrom ?? []).map(({ secretRef }) => secretRef?.name),
  ];
  return [
    secretCheck(named, secret),
    ...PRIVATE_VOLUMES.map((name): Check => [
      volumes.includes(name),
      'sidecar_secret',
      `mounts the volume "${name}", which is for the sidecar alone`,
    ]),
    [
      OUR_CONTAINERS.includes(container.targetContainerName ?? ''),
      'shared_processes',
      "targets the sidecar's processes",
    ],
    [
      mounts.some(({ name, readOnly }) => name === TRUST && !readOnly),
      'reserved',
      `mounts the volume "${TRUST}" for writing`,
    ],
    [
      mounts.some(({ name, mountPath }) => name !== TRUST && mountPath === SIDECAR.trustDir),
      'reserved',
      `has a mount at ${SIDECAR.trustDir}, where the CA bundle goes`,
    ],
    [OUR_CONTAINERS.includes(container.name), 'reserved', 'has a name that Countersign needs'],
    ...[SIDECAR.proxyPort, SIDECAR.metricsPort].map((port): Check => [
      ports.some(({ containerPort }) => containerPort === port),
      'reserved',
      `uses port ${port}, where the sidecar listens`,
    ]),
  ];
}

/** Checks a new pod after all mutating webhooks. A container that runs before the lock is not restricted by it. */
export function objectionsToOrder({ initContainers }: PodSpec): Objection[] {
  const isFirst = OUR_CONTAINERS.every((name, index) => initContainers?.[index]?.name === name);
  const message = `does not begin with ${LOCK} and ${PROXY}: see whether another webhook moves or removes them`;
  return objectionsFrom('the pod', [[!isFirst, 'sidecar_changed', message]]);
}

/** Checks only our containers' images, because the image is the only part of a container that an update can change. */
export function objectionsToUpdate(spec: PodSpec, old: PodSpec): Objection[] {
  const imageIn = ({ initContainers }: PodSpec, wanted: string): string | undefined =>
    initContainers?.find(({ name }) => name === wanted)?.image;
  return OUR_CONTAINERS.flatMap((name) =>
    objectionsFrom(`container "${name}"`, [
      [imageIn(spec, name) !== imageIn(old, name), 'sidecar_changed', 'must keep its image: replace the pod'],
    ]),
  );
}
