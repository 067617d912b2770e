/** Schemas for the parts of a Pod and an AdmissionReview that the injector reads. Other fields are not checked. */
import { z } from 'zod';

/** Keeps an absent or null list distinct from an empty one, because a patch cannot append to a missing list. */
function list<Item extends z.ZodType>(item: Item): z.ZodOptional<z.ZodNullable<z.ZodArray<Item>>> {
  return z.array(item).nullish();
}

const reference = z.looseObject({ name: z.string().optional() }).nullish();

const target = z.looseObject({ host: z.string().nullish() }).nullish();

/** A probe or a hook. */
const handler = z.looseObject({ httpGet: target, tcpSocket: target }).nullish();

const container = z.looseObject({
  name: z.string(),
  image: z.string().optional(),
  targetContainerName: z.string().optional(),
  ports: list(z.looseObject({ containerPort: z.number(), protocol: z.string().optional() })),
  env: list(z.looseObject({ name: z.string(), valueFrom: z.looseObject({ secretKeyRef: reference }).nullish() })),
  envFrom: list(z.looseObject({ secretRef: reference })),
  volumeMounts: list(z.looseObject({ name: z.string(), mountPath: z.string(), readOnly: z.boolean().optional() })),
  volumeDevices: list(z.looseObject({ name: z.string() })),
  livenessProbe: handler,
  readinessProbe: handler,
  startupProbe: handler,
  lifecycle: z.looseObject({ postStart: handler, preStop: handler }).nullish(),
  securityContext: z
    .looseObject({
      runAsUser: z.number().nullish(),
      privileged: z.boolean().nullish(),
      allowPrivilegeEscalation: z.boolean().nullish(),
      capabilities: z.looseObject({ add: list(z.string()), drop: list(z.string()) }).nullish(),
    })
    .nullish(),
});
export type Container = z.infer<typeof container>;

const projection = z.looseObject({
  secret: reference,
  serviceAccountToken: z.looseObject({ audience: z.string().optional() }).nullish(),
});

const volume = z.looseObject({
  name: z.string(),
  hostPath: z.looseObject({}).nullish(),
  secret: z.looseObject({ secretName: z.string().optional() }).nullish(),
  csi: z.looseObject({ nodePublishSecretRef: reference }).nullish(),
  projected: z.looseObject({ sources: list(projection) }).nullish(),
});
export type Volume = z.infer<typeof volume>;

export const podSchema = z.object({
  metadata: z.object({ name: z.string().optional(), generateName: z.string().optional() }).optional(),
  spec: z.object({
    hostNetwork: z.boolean().nullish(),
    hostPID: z.boolean().nullish(),
    shareProcessNamespace: z.boolean().nullish(),
    securityContext: z.object({ runAsUser: z.number().nullish() }).nullish(),
    initContainers: list(container),
    containers: z.array(container),
    ephemeralContainers: list(container),
    volumes: list(volume),
  }),
});
export type PodSpec = z.infer<typeof podSchema>['spec'];

export const reviewSchema = z.object({
  request: z.object({
    uid: z.string(),
    kind: z.object({ kind: z.string() }).optional(),
    operation: z.enum(['CREATE', 'UPDATE', 'DELETE', 'CONNECT']),
    namespace: z.string().optional(),
    object: z.unknown().optional(),
    oldObject: z.unknown().optional(),
  }),
});
export type AdmissionRequest = z.infer<typeof reviewSchema>['request'];
