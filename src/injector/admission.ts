import type { Injection } from '../config/injection.js';
import { describeIssue, plainErrors } from '../config/value-schemas.js';
import { type Objection, objectionsTo, objectionsToOrder, objectionsToUpdate } from './objections.js';
import { type Operation, patchForDebugging, patchForNewPod } from './patch.js';
import { type AdmissionRequest, podSchema } from './pod.js';
import { PROXY } from './sidecar.js';

/** `validate` sees the pod after every mutating webhook, some of which may have run after `mutate`. */
export const PHASES = ['mutate', 'validate'] as const;
export type Phase = (typeof PHASES)[number];

export type Verdict = { pod?: string | undefined } & (
  { allowed: true; patch: Operation[] } | { allowed: false; objections: Objection[] }
);

/**
 * Labels play no part here. The API server has already chosen this pod, perhaps by its namespace's label, which the
 * pod's own must not overrule.
 */
export function admit(phase: Phase, request: AdmissionRequest, injection: Injection): Verdict {
  const { kind, operation, object, oldObject } = request;
  if ((kind && kind.kind !== 'Pod') || operation === 'DELETE' || operation === 'CONNECT') {
    return { allowed: true, patch: [] };
  }
  const read = podSchema.safeParse(object, { error: plainErrors });
  const old = operation === 'UPDATE' ? podSchema.safeParse(oldObject, { error: plainErrors }) : undefined;
  if (!read.success || old?.success === false) {
    const causes = (read.error ?? old?.error)?.issues.slice(0, 5).map(describeIssue);
    return {
      allowed: false,
      objections: [{ reason: 'unreadable', message: `it cannot be read: ${causes?.join(', ')}` }],
    };
  }

  const { metadata, spec } = read.data;
  const pod = metadata?.name ?? metadata?.generateName;
  const verdict = (objections: Objection[], patch: Operation[]): Verdict =>
    objections.length > 0 ? { pod, allowed: false, objections } : { pod, allowed: true, patch };

  if (!old) {
    const objections = objectionsTo(spec, injection);
    if (phase === 'validate') return verdict([...objections, ...objectionsToOrder(spec)], []);
    return verdict(objections, patchForNewPod(spec, injection));
  }
  // A pod from before its label has no lock to protect, and cannot be given one.
  if (!old.data.spec.initContainers?.some(({ name }) => name === PROXY)) return verdict([], []);
  return verdict(
    [...objectionsTo(spec, injection), ...objectionsToUpdate(spec, old.data.spec)],
    phase === 'mutate' ? patchForDebugging(spec, old.data.spec) : [],
  );
}

/** The AdmissionReview that tells the API server. */
export function answerTo(uid: string, verdict: Verdict): object {
  const review = (response: object): object => ({
    apiVersion: 'admission.k8s.io/v1',
    kind: 'AdmissionReview',
    response: { uid, allowed: verdict.allowed, ...response },
  });
  if (!verdict.allowed) {
    const message = `Countersign cannot govern this pod: ${verdict.objections.map((each) => each.message).join('; ')}.`;
    return review({ status: { code: 403, reason: 'Forbidden', message } });
  }
  if (verdict.patch.length === 0) return review({});
  return review({ patchType: 'JSONPatch', patch: Buffer.from(JSON.stringify(verdict.patch)).toString('base64') });
}
