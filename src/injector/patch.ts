/**
 * Builds the JSON patches that inject the sidecar. They change only what Countersign adds, and a pod that is already
 * patched gets an empty patch.
 */
import { isDeepStrictEqual } from 'node:util';
import type { Injection } from '../config/injection.js';
import { lockContainer } from './egress-lock.js';
import { OUR_CONTAINERS } from './objections.js';
import type { Container, PodSpec } from './pod.js';
import { AGENT_VARIABLES, sidecarContainer, TRUST_MOUNT, volumesFor } from './sidecar.js';

export type Operation = { op: 'add' | 'replace'; path: string; value: unknown } | { op: 'remove'; path: string };

/** Replaces every item that has the same key as a wanted item. A wanted item with no match is appended. */
function upsert<Item>(path: string, items: Item[] | null | undefined, wanted: Item[], key: keyof Item): Operation[] {
  if (!items) return [{ op: 'add', path, value: wanted }];
  return wanted.flatMap((value): Operation[] => {
    if (!items.some((item) => item[key] === value[key])) return [{ op: 'add', path: `${path}/-`, value }];
    return items.flatMap((item, index) =>
      item[key] === value[key] && !isDeepStrictEqual(item, value)
        ? { op: 'replace', path: `${path}/${index}`, value }
        : [],
    );
  });
}

/** Gives each container the proxy variables and the CA mount, unless `except` names it. */
function pointAtSidecar(list: string, containers: Container[], except: string[]): Operation[] {
  return containers.flatMap(({ name, env, volumeMounts }, index) =>
    except.includes(name)
      ? []
      : [
          ...upsert(`/spec/${list}/${index}/env`, env, AGENT_VARIABLES, 'name'),
          ...upsert(`/spec/${list}/${index}/volumeMounts`, volumeMounts, [TRUST_MOUNT], 'mountPath'),
        ],
  );
}

/**
 * Puts our init containers first. No marker is trusted to mean "already injected", since the pod's author could have
 * written it.
 */
function putInitContainersFirst(existing: PodSpec['initContainers'], ours: Container[]): Operation[] {
  const path = '/spec/initContainers';
  if (!existing) return [{ op: 'add', path, value: ours }];
  // Keep their existing resources. Otherwise a second invocation would remove the defaults that a LimitRange added.
  const wanted = ours.map((container) => ({
    ...container,
    resources: existing.find(({ name }) => name === container.name)?.resources ?? container.resources,
  }));
  if (isDeepStrictEqual(existing.slice(0, wanted.length), wanted)) return [];
  const stale = existing.flatMap(({ name }, index) => (OUR_CONTAINERS.includes(name) ? index : []));
  return [
    ...stale.toReversed().map((index): Operation => ({ op: 'remove', path: `${path}/${index}` })),
    ...wanted.map((value, index): Operation => ({ op: 'add', path: `${path}/${index}`, value })),
  ];
}

export function patchForNewPod(spec: PodSpec, injection: Injection): Operation[] {
  return [
    ...upsert('/spec/volumes', spec.volumes, volumesFor(injection), 'name'),
    ...pointAtSidecar('containers', spec.containers, []),
    ...pointAtSidecar('initContainers', spec.initContainers ?? [], OUR_CONTAINERS),
    // This comes last because it shifts the indexes that the line above uses.
    ...putInitContainersFirst(spec.initContainers, [lockContainer(injection.image), sidecarContainer(injection)]),
  ];
}

/** For `kubectl debug`. Patches only new ephemeral containers, because existing ones cannot be changed. */
export function patchForDebugging(spec: PodSpec, old: PodSpec): Operation[] {
  const earlier = (old.ephemeralContainers ?? []).map(({ name }) => name);
  return pointAtSidecar('ephemeralContainers', spec.ephemeralContainers ?? [], earlier);
}
